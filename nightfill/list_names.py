"""The built-in lists. It imports nothing of ours, so that the settings and the models can share it."""

from typing import Literal, get_args

Base = Literal["for_you", "buy_again", "new_for_you"]
BASES: tuple[str, ...] = get_args(Base)
ITEM_LISTS = ("bought_together", "similar")
