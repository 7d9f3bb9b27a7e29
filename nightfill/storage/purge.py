"""Bringing a home in line with the erasure list."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.errors import NightfillError
from nightfill.storage.erasures import FILE, REASON, Erasures
from nightfill.storage.lake import Lake, State
from nightfill.storage.scans import count_by, count_first_copies, distinct_shoppers
from nightfill.storage.schemas import SCHEMAS

TABLES = [name for name, schema in SCHEMAS.items() if "user_id" in schema.names]


def purge(root: Path, lake: Lake) -> None:
    """Hold the home's lock. It needs only the hashes, so any run can finish an erasure that was cut short."""
    erasures, purged = Erasures.of(root), lake.state().purged
    if len(erasures.erased_at) < purged:
        raise NightfillError(
            f"{root / FILE} is missing or older than the lake, so erased shoppers could return. "
            "Restore its newest copy."
        )
    if len(erasures.erased_at) == purged:
        return
    for report in root.glob("reports/report-*.html"):  # each names a few shoppers
        report.unlink()
    everyone = distinct_shoppers(
        batch for table in TABLES for batch in lake.dataset(table).to_batches(columns=["user_id"])
    )
    theirs = pc.field("user_id").isin(erasures.shoppers(root).among(everyone))
    with lake.commit() as state:
        _count_as_filtered(lake, state, theirs)
        for table in TABLES:
            if not table.endswith("_index"):
                _remove(lake, state, table, theirs)
        state.purged = len(erasures.erased_at)


def _remove(lake: Lake, state: State, table: str, theirs: pc.Expression) -> None:
    """Also the outdated rows that no index points to. The others keep their revisions."""
    moves = {old.name: lake.merge(state, [old], ~theirs).name for old in lake.parts_with(table, theirs)}
    if moves and (indexes := lake.parts(f"{table}_index")):
        index = lake.dataset(f"{table}_index").to_table(filter=~theirs)
        parts = pa.array([moves.get(part, part) for part in index["part"].to_pylist()], pa.string())
        state.swap(indexes, lake.write_part(f"{table}_index", index.set_column(1, "part", parts)))


def _count_as_filtered(lake: Lake, state: State, theirs: pc.Expression) -> None:
    events = lake.dataset("events").filter(theirs)
    copies, kept = count_by("file_id", events), count_first_copies(events)
    rejected = count_by("file_id", lake.dataset("rejected").filter(theirs))
    for file in state.deliveries:
        if rows := copies[file.file_id] + rejected[file.file_id]:
            file.filtered_by_reason[REASON] = file.filtered_by_reason.get(REASON, 0) + rows
            file.filtered += rows
            file.rejected -= rejected[file.file_id]
            file.set_kept(file.kept - kept[file.file_id])
