"""What the API takes and gives."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from nightfill.layouts.blocks import MAX_ID, MAX_TEXT
from nightfill.list_settings import LIST_NAME, MAX_K

MAX_ITEMS, MAX_RANKED, MAX_PAGE = 1000, 500, 1000
NO_NUL = r"^[^\x00]*$"  # Postgres cannot hold it, so no id has it

# An email is hashed before its length counts, so a shopper's id may be longer than an item's.
UserId = Annotated[str, StringConstraints(min_length=1, max_length=4 * MAX_ID, pattern=NO_NUL)]
ItemId = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_ID, pattern=NO_NUL)]
Category = Annotated[str, StringConstraints(max_length=MAX_TEXT, pattern=NO_NUL)]


class ShopperQuery(BaseModel):
    id: UserId = Field(description="The shopper's id, guest id or email, percent-encoded.")


class ListQuery(BaseModel):
    k: int | None = Field(None, ge=1, le=MAX_K, description="How many items. Default: the list's own length.")
    category: Category = Field("", description="Only items of this category.")
    exclude: list[ItemId] = Field(
        default_factory=list, max_length=MAX_ITEMS, description="Items to leave out."
    )

    @property
    def narrowing(self) -> tuple[str | None, list[str]]:
        return self.category or None, self.exclude


class ShopperListQuery(ListQuery, ShopperQuery):
    list: str | None = Field(
        None, pattern=LIST_NAME, description="for_you, buy_again, new_for_you, or one of the shop's own."
    )


class ItemListQuery(ListQuery):
    id: ItemId = Field(min_length=1, description="The id of an item or a product, percent-encoded.")


class PageQuery(ShopperQuery):
    limit: int = Field(100, ge=1, le=MAX_PAGE, description="The most rows to return.")
    after: int = Field(0, ge=0, lt=2**31, description="The position to start after.")


class Visit(BaseModel):
    model_config = ConfigDict(extra="forbid")

    items: list[ItemId] = Field(max_length=MAX_ITEMS, description="The items viewed so far, oldest first.")
    k: int = Field(10, ge=1, le=MAX_K, description="How many items to return.")
    user_id: UserId | None = Field(None, description="The shopper's id, guest id or email, if it is known.")
    exclude: list[ItemId] = Field(
        default_factory=list, max_length=MAX_ITEMS, description="Items to leave out."
    )


class Page(BaseModel):
    model_config = ConfigDict(extra="forbid")

    items: list[ItemId] = Field(max_length=MAX_RANKED, description="The items to put in order.")


class Suggestion(BaseModel):
    item_id: str
    score: float | None = Field(description="From 0 to 1. Compare it only within one source.")
    source: str = Field(description="model, trending, most_bought, bought_together or similar.")
    reason: str | None


class Suggestions(BaseModel):
    items: list[Suggestion] = Field(description="Best first.")
    day: date = Field(description="The published night.")
    model_version: str | None = Field(description="The bundle in use. Null while there is none.")


class ShownItem(Suggestion):
    """With what a page needs to show it."""

    reason_code: str | None
    reason_item_id: str | None
    due_on: date | None
    title: str | None
    category: str | None
    brand: str | None
    price: float | None
    currency: str | None
    url: str | None
    image_url: str | None


class ShownList(Suggestions):
    items: list[ShownItem] = Field(description="In order.")  # type: ignore[assignment]


class Entry(BaseModel):
    """A row of the view enriched_history. An inferred one is a guess, and has no event or time."""

    position: int
    item_id: str
    origin: Literal["observed", "inferred"]
    event: str | None
    occurred_at: datetime | None
    day: date | None
    gap_start: date | None
    gap_end: date | None
    fill_rank: int | None
    confidence: float | None
    model_version: str | None
    order_id: str | None
    quantity: float | None
    price: float | None
    currency: str | None
    chance: float | None = Field(
        description="That a fill was bought elsewhere. It rests on the setting enrich.share_elsewhere, "
        "which no log can tell."
    )


class History(BaseModel):
    items: list[Entry] = Field(description="Oldest first.")
    day: date = Field(description="The published night.")
    next_after: int | None = Field(description="Pass it as `after` for the next page. Null on the last.")


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    day: date = Field(description="The published night.")
    model_version: str | None = Field(description="The bundle behind the lists.")
    cart_version: str | None = Field(description="The bundle behind the cart predictions.")


class Problem(BaseModel):
    detail: str
