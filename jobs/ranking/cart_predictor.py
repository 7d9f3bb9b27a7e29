"""The add-to-cart model that serves."""

from collections.abc import Sequence
from dataclasses import dataclass

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.models.bundle import BrokenBundle
from nightfill.models.cart.bundle import load_stage
from nightfill.models.cart.model import CartModel, Pick


@dataclass(frozen=True)
class CartPredictor:
    """Holds no state between calls, so threads may share it."""

    version: str
    model: CartModel
    never_suggest: frozenset[str]

    def predict(self, viewed: Sequence[str], k: int) -> list[Pick]:
        """A pick may be a viewed id that the bundle has never seen, and may be unavailable by now."""
        clicks = [item for item in viewed if item not in self.never_suggest]
        picks = self.model.predict(clicks, k + len(self.never_suggest))
        return [pick for pick in picks if pick.item_id not in self.never_suggest][:k]


def load_cart(home: Home) -> CartPredictor | None:
    if version := home.cart_registry.load().current:
        return CartPredictor(
            version, served_model(home, version), frozenset(home.settings.input.unsuggestible())
        )
    return None


def served_model(home: Home, version: str) -> CartModel:
    try:
        return load_stage(home.cart_registry.folder(version), "served")
    except BrokenBundle as error:
        raise NightfillError(
            f"Cart bundle {version} is refused: {error}. Run `nightfill rollback --cart`, or train again."
        ) from None
