"""The settings of a query that is read straight from the shop's database."""

from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from nightfill.layouts.layout import LogLayout
from nightfill.section import Section

PREFIX = "sql:"  # of its deliveries' paths


class SqlSource(Section):
    url: SecretStr
    """A SQLAlchemy address."""
    query: str = Field(min_length=1)
    """One SELECT, whose columns have the names of the native layout, or of a catalog."""
    kind: Literal["log", "catalog"] = "log"
    watermark: str = "timestamp"
    """The column that says when a row was written or last changed."""
    look_back_days: int = Field(3, ge=1, le=3650)
    """How many days before the watermark are read again, for rows that were written late."""
    timezone: str | None = None
    """The zone of times that carry none. Unset: the shop's."""

    @field_validator("timezone")
    @classmethod
    def _is_zone(cls, name: str | None) -> str | None:
        return LogLayout(timezone=name).timezone

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        unused = self.model_fields_set & {"watermark", "look_back_days", "timezone"}
        if self.kind == "catalog" and unused:
            raise ValueError(f"a catalog is read whole, so it takes no `{min(unused)}`")
        return self
