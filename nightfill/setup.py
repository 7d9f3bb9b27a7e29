"""Making a home."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nightfill.errors import NightfillError
from nightfill.home import SETTINGS_FILE, Home
from nightfill.layouts import presets
from nightfill.layouts.advice import toml_lines, toml_value
from nightfill.layouts.input import Source
from nightfill.section import Section
from nightfill.settings import validate_settings
from nightfill.storage.address import Address, name_within
from nightfill.storage.store import Store

HEADER = """\
# Nightfill's settings. A line that is commented out shows the default.
# A variable such as NIGHTFILL_RECOMMEND__K=20 overrides the setting that it names.
"""
CHOSEN_AT_SETUP = {"shop.timezone", "input.preset"}


def create_home(
    root: Address,
    preset: str | None = None,
    timezone: str | None = None,
    source: dict[str, Any] | None = None,
) -> Home:
    """Make a home, or open the one that is there if it has the given preset, zone and source."""
    if not (root / SETTINGS_FILE).is_file():
        name = preset or "native"
        shop = {"timezone": timezone or presets.preset(name).timezone or "UTC"}
        lines = list(_lines(validate_settings({"input": {"preset": name}, "shop": shop})))
        if source:
            validate_settings({"input": {"preset": name, "sources": [source]}})
            lines += ["", Source.TABLE, *toml_lines(source)]
        if isinstance(root, Path):
            root.mkdir(0o701, parents=True, exist_ok=True)  # the embedded Postgres may have to pass through
        else:
            Store(root).check_locks()
        Store(root).write(SETTINGS_FILE, (HEADER + "\n".join(lines) + "\n").encode(), mode=0o660)
    home = Home.open(root)
    _refuse_other(home, "preset", preset, home.settings.input.preset)
    _refuse_other(home, "time zone", timezone, home.settings.shop.timezone)
    if source and not any(source.keys() <= own.choices().keys() for own in home.settings.input.sources):
        raise NightfillError(
            f"{home.root} is set up already. Pass another folder as --home, or run `nightfill validate` on "
            f"the file for the lines to add to its {SETTINGS_FILE}."
        )
    for name in filter(None, (name_within(home.root, folder) for folder in (home.inbox, home.catalog))):
        home.store.make_folder(name)
    return home


def _refuse_other(home: Home, what: str, wanted: str | None, actual: str) -> None:
    if wanted and wanted != actual:
        raise NightfillError(
            f"{home.root} is set up for the {what} {actual}, not {wanted}. "
            f"Pass another folder as --home, or change its {SETTINGS_FILE}."
        )


def _lines(section: Section, prefix: str = "") -> Iterator[str]:
    values = section.model_dump(mode="json")
    subsections = {name: value for name, value in section if isinstance(value, Section)}
    for name, field in type(section).model_fields.items():
        if name not in subsections and prefix:  # `[[lists]]` and its like have no default to show
            yield from textwrap.wrap(
                field.description or "", 100, initial_indent="# ", subsequent_indent="# "
            )
            line = f"{name} =" if values[name] is None else f"{name} = {toml_value(values[name])}"
            yield line if prefix + name in CHOSEN_AT_SETUP else f"# {line}"
    for name, subsection in subsections.items():
        yield f"\n[{prefix}{name}]"
        yield from _lines(subsection, f"{prefix}{name}.")
