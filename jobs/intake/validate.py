"""How a file would be read, without loading it, and the settings under which it would load."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.layouts.advice import toml_lines
from nightfill.layouts.facts import SourceFacts
from nightfill.layouts.file_reader import FileReader
from nightfill.layouts.input import Source, plain_source
from nightfill.layouts.layout import CatalogLayout
from nightfill.layouts.presets import better_preset
from nightfill.layouts.proposals import guess_events
from nightfill.layouts.row_checks import ReadOptions
from nightfill.storage.address import Address, name_within

SAMPLE_BLOCKS = 16  # about 64 MB of text, or a million rows of Parquet
MAX_CHANGES = 8  # rounds of advice that are followed
FEW_SHARED, ENOUGH_ITEMS = 0.2, 20
SAME_ROW = ["user_id", "anonymous_id", "item_id", "event", "occurred_at", "order_id", "quantity", "price"]


@dataclass(frozen=True)
class Validation:
    reader: FileReader
    rows: pa.Table | None  # the good ones

    @property
    def distinct(self) -> int:
        if not self.rows or isinstance(self.reader.layout, CatalogLayout):
            return self.reader.good
        return len(self.rows.group_by(SAME_ROW).aggregate([]))

    @property
    def better_preset(self) -> str | None:
        layout = self.reader.layout
        best = better_preset(layout, self.reader.names) if isinstance(layout, Source) else None
        return None if isinstance(layout, Source) and best == layout.preset else best

    def warnings(self) -> list[str]:
        found = self.reader.warnings()
        if self.rows and isinstance(self.reader.layout, Source):
            bought, viewed = (
                set(pc.unique(self.rows.filter(pc.field("event") == kind)["item_id"]).to_pylist())
                for kind in ("purchase", "view")
            )
            fewer, shared = min(len(bought), len(viewed)), len(bought & viewed)
            if fewer >= ENOUGH_ITEMS and shared < FEW_SHARED * fewer:
                found.append(
                    f"Of the {len(bought):,} items bought, {shared:,} are also viewed, so purchases and "
                    "views may name items differently. Set `item_id` to a column on which they agree."
                )
        return found


def validate(
    home: Home | None,
    file: Address,
    preset: str | None = None,
    facts: Mapping[str, SourceFacts] | None = None,
) -> Validation:
    """Read the start of a file with the given preset, else as the home would, else as native input."""
    if preset or home is None:
        layout: Source | CatalogLayout = plain_source(preset or "native")
    elif _is_catalog(home, file):
        layout = home.settings.input.catalog_layout()
    else:
        layout = home.settings.input.source_for(_path_in_inbox(home, file))
    return _read(file, layout, home.settings.shop.timezone if home else None, facts or {})


def propose(file: Address, chosen: dict[str, Any], zone: str | None) -> tuple[dict[str, Any], Validation]:
    """A source's settings for the file, beyond those `chosen`, and how it reads with them."""
    found = _read(file, Source(**chosen), zone, {})
    changes, found = _follow_advice(found, any_preset="preset" not in chosen)
    if kinds := guess_events(found.reader.unknown_events):
        changes["events"] = changes.get("events", {}) | kinds
    if kinds or "preset" in changes:  # which may have a time zone of its own
        found = _read(file, Source(**chosen | changes), zone, {})
    if len(orders := set(found.reader.facts.date_orders.values())) == 1:
        changes["date_order"] = orders.pop()
    return chosen | changes, found


def settings_to_paste(home: Home | None, failed: Validation) -> str | None:
    """What to add to nightfill.toml, with a comment that says where, if that makes the file load."""
    file, layout = failed.reader.path, failed.reader.layout
    own = home.settings.input if home else None
    has_table = own is not None and (
        layout in own.sources if isinstance(layout, Source) else bool(own.catalog)
    )
    changes, found = _follow_advice(failed, any_preset=True)
    if found.reader.error:
        return None
    if has_table:
        return "\n".join(
            [f"# Set these in its {layout.TABLE} table of nightfill.toml.", *toml_lines(changes)]
        )
    if isinstance(layout, Source):
        path = _path_in_inbox(home, file) if home else file.name
        # The files of other days, too.
        pattern = re.sub(r"(?<==)[^/]*|\d[\d_-]*|[\[\]]", "*", path)
        changes = {"files": f"*{pattern}".replace("**", "*"), "preset": layout.preset} | changes
    return "\n".join(["# Add this to the end of nightfill.toml.", layout.TABLE, *toml_lines(changes)])


def refuse_wrong_preset(file: Address, preset: str | None) -> None:
    """Ask before making a home, since a home keeps its preset."""
    if not any(name.startswith("NIGHTFILL_INPUT__") for name in os.environ):
        found = validate(None, file, preset)
        if found.reader.error and found.better_preset:
            raise NightfillError(
                f"{file} does not fit the preset {preset or 'native'}. "
                f"Run the command again with --preset {found.better_preset}."
            )


def _read(
    file: Address, layout: Source | CatalogLayout, zone: str | None, facts: Mapping[str, SourceFacts]
) -> Validation:
    if not file.is_file():
        raise NightfillError(f"{file} is not a file. Check the path.")
    zone = zone or getattr(layout, "timezone", None) or "UTC"
    # A stand-in key: emails are not shown, and the home is not touched.
    options = ReadOptions(zone, datetime.now(ZoneInfo(zone)).date(), b"validate", facts=facts)
    reader = FileReader(file.absolute(), layout, options)
    tables = [rows for rows, _ in reader.batches(SAMPLE_BLOCKS)]
    return Validation(reader, pa.concat_tables(tables) if tables else None)


def _follow_advice(found: Validation, any_preset: bool) -> tuple[dict[str, Any], Validation]:
    """The changes that the reader's refusals ask for, one after another, and how the file then reads."""
    changes: dict[str, Any] = {}
    layout, options = found.reader.layout, found.reader.options
    own = layout.choices() if isinstance(layout, Source) else layout.model_dump(exclude_unset=True)
    for _ in range(MAX_CHANGES):
        better = found.better_preset if any_preset and found.reader.error else None
        advice = {"preset": better} if better and "preset" not in changes else dict(found.reader.advice)
        if "events" in advice:
            advice["events"] = (own | changes).get("events", {}) | advice["events"]
        if not advice:
            break
        changes |= advice
        changed = Source(**own | changes) if isinstance(layout, Source) else CatalogLayout(**own | changes)
        found = _read(found.reader.path, changed, options.timezone, options.facts)
    return changes, found


def _is_catalog(home: Home, file: Address) -> bool:
    return name_within(home.catalog.resolve(), file.parent.resolve()) is not None


def _path_in_inbox(home: Home, file: Address) -> str:
    return name_within(home.inbox.resolve(), file.parent.resolve() / file.name) or file.name
