"""The settings of a shop's own lists."""

from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from nightfill.list_names import BASES, ITEM_LISTS, Base
from nightfill.section import Section

LIST_NAME, MAX_K, MAX_LISTS = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$", 200, 100


def _several(value: object) -> object:
    """One value may stand without brackets, and an id that looks like a number without quotes."""
    values = value if isinstance(value, list | tuple) else [value]
    return [str(one) if type(one) is int else one for one in values]


Texts = Annotated[tuple[str, ...], BeforeValidator(_several), Field(min_length=1)]
Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Filter(Section):
    """Conditions on items. In a category, brand or title, * stands for any text, and case does not count."""

    items: Texts | None = None
    category: Texts | None = None
    brand: Texts | None = None
    title: Texts | None = None
    min_price: Price | None = None
    max_price: Price | None = None

    @property
    def reads_prices(self) -> bool:
        return self.min_price is not None or self.max_price is not None

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        if all(getattr(self, name) is None for name in Filter.model_fields):
            raise ValueError(f"it needs one of {', '.join(Filter.model_fields)}")
        if self.max_price is not None and (self.min_price or 0) > self.max_price:
            raise ValueError("min_price is above max_price")
        return self


class Promotion(Filter):
    slots: tuple[Annotated[int, Field(ge=1)], ...] = Field(min_length=1)


class ShopList(Section):
    name: str = Field(pattern=LIST_NAME)
    base: Base = "for_you"
    k: int = Field(10, ge=1, le=MAX_K)
    only: Filter | None = None
    never: Filter | None = None
    max_per_category: int | None = Field(None, ge=1)
    promote: Promotion | None = None
    pause_days: int = Field(0, ge=0, le=36_500)
    revenue_weight: float = Field(0, ge=0, le=1)
    max_alike: int | None = Field(None, ge=1, le=10)

    @property
    def reads_prices(self) -> bool:
        filters = filter(None, (self.only, self.never, self.promote))
        return bool(self.revenue_weight) or any(one.reads_prices for one in filters)

    @model_validator(mode="after")
    def _slots_fit(self) -> Self:
        slots = self.promote.slots if self.promote else ()
        if len(set(slots)) < len(slots) or max(slots, default=0) > self.k:
            raise ValueError(f"promote.slots must differ, and lie within k = {self.k}")
        return self


def _named_apart(lists: tuple[ShopList, ...]) -> tuple[ShopList, ...]:
    taken: set[str] = {*BASES, *ITEM_LISTS}
    for own in lists:
        if own.name in taken:
            raise ValueError(f"the name {own.name} is taken by another list")
        taken.add(own.name)
    return lists


ShopLists = Annotated[tuple[ShopList, ...], Field(max_length=MAX_LISTS), AfterValidator(_named_apart)]
