"""The layouts of well-known exports: one TOML file each, in this folder for logs and in catalogs/."""

import tomllib
from collections.abc import Collection
from functools import cache
from importlib.resources import files
from typing import Any

from nightfill.errors import NightfillError
from nightfill.layouts.columns import columns_by_role, matching, missing
from nightfill.layouts.layout import CatalogLayout, LogLayout

# The defaults under `ids = "literal"`, which infer nothing about an id or an instant.
# A preset's own [literal] table says where its shopper is when logins are not followed.
LITERAL = {
    "whole_number_ids": False,
    "guests": [],
    "zero_is_guest": False,
    "split": "",
    "time_of_day": [],
    "mostly_guests": True,
}


def preset_names() -> list[str]:
    return list(_presets("."))


@cache
def preset(name: str, literal_ids: bool = False) -> LogLayout:
    if name not in preset_names():
        raise NightfillError(f"There is no preset {name!r}. Choose from: {', '.join(preset_names())}.")
    settings = dict(_presets(".")[name])
    without_logins = {"ids": "literal", "anonymous_id": [], **settings.pop("literal", {})}
    return LogLayout.model_validate(LITERAL | settings | without_logins if literal_ids else settings)


def better_preset(current: LogLayout, names: Collection[str]) -> str | None:
    """The preset that reads the most of a file's columns, if that is more than `current` reads."""

    def columns_read(layout: LogLayout) -> int:
        return 0 if missing(layout, names) else len(set().union(*columns_by_role(layout, names).values()))

    best = max(["native", *preset_names()], key=lambda name: columns_read(preset(name)))
    return best if columns_read(preset(best)) > columns_read(current) else None


def platform_catalog(layout: CatalogLayout, names: Collection[str]) -> CatalogLayout:
    """The user's settings over those of the platform that writes these columns, if one does."""
    if "item_id" not in layout.model_fields_set and not missing(layout, names):
        return layout
    for settings in _presets("catalogs").values():
        if all(matching(column, names) for column in settings["recognised_by"]):
            own = layout.model_dump(exclude_unset=True)
            return CatalogLayout(**{k: v for k, v in settings.items() if k != "recognised_by"} | own)
    return layout


@cache
def _presets(folder: str) -> dict[str, dict[str, Any]]:
    found = sorted((files(__name__) / folder).iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8"))
        for file in found
        if file.name.endswith(".toml")
    }
