"""Export the night that the lake holds."""

import logging
import math
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.export.folder import replacing
from nightfill.jobs.export.formats import write_parquet, write_recbole, write_rectools
from nightfill.jobs.export.personalize import write_personalize
from nightfill.jobs.export.rows import training_rows
from nightfill.jobs.steps import locked, prepare
from nightfill.models.data.fill_weights import USEFUL_FILLS
from nightfill.storage.address import Address, name_within

# Each with its usual number of fills for a gap. Where models read no weight, five guesses would drown a fact.
FORMATS = {
    "rectools": (write_rectools, USEFUL_FILLS),
    "recbole": (write_recbole, 1),
    "personalize": (write_personalize, 1),
    "parquet": (write_parquet, USEFUL_FILLS),
}

log = logging.getLogger(__name__)


def export(home: Home, format: str, folder: Address, fills: int | None = None, scale: float = 1) -> None:
    """It holds the home's lock, so that nobody is erased between being read and being written."""
    if format not in FORMATS:
        raise NightfillError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    (write, usual), folder = FORMATS[format], folder.resolve()
    fills, counts = usual if fills is None else fills, Counter[str]()
    if not 0 < scale < math.inf:
        raise NightfillError("The scale must be above zero. For no fills at all, use --fills 0.")
    if any(name_within(read.resolve(), folder) is not None for read in (home.inbox, home.catalog)):
        raise NightfillError(
            f"The next night would load {folder}, and take its guesses for facts. Name another."
        )

    def counted(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        for rows in tables:
            inferred = rows["occurred_at"].null_count
            counts.update(observed=len(rows) - inferred, inferred=inferred)
            yield rows

    with locked(home, "an export"):
        prepare(home)
        lake = home.lake.snapshot()
        night = lake.night.require("fills")
        facts = {
            "format": format,
            "day": night.day,
            "model_version": night.bundle,
            "fills": fills,
            "scale": scale,
        }
        with replacing(folder, facts | {"share_elsewhere": lake.commit.share_elsewhere}) as draft:
            items = lake.dataset("items").to_table().drop_columns("purchases").sort_by("item_id")
            write(draft, counted(training_rows(lake, fills, scale)), items)
            home.store.confirm_turn()
    log.info(
        "Exported %s events and %s fills to %s.", f"{counts['observed']:,}", f"{counts['inferred']:,}", folder
    )
    if fills and not night.bundle:
        log.warning("The night had no bundle, so it made no fills. Run `nightfill train`, and then a night.")
    elif (stored := home.settings.enrich.fills_per_gap) < fills:
        log.warning(
            "A gap has at most %d of the %d fills asked for. Raise enrich.fills_per_gap.", stored, fills
        )
