"""The add-to-cart model that serves."""

from collections.abc import Sequence
from dataclasses import dataclass

from nightfill.home import Home
from nightfill.jobs.bundles import load_cart_model
from nightfill.models.cart.model import CartModel, ScoredItem


@dataclass(frozen=True)
class CartPredictor:
    """Holds no state between calls, so threads may share it."""

    version: str
    model: CartModel
    never_suggest: frozenset[str]

    def predict(self, viewed: Sequence[str], k: int) -> list[ScoredItem]:
        """A pick may be a viewed id that the bundle has never seen, or one that may not be suggested."""
        return self.model.predict([item for item in viewed if item not in self.never_suggest], k)


def load_cart(home: Home) -> CartPredictor | None:
    if version := home.cart_registry.load().current:
        return CartPredictor(
            version, load_cart_model(home, version), frozenset(home.settings.input.unsuggestible())
        )
    return None
