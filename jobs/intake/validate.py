"""How a file would be read, without loading it."""

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.layouts.columns import columns_by_role, missing
from nightfill.layouts.file_reader import FileReader
from nightfill.layouts.input import Source, plain_source
from nightfill.layouts.layout import CatalogLayout
from nightfill.layouts.presets import preset_names
from nightfill.layouts.row_checks import ReadOptions
from nightfill.storage.schemas import EVENT_KEY

SAMPLE_BLOCKS = 16  # about 64 MB of text, or a million rows of Parquet


@dataclass(frozen=True)
class Validation:
    reader: FileReader
    rows: pa.Table | None  # the good ones
    distinct: int
    better_preset: str | None


def validate(home: Home | None, file: Path, preset: str | None = None) -> Validation:
    """Read the start of a file with the given preset, else as the home would, else as native input."""
    if not file.is_file():
        raise NightfillError(f"{file} is not a file. Check the path.")
    layout = plain_source(preset) if preset else _layout_in(home, file)
    zone = home.settings.shop.timezone if home else getattr(layout, "timezone", None) or "UTC"
    # A stand-in key: emails are not shown, and the home is not touched.
    options = ReadOptions(zone, datetime.now(ZoneInfo(zone)).date(), b"validate")
    reader = FileReader(file, layout, options)
    tables = [rows for rows, _ in reader.batches(SAMPLE_BLOCKS)]
    rows = pa.concat_tables(tables) if tables else None
    if isinstance(layout, CatalogLayout):
        return Validation(reader, rows, reader.good, None)
    distinct = len(rows.group_by(list(EVENT_KEY)).aggregate([])) if rows else 0
    return Validation(reader, rows, distinct, _better_preset(file, layout, options))


def refuse_wrong_preset(file: Path, preset: str | None) -> None:
    """Ask before making a home, since a home keeps its preset."""
    if not any(name.startswith("NIGHTFILL_INPUT__") for name in os.environ):
        found = validate(None, file, preset)
        if found.reader.error and found.better_preset:
            raise NightfillError(
                f"{file} does not fit the preset {preset or 'native'}. "
                f"Run the command again with --preset {found.better_preset}."
            )


def _layout_in(home: Home | None, file: Path) -> Source | CatalogLayout:
    if home is None:
        return plain_source("native")
    place = file.parent.resolve() / file.name
    if place.is_relative_to(home.catalog.resolve()):
        return home.settings.input.catalog_layout()
    inbox = home.inbox.resolve()
    return home.settings.input.source_for(
        place.relative_to(inbox).as_posix() if place.is_relative_to(inbox) else file.name
    )


def _better_preset(file: Path, current: Source, options: ReadOptions) -> str | None:
    def fit(layout: Source) -> tuple[int, int]:
        """How many of the file's columns the layout reads, then how many rows it keeps."""
        reader = FileReader(file, layout, options)
        for _ in reader.batches(max_blocks=1):
            pass
        if missing(layout, reader.names):
            return 0, 0
        used = {name for names in columns_by_role(layout, reader.names).values() for name in names}
        return len(used), reader.good

    fits = {
        name: fit(plain_source(name)) for name in sorted(preset_names(), key=lambda name: name != "native")
    }
    best = max(fits, key=fits.__getitem__)
    return best if best != current.preset and fits[best] > fit(current) else None
