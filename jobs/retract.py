"""Undo a wrong delivery."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.ingest import count_first_copies, distinct_events, keep_rows
from nightfill.jobs.ingest_inbox import digest, recorded_path
from nightfill.jobs.sessionize import distinct_shoppers
from nightfill.spark import read_parquet, session, write_parquet
from nightfill.steps import step
from nightfill.storage.deliveries import Delivery
from nightfill.storage.lake import Lake, State
from nightfill.storage.schemas import EVENTS

_RANKS = pa.schema({"file_id": pa.string(), "rank": pa.int32()})


@step
def retract(home: Home, file: Path) -> int:
    """Take back a file's latest delivery, and return the number of events that only it had brought."""
    lake = home.lake
    with lake.commit() as state:
        delivery = _find(home, state.deliveries, file)
        delivery.status, delivery.error = "retracted", None
        its_rows = pc.field("file_id") == delivery.file_id
        for table in ("descriptions", "rejected"):
            if parts := _parts_with(lake, table, its_rows):
                _forget(state, parts)
                keep_rows(lake, state, table, lake.dataset(table, parts), ~its_rows)
        return _remove_events(home, state, delivery) if delivery.last_day else 0


def _find(home: Home, deliveries: list[Delivery], file: Path) -> Delivery:
    """By its path from here, from the inbox or from the home; else by its content."""
    places = [Path(os.path.normpath(folder / file)) for folder in (Path.cwd(), home.inbox, home.root)]
    paths = [recorded_path(home, place) for place in (*places, file.resolve())]
    versions = next(filter(None, ([d for d in deliveries if d.path == path] for path in paths)), [])
    if not versions and (content := digest(file)):
        versions = [delivery for delivery in deliveries if delivery.digest == content]
    if not versions:
        raise NightfillError(f"{file} was never delivered. Give a path from the `files` table.")
    if len({delivery.path for delivery in versions}) > 1:
        copies = ", ".join(sorted({delivery.path for delivery in versions}))
        raise NightfillError(f"{file} was delivered under several names. Give one of them: {copies}.")
    if versions[-1].status == "retracted":
        raise NightfillError(
            f"{versions[-1].path} is already retracted. For an earlier version, give a copy of that."
        )
    return versions[-1]


def _remove_events(home: Home, state: State, delivery: Delivery) -> int:
    """Rewrite the parts with the file's rows, or with later copies of them, which may now be the first."""
    lake, spark = home.lake, session(home)
    its_rows = pc.field("file_id") == delivery.file_id
    its_days = (pc.field("day") >= delivery.first_day) & (pc.field("day") <= delivery.last_day)
    affected = _parts_with(lake, "events", its_days & (its_rows | ~pc.field("first_copy")))
    others = [part for part in lake.parts("events") if part not in affected]
    before = lake.dataset("events", affected)

    ranks = {d.file_id: rank for rank, d in enumerate(state.deliveries) if d.status == "loaded"}
    queue = spark.createDataFrame(pa.table([list(ranks), list(ranks.values())], schema=_RANKS))
    remaining = (
        read_parquet(spark, affected, EVENTS).drop("first_copy").join(F.broadcast(queue), "file_id", "inner")
    )
    part = lake.new_part("events")
    write_parquet(distinct_events(remaining, read_parquet(spark, others, EVENTS)), part, EVENTS)

    shoppers = distinct_shoppers(
        before.to_batches(columns=["user_id"], filter=its_rows & pc.field("first_copy"))
    )
    state.add(lake.write_part("retracted_shoppers", pa.table({"user_id": shoppers})))
    if all(old.name in state.sessionized for old in affected):
        state.sessionized.append(part.name)
    _forget(state, affected)
    state.add(part)

    were_first, are_first = count_first_copies(before), count_first_copies(lake.dataset("events", [part]))
    for other in state.deliveries:
        if other.status == "loaded":
            other.set_kept(other.kept + are_first[other.file_id] - were_first[other.file_id])
    return were_first.total() - are_first.total()


def _parts_with(lake: Lake, table: str, where: pc.Expression) -> list[Path]:
    return [part for part in lake.parts(table) if lake.dataset(table, [part]).count_rows(filter=where)]


def _forget(state: State, parts: list[Path]) -> None:
    for part in parts:
        state.parts[part.parent.name].remove(part.name)
