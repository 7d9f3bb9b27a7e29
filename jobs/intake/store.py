"""Putting files' rows into the lake and taking them out: what ingest, backfill and retract share."""

from dataclasses import dataclass
from datetime import date
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from nightfill.home import Home
from nightfill.jobs.intake.files import STAGED_EVENTS, Report
from nightfill.spark import read_parquet, session, write_parquet
from nightfill.storage.deliveries import Delivery
from nightfill.storage.lake import Lake, State
from nightfill.storage.scans import count_first_copies, distinct_shoppers, from_files
from nightfill.storage.schemas import EVENT_KEY, EVENTS, SCHEMAS

CHANGES = pa.schema({"user_id": pa.string(), "added": pa.int64(), "removed": pa.int64()})
_RANKS = pa.schema({"file_id": pa.string(), "rank": pa.int32()})


@dataclass(frozen=True)
class Change:
    """How the distinct events differ. An event that moves to another day is removed and added."""

    added: int = 0
    removed: int = 0
    shoppers: int = 0


def add_files(home: Home, state: State, arrived: list[Report]) -> None:
    """The reports' deliveries must be those in `state`, and their ranks their places there."""
    _replace_details(home.lake, state, [], arrived)
    if days := _days([report.delivery for report in arrived]):
        state.add(_write_events(home, state, [], [], arrived, days))


def replace_files(home: Home, state: State, leaving: list[Delivery], arrived: list[Report]) -> Change:
    """Take out the rows that are stored for `leaving`, add as `add_files` does, and note who is affected."""
    lake = home.lake
    _replace_details(lake, state, leaving, arrived)
    days = _days([*leaving, *(report.delivery for report in arrived)])
    if not days:
        return Change()
    # Another file's copy of an event that leaves may now be the first.
    copies = ~pc.field("first_copy") & (pc.field("day") >= days[0]) & (pc.field("day") <= days[1])
    before = lake.parts_with("events", from_files(leaving) | copies) if leaving else []
    after = _write_events(home, state, before, leaving, arrived, days)
    changes = _changes(session(home), lake, before, after, days)
    # `after` counts as sessionized, so the shoppers of parts that were not yet are listed as changed too.
    pending = [part for part in before if part.name not in state.sessionized]
    due = lake.dataset("events", pending).to_batches(columns=["user_id"], filter=pc.field("first_copy"))
    if shoppers := distinct_shoppers(chain(changes.to_batches(), due)):
        state.add(lake.write_part("changed_shoppers", pa.table({"user_id": shoppers})))
    state.sessionized += [part.name for part in pending]
    state.swap(before, after)
    added, removed = (pc.sum(changes[name], min_count=0).as_py() for name in ("added", "removed"))
    return Change(added, removed, len(changes))


def distinct_events(arrived: DataFrame, stored: DataFrame) -> DataFrame:
    """One row per file and event that `arrived`, with `first_copy` set if no earlier file has the event."""
    earlier = stored.where("first_copy").drop("first_copy").withColumn("rank", F.lit(-1))
    previous_rank = F.lag("rank").over(Window.partitionBy(*EVENT_KEY).orderBy("rank"))
    copies = arrived.unionByName(earlier).withColumn("previous_rank", previous_rank)
    first_in_file = (F.col("rank") >= 0) & ~F.col("rank").eqNullSafe(F.col("previous_rank"))
    return copies.where(first_in_file).withColumn("first_copy", F.col("previous_rank").isNull())


def changes_by_shopper(before: DataFrame, after: DataFrame) -> DataFrame:
    signed = before.withColumn("sign", F.lit(-1)).unionByName(after.withColumn("sign", F.lit(1)))
    net = signed.where("first_copy").groupBy(*EVENT_KEY, "day").agg(F.sum("sign").alias("sign"))
    added, removed = F.count_if(F.col("sign") > 0), F.count_if(F.col("sign") < 0)
    return net.where("sign != 0").groupBy("user_id").agg(added.alias("added"), removed.alias("removed"))


def _days(deliveries: list[Delivery]) -> tuple[date, date] | None:
    days = [day for delivery in deliveries for day in (delivery.first_day, delivery.last_day) if day]
    return (min(days), max(days)) if days else None


def _replace_details(lake: Lake, state: State, leaving: list[Delivery], arrived: list[Report]) -> None:
    theirs = from_files(report.delivery for report in arrived)
    for table in ("descriptions", "rejected"):
        if leaving and (parts := lake.parts_with(table, from_files(leaving))):
            lake.merge(state, parts, ~from_files(leaving))
        staged = ds.dataset(sorted({r.folder / f"{table}.parquet" for r in arrived}), SCHEMAS[table])
        if staged.count_rows(filter=theirs):
            state.add(lake.write_batches(table, staged.to_batches(filter=theirs)))


def _write_events(
    home: Home,
    state: State,
    before: list[Path],
    leaving: list[Delivery],
    arrived: list[Report],
    days: tuple[date, date],
) -> Path:
    """A part with the events that arrived and those that stay of the parts `before`. Recounts the files."""
    lake, spark, in_days = home.lake, session(home), F.col("day").between(*days)
    others = read_parquet(spark, [part for part in lake.parts("events") if part not in before], EVENTS)
    staged = read_parquet(spark, sorted({r.folder / "events.parquet" for r in arrived}), STAGED_EVENTS)
    rows = staged.where(F.expr(f"rank in ({', '.join(str(r.rank) for r in arrived) or 'null'})"))
    gone, part = {delivery.file_id for delivery in leaving}, lake.new_part("events")
    if before:
        ranks = {d.file_id: rank for rank, d in enumerate(state.deliveries) if d.file_id not in gone}
        queue = spark.createDataFrame(pa.table([list(ranks), list(ranks.values())], schema=_RANKS))
        staying = read_parquet(spark, before, EVENTS).join(F.broadcast(queue), "file_id", "inner")
        write_parquet(staying.where(~in_days), part, EVENTS)
        rows = rows.unionByName(staying.where(in_days).drop("first_copy"))
    write_parquet(distinct_events(rows, others.where(in_days)), part, EVENTS)

    were_first, are_first = (count_first_copies(lake.dataset("events", parts)) for parts in (before, [part]))
    read = {report.delivery.file_id for report in arrived}
    for file in state.deliveries:
        if file.status == "loaded" and not file.is_catalog:
            elsewhere = 0 if file.file_id in read else file.kept - were_first[file.file_id]
            file.set_kept(elsewhere + are_first[file.file_id])
    return part


def _changes(
    spark: SparkSession, lake: Lake, before: list[Path], after: Path, days: tuple[date, date]
) -> pa.Table:
    sides = (
        read_parquet(spark, parts, EVENTS).where(F.col("day").between(*days)) for parts in (before, [after])
    )
    folder = lake.new_part("staging")
    write_parquet(changes_by_shopper(*sides), folder, CHANGES)
    return ds.dataset(sorted(folder.glob("*.parquet")), CHANGES).to_table()
