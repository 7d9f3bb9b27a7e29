"""The [input] settings: which layout each file is read with."""

import re
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationInfo, field_validator

from nightfill.errors import NightfillError
from nightfill.layouts.layout import WHOLE_NUMBER, Catalog, Layout
from nightfill.layouts.presets import preset
from nightfill.section import Section


class Source(Layout):
    """A preset, changed where the user says so, for some of the inbox's files."""

    files: str = "*"
    """A pattern for paths inside the inbox, in any letter case; `*` also spans folders."""
    preset: str = "native"

    @classmethod
    def settings_over_preset(cls, own: dict[str, Any], default_preset: str) -> dict[str, Any]:
        name = str(own.get("preset", default_preset))
        base = _known(name).model_dump()
        # A column that the user names must be there: a typo may not turn every view into a purchase.
        base["optional"] = [role for role in base["optional"] if role not in own]
        merged = {**base, **own, "preset": name}
        if isinstance(own.get("events"), dict):
            merged["events"] = base["events"] | own["events"]
        if isinstance(own.get("filters"), list):
            merged["filters"] = [*base["filters"], *own["filters"]]
        return merged


@cache
def plain_source(name: str) -> Source:
    return Source(**preset(name).model_dump(), preset=name)


class Input(Section):
    preset: str = "native"
    """The layout of the files in the inbox."""
    inbox: Path = Path("inbox")
    """Where deliveries land, relative to the home or absolute. It is read with its subfolders."""
    pseudonymise: bool = True
    """Store a keyed hash in place of each user id that is an email address."""
    never_suggest: tuple[str, ...] = ()
    """Item ids, such as postage, that stay in histories but are never suggested or inferred."""
    sources: tuple[Source, ...] = ()
    """Your own layouts, as [[input.sources]] tables. A file takes the first whose `files` it matches."""
    catalog: Catalog | None = None
    """The layout of the files in catalog/, as an [input.catalog] table, if they have other columns."""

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
        default = info.data.get("preset", "native")
        return [
            Source.settings_over_preset(own, default) if isinstance(own, dict) else own for own in sources
        ]

    def source_for(self, path_in_inbox: str) -> Source:
        matching = (s for s in self.sources if fnmatchcase(path_in_inbox.lower(), s.files.lower()))
        return next(matching, None) or plain_source(self.preset)

    def id_as_read(self, user_id: str) -> str:
        whole = any(layout.whole_number_ids for layout in (preset(self.preset), *self.sources))
        return re.sub(WHOLE_NUMBER, r"\1", user_id) if whole else user_id

    def catalog_layout(self) -> Catalog:
        return self.catalog or Catalog()

    def unsuggestible(self) -> set[str]:
        layouts = [preset(self.preset), *self.sources]
        return {*self.never_suggest, *(item for layout in layouts for item in layout.never_suggest)}


def _known(name: str) -> Layout:
    try:
        return preset(name)
    except NightfillError as error:
        raise ValueError(str(error)) from None
