"""The description of a file: presets and users' own sources are written in this one form."""

import hashlib
import io
import json
import re
from collections.abc import Collection
from functools import cache, cached_property
from typing import Annotated, Any, ClassVar, Literal, Self
from zoneinfo import available_timezones

from pydantic import BeforeValidator, Field, field_validator, model_validator

from nightfill.section import Section

Texts = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
Paths = Texts
"""Column names or dotted paths, which may hold `*`. In each row the first that has a value counts."""

Role = Literal[
    "user_id", "anonymous_id", "time_of_day", "event", "order_id", "status", "quantity", "price",
    "line_total", "currency", "product_id", "title", "category", "available",
]  # fmt: skip
Kind = Literal["view", "cart", "purchase", "cancel", "return", "remove_from_cart", "skip"]
BASIC_ROLES = ("user_id", "item_id", "timestamp", "event", "order_id", "title", "category", "available")
DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal[".", ","]
Ids = Literal["resolved", "literal"]

WHOLE_NUMBER = r"^'?(\d+)(?:\.0+)?$"  # as a float, or marked as text for a spreadsheet
# The options that decide an event's ids and instant. Read under two values, one event would become two.
IDENTITY = frozenset(
    {"preset", "ids", "user_id", "anonymous_id", "guests", "zero_is_guest", "whole_number_ids"}
    | {"item_id", "split", "order_id", "timestamp", "time_of_day", "time_format", "date_order", "timezone"}
)
NOT_IN_FINGERPRINT = {"files", "never_suggest", "full"}
# Where a file with no event column may still tell views from purchases.
EVENT_COLUMNS = ("event_type", "event_name", "action")
POSSIBLE_EVENT_COLUMNS = (
    *EVENT_COLUMNS,
    "action_type",
    "activity",
    "behavio*",
    "interaction*",
    "kind",
    "type",
)

_zones = cache(available_timezones)


class Layout(Section):
    """What logs and catalogs have in common."""

    TABLE: ClassVar[str]  # where it stands in nightfill.toml

    format: Literal["csv", "jsonl", "parquet", "xlsx", "xml"] | None = None
    """For files whose names do not end in a known extension."""
    encoding: str = "utf-8"
    """The encoding of text files."""
    separator: str | None = Field(default=None, pattern=r"^[\t !#-/:-@|~^]$")
    """The separator of CSV files. Unset: the header's comma, semicolon, tab or bar."""
    columns: tuple[str, ...] = ()
    """The column names, in order, of CSV files that have no header."""
    expand: str | None = None
    """A list whose elements each become a row. Paths that start with it are read from the element."""
    item_id: Paths = Field(default=("item_id",), min_length=1)
    title: Paths = ("title",)
    category: Paths = ("category",)
    product_id: Paths = ("product_id",)
    """What the variants of one product share."""
    price: Paths = ("price", "unit_price")
    """Of one unit."""
    currency: Paths = ("currency",)
    decimal: DecimalMark | None = None
    """The decimal mark, for amounts such as 1,234. Unset: inferred from the others."""
    optional: tuple[Role, ...] = ("event", "order_id", "title", "category", "available")
    """The roles whose columns a file may lack. Where `event` is one, a row without it is a purchase."""
    placeholders: tuple[str, ...] = ("null", "(not set)", "undefined", "\\N")
    """Values that stand for no id, in any letter case."""
    whole_number_ids: bool = True
    """Read the id 12345.0 as 12345."""
    split: str | None = None
    """What separates the items in one cell. Empty: a cell is one item, whatever it looks like."""
    columns_in_name: re.Pattern[str] | None = None
    """A regular expression for the file's name, whose named groups are read as columns."""
    lines_without_item: Literal["reject", "filter"] = "reject"
    """filter, where an export is expected to hold lines with no item."""

    @field_validator("encoding")
    @classmethod
    def _is_encoding(cls, name: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding; use a name such as cp1252") from None
        return name

    def paths(self) -> dict[str, tuple[str, ...]]:
        """Where each role is read from."""
        return self._paths("item_id", "product_id", "title", "category", "price", "currency")

    def _paths(self, *roles: str) -> dict[str, tuple[str, ...]]:
        return {role: getattr(self, role) for role in roles}

    def required(self) -> list[str]:
        """The roles whose columns a file must have."""
        return [role for role in BASIC_ROLES if getattr(self, role, ()) and role not in self.optional]

    def missing(self, found: Collection[str]) -> list[str]:
        return [role for role in self.required() if role not in found]

    def fingerprint(self, only: frozenset[str] | None = None) -> str:
        """Of the user's own choices, so that it outlasts a release that changes a default or a preset."""
        if only not in self._fingerprints:
            chosen = {
                name: value
                for name, value in self.choices().items()
                if name not in NOT_IN_FINGERPRINT and (only is None or name in only)
            }
            digest = hashlib.sha256(json.dumps(chosen, sort_keys=True).encode())
            self._fingerprints[only] = digest.hexdigest()[:16]
        return self._fingerprints[only]

    def choices(self) -> dict[str, Any]:
        """The settings that differ from the defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)

    @cached_property
    def _fingerprints(self) -> dict[frozenset[str] | None, str]:
        return {}


class CatalogLayout(Layout):
    TABLE = "[input.catalog]"

    item_id: Paths = Field(default=("item_id", "parent_asin", "asin", "item_id:token"), min_length=1)
    title: Paths = ("title", "*title:token*")
    category: Paths = ("category", "categories", "category_l1", "genre", "categories:token*", "genre:token*")
    available: Paths = (
        *("available", "availability", "in_stock", "stock_status"),
        *("stock", "stock_quantity", "inventory", "inventory_quantity"),
    )
    product_id: Paths = ("product_id", "item_group_id")
    brand: Paths = ("brand",)
    url: Paths = ("url", "link")
    image_url: Paths = ("image_url", "image_link")
    full: bool | None = None
    """Whether each file is the whole catalog, so that what it lacks goes off sale. Unset: inferred."""
    off_sale: tuple[dict[str, re.Pattern[str]], ...] = ()
    """Tables of columns and regular expressions. An item is off sale if it matches all of one table."""
    from_product: tuple[str, ...] = ()
    """The roles and `off_sale` columns that a variant takes from its product's row, where it has none."""

    def paths(self) -> dict[str, tuple[str, ...]]:
        return {
            **super().paths(),
            **self._paths("available", "brand", "url", "image_url"),
            **{column: (column,) for rule in self.off_sale for column in rule},
        }


class Filter(Section):
    """Leaves out the rows whose column does, or does not, match a regular expression in any letter case."""

    reason: str
    column: Paths = Field(min_length=1)
    matches: str | None = None
    unless: str | None = None
    optional: bool = False
    """A file may lack the column."""
    becomes: Literal["cancel", "return"] | None = None
    """Such purchases are not left out, but read as this."""

    @model_validator(mode="after")
    def _has_one_pattern(self) -> Self:
        if (self.matches is None) == (self.unless is None):
            raise ValueError("give either `matches` or `unless`")
        try:
            re.compile(self.pattern)
        except re.error as error:
            raise ValueError(f"{self.pattern!r} is not a regular expression: {error}") from None
        return self

    @property
    def pattern(self) -> str:
        return self.matches or self.unless or ""


class LogLayout(Layout):
    TABLE = "[[input.sources]]"

    ids: Ids = "resolved"
    user_id: Paths = Field(default=("user_id",), min_length=1)
    anonymous_id: Paths = ("anonymous_id",)
    """A guest's device. A row with both ids is a login on it."""
    timestamp: Paths = Field(default=("timestamp",), min_length=1)
    time_of_day: Paths = ("time_of_day", "time")
    """Where the timestamp is only a date."""
    event: Paths = ("event",)
    order_id: Paths = ("order_id",)
    status: Paths = ("status", "order_status")
    quantity: Paths = ("quantity", "qty")
    line_total: Paths = ("line_total",)
    """For rows that have no price."""
    events: dict[str, Kind] = {
        **{"view": "view", "cart": "cart", "purchase": "purchase", "remove_from_cart": "remove_from_cart"},
        **{"return": "return", "refund": "return", "login": "skip", "identify": "skip"},
    }
    """The kind of each event name, in any letter case."""
    filters: tuple[Filter, ...] = ()
    guests: tuple[str, ...] = (
        *("guest", "anonymous", "unknown", "none", "nil", "nan", "na", "n/a", "#n/a", "<na>", "-", "-1"),
    )
    """User ids that stand for no shopper, in any letter case."""
    zero_is_guest: bool | None = None
    """Whether the user id 0 stands for no shopper. Unset: inferred once."""
    mostly_guests: bool = False
    """A file loads as long as one of its rows has a shopper and an item."""
    time_format: Texts = ()
    """strptime patterns, for times that cannot be read without. The first that fits counts."""
    date_order: DateOrder | None = None
    """Of dates such as 01/02/2025. Unset: inferred once."""
    timezone: str | None = None
    """The zone of times that carry none. Unset: the shop's."""
    fill_from_order: bool = False
    """Take a blank shopper, time, status, currency or filter column from the order's other lines."""
    never_suggest: tuple[str, ...] = ()
    """Item ids, such as postage, that stay in histories but are never suggested or inferred."""

    @field_validator("timezone")
    @classmethod
    def _is_zone(cls, name: str | None) -> str | None:
        if name is not None and name not in _zones():
            raise ValueError(f"{name!r} is not a time zone; use a name such as Europe/London")
        return name

    @field_validator("time_format")
    @classmethod
    def _are_patterns(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            codes = re.findall("%(.?)", pattern)
            if (
                not {"Y", "y"} & set(codes)
                or not set(codes) <= set("aAbBdfHIjmMpSyYz")
                or len(set(codes)) < len(codes)
            ):
                raise ValueError("use a pattern such as %d/%m/%Y %H:%M; ISO and epoch times need none")
        return patterns

    def paths(self) -> dict[str, tuple[str, ...]]:
        return {
            **self._paths("user_id", "anonymous_id", "timestamp"),
            # A date column and a time column that are both listed under `timestamp` are joined.
            "time_of_day": self.time_of_day and (*self.time_of_day, *self.timestamp[1:]),
            "event": self.event,
            "possible event": POSSIBLE_EVENT_COLUMNS if self.event and "event" in self.optional else (),
            **self._paths("order_id", "status", "quantity", "line_total"),
            **super().paths(),
            **{role: rule.column for role, rule in self.filter_roles().items()},
        }

    def required(self) -> list[str]:
        return [
            *super().required(),
            *(role for role, rule in self.filter_roles().items() if not rule.optional),
        ]

    def missing(self, found: Collection[str]) -> list[str]:
        """A file of guests' rows needs no user id."""
        return super().missing([*found, "user_id"] if "anonymous_id" in found else found)

    def facts_key(self) -> str:
        """The name under which what is inferred about its files is recorded."""
        return self.fingerprint(IDENTITY)

    def filter_roles(self) -> dict[str, Filter]:
        return {f"filter {number}": rule for number, rule in enumerate(self.filters, 1)}
