"""Every choice that shapes a training run of the cart model."""

from dataclasses import dataclass

from nightfill.models.cart.characters import SYMBOLS, Shortening


@dataclass(frozen=True)
class CartRecipe:
    shortening: Shortening = "last"
    reads_text: bool = True  # false: ids alone
    alphabet_stride: int = SYMBOLS  # the first filter steps from one text to the next
    dropout: float = 0.1
    learning_rate: float = 5e-3
    passes: int = 2  # over the prefixes
    max_examples: int = 300_000  # over all passes, so that a large shop costs no more
    blends: bool = True  # false: the network's own ranking stands
    blend_prefixes: int = 12_000
    seed: int = 0


CART_RECIPES = {
    "default": CartRecipe(),
    "paper": CartRecipe(
        shortening="first_and_last",
        alphabet_stride=2,
        dropout=0.5,
        learning_rate=1e-3,
        passes=100,
        max_examples=5_000_000,
        blends=False,
    ),
}
