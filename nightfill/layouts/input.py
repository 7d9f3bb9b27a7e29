"""The [input] settings: which layout each file is read with."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Annotated, Any, Self

from pydantic import Field, ModelWrapValidatorHandler, ValidationInfo, field_validator, model_validator

from nightfill.errors import NightfillError
from nightfill.layouts.layout import WHOLE_NUMBER, CatalogLayout, Ids, Layout, LogLayout
from nightfill.layouts.presets import preset
from nightfill.layouts.sql_source import PREFIX, SqlSource
from nightfill.section import Section
from nightfill.storage.address import parse_address


class Source(LogLayout):
    """A preset, changed where the user says so, for some of the inbox's files."""

    files: str = "*"
    """A pattern for paths inside the inbox, in any letter case; `*` also spans folders."""
    preset: str = "native"

    _written: frozenset[str] = frozenset()  # the settings that the user gave

    @model_validator(mode="wrap")
    @classmethod
    def _over_preset(cls, own: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(own, dict):
            return validate(own)
        base = _known(str(own.get("preset", "native")), own.get("ids") == "literal").model_dump()
        # A column that the user names must be there: a typo may not turn every view into a purchase.
        base["optional"] = [role for role in base["optional"] if role not in own]
        merged = base | own
        if isinstance(own.get("events"), dict):
            merged["events"] = base["events"] | own["events"]
        if isinstance(own.get("filters"), list):
            merged["filters"] = [*base["filters"], *own["filters"]]
        source = validate(merged)
        source._written = frozenset(own)
        return source

    def required(self) -> list[str]:
        named = (role for role in sorted(self._written & self.paths().keys()) if getattr(self, role))
        return list(
            dict.fromkeys([*super().required(), *(role for role in named if role not in self.optional)])
        )

    def missing(self, found: Collection[str]) -> list[str]:
        return Layout.missing(self, found) if "user_id" in self._written else super().missing(found)

    def facts_key(self) -> str:
        return f"{self.files} {super().facts_key()}"

    def choices(self) -> dict[str, Any]:
        """The preset's name, and what the user set differently."""
        base = preset(self.preset, self.ids == "literal").model_dump(mode="json")
        own = self.model_dump(mode="json")
        own["events"] = dict(own["events"].items() - base["events"].items()) or base["events"]
        added = self.filters[len(base["filters"]) :]
        own["filters"] = [rule.model_dump(exclude_defaults=True) for rule in added] or base["filters"]
        return {"preset": self.preset, "ids": self.ids} | {
            name: own[name] for name in base if name in self._written and own[name] != base[name]
        }


@cache
def plain_source(name: str, ids: Ids = "resolved") -> Source:
    preset(name)  # refuses an unknown name in one line
    return Source(preset=name, ids=ids)


@cache
def _queried(name: str, ids: Ids, zone: str | None) -> Source:
    """A query names its own columns. A quiet day's few rows may well be nearly all guests'."""
    return Source(files=PREFIX + name, ids=ids, timezone=zone, decimal=".", mostly_guests=True)


class Input(Section):
    preset: str = "native"
    """The layout of the files in the inbox."""
    inbox: str = "inbox"
    """Where deliveries land: from the home, absolute, or in a bucket. It is read with its subfolders."""
    catalog_folder: str = "catalog"
    """Where catalogs land, written as the inbox is."""
    pseudonymise: bool = True
    """Store a keyed hash in place of each user id that is an email address."""
    ids: Ids = "resolved"
    """resolved follows logins, knows guests and reads 12.0 as 12; literal takes ids as they are written."""
    never_suggest: tuple[str, ...] = ()
    """Item ids, such as postage, that stay in histories but are never suggested or inferred."""
    sources: tuple[Source, ...] = ()
    """Your own layouts, as [[input.sources]] tables. A file takes the first whose `files` it matches."""
    catalog: CatalogLayout | None = None
    """The layout of the files in catalog/, as an [input.catalog] table, if they have other columns."""
    sql: dict[Annotated[str, Field(pattern=r"^[a-z0-9_-]+$")], SqlSource] = {}
    """Logs and catalogs that are read from a database, each as an [input.sql.NAME] table."""

    @model_validator(mode="before")
    @classmethod
    def _has_no_columns(cls, values: Any) -> Any:
        for name in values if isinstance(values, dict) else ():
            if name in Source.model_fields and name not in cls.model_fields:
                raise ValueError(f"`{name}` belongs in a [[input.sources]] table")
        return values

    @field_validator("inbox", "catalog_folder")
    @classmethod
    def _is_an_address(cls, folder: str) -> str:
        try:
            return str(parse_address(folder))
        except NightfillError as error:
            raise ValueError(str(error)) from None

    @field_validator("preset")
    @classmethod
    def _exists(cls, name: str) -> str:
        _known(name)
        return name

    @field_validator("sources", mode="before")
    @classmethod
    def _start_from_presets(cls, sources: Any, info: ValidationInfo) -> Any:
        if not isinstance(sources, list | tuple):
            raise ValueError("write each source as a [[input.sources]] table")
        shared = {name: info.data[name] for name in ("preset", "ids") if name in info.data}
        return [shared | own if isinstance(own, dict) else own for own in sources]

    def source_for(self, path_in_inbox: str) -> Source:
        matching = (s for s in self.sources if fnmatchcase(path_in_inbox.lower(), s.files.lower()))
        return next(matching, None) or plain_source(self.preset, self.ids)

    def sql_layout(self, name: str) -> Source | CatalogLayout:
        source = self.sql[name]
        return (
            self.catalog_layout() if source.kind == "catalog" else _queried(name, self.ids, source.timezone)
        )

    def id_as_read(self, user_id: str) -> str:
        whole = any(
            layout.whole_number_ids for layout in (plain_source(self.preset, self.ids), *self.sources)
        )
        return re.sub(WHOLE_NUMBER, r"\1", user_id) if whole else user_id

    def catalog_layout(self) -> CatalogLayout:
        return self._catalog_layout

    @cached_property
    def _catalog_layout(self) -> CatalogLayout:
        own = self.catalog.model_dump(exclude_unset=True) if self.catalog else {}
        return CatalogLayout(**({"whole_number_ids": False} if self.ids == "literal" else {}) | own)

    def unsuggestible(self) -> set[str]:
        layouts = [preset(self.preset), *self.sources]
        return {*self.never_suggest, *(item for layout in layouts for item in layout.never_suggest)}


def _known(name: str, literal_ids: bool = False) -> LogLayout:
    try:
        return preset(name, literal_ids)
    except NightfillError as error:
        raise ValueError(str(error)) from None
