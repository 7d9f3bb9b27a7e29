"""The description of a file: presets and users' own sources are written in this one form."""

import hashlib
import io
import json
import re
from functools import cache, cached_property
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import BeforeValidator, Field, field_validator, model_validator

from nightfill.section import Section

Paths = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
"""Column names or dotted paths, which may hold `*`. In each row the first that has a value counts."""

Role = Literal["event", "order_id", "title", "category", "available"]

WHOLE_NUMBER = r"^(\d+)\.0+$"
# The options that decide an event's ids and instant. Read under two values, one event would become two.
IDENTITY = frozenset(
    {"preset", "user_id", "item_id", "order_id", "whole_number_ids", "timestamp", "time_format", "timezone"}
)
NOT_IN_FINGERPRINT = {"files", "never_suggest"}

_zones = cache(available_timezones)


class Layout(Section):
    """What logs and catalogs have in common."""

    format: Literal["csv", "jsonl", "parquet"] | None = None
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
    optional: tuple[Role, ...] = ("event", "order_id", "title", "category", "available")
    """The roles whose columns a file may lack. Where `event` is one, a row without it is a purchase."""
    placeholders: tuple[str, ...] = ("null", "(not set)", "undefined", "\\N")
    """Values that stand for no id, in any letter case."""
    whole_number_ids: bool = False
    """Read the id 12345.0 as 12345."""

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
        return {"item_id": self.item_id, "title": self.title, "category": self.category}

    def required(self) -> dict[str, tuple[str, ...]]:
        return {role: paths for role, paths in self.paths().items() if paths and role not in self.optional}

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
    item_id: Paths = Field(default=("item_id", "parent_asin", "asin", "item_id:token"), min_length=1)
    title: Paths = ("title", "*title:token*")
    category: Paths = ("category", "categories", "category_l1", "genre", "categories:token*", "genre:token*")
    available: Paths = ("available",)

    def paths(self) -> dict[str, tuple[str, ...]]:
        return {**super().paths(), "available": self.available}


class Filter(Section):
    """Leaves out the rows whose column does, or does not, match a regular expression in any letter case."""

    reason: str
    column: Paths = Field(min_length=1)
    matches: str | None = None
    unless: str | None = None
    optional: bool = False
    """A file may lack the column."""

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
    user_id: Paths = Field(default=("user_id",), min_length=1)
    timestamp: Paths = Field(default=("timestamp",), min_length=1)
    event: Paths = ("event",)
    order_id: Paths = ("order_id",)
    events: dict[str, Literal["view", "cart", "purchase", "skip"]] = Field(
        default={"view": "view", "cart": "cart", "purchase": "purchase"}
    )
    """The kind of each event name, in any letter case."""
    filters: tuple[Filter, ...] = ()
    time_format: str | None = None
    """A strptime pattern, for times that are neither ISO 8601 nor epoch numbers."""
    timezone: str | None = None
    """The zone of times that carry none. Unset: the shop's."""
    lines_without_item: Literal["reject", "filter"] = "reject"
    """filter, where an export is expected to hold lines with no item."""
    fill_from_order: bool = False
    """Take a blank shopper, time or filter column from the other lines of the same order."""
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
    def _is_pattern(cls, pattern: str | None) -> str | None:
        if pattern is None:
            return None
        codes = re.findall("%(.?)", pattern)
        if (
            not {"Y", "y"} & set(codes)
            or not set(codes) <= set("aAbBdfHIjmMpSyYz")
            or len(set(codes)) < len(codes)
        ):
            raise ValueError("use a pattern such as %d/%m/%Y %H:%M; ISO and epoch times need none")
        return pattern

    def paths(self) -> dict[str, tuple[str, ...]]:
        return {
            "user_id": self.user_id,
            "timestamp": self.timestamp,
            "event": self.event,
            "order_id": self.order_id,
            **super().paths(),
            **{role: rule.column for role, rule in self.filter_roles().items()},
        }

    def required(self) -> dict[str, tuple[str, ...]]:
        optional = [role for role, rule in self.filter_roles().items() if rule.optional]
        return {role: paths for role, paths in super().required().items() if role not in optional}

    def filter_roles(self) -> dict[str, Filter]:
        return {f"filter {number}": rule for number, rule in enumerate(self.filters, 1)}
