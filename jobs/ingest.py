"""Load what is new in the inbox and the catalog folder into the lake."""

import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from nightfill.home import Home
from nightfill.jobs.ingest_files import STAGED_EVENTS, Report, stage
from nightfill.jobs.ingest_inbox import Arrival, survey
from nightfill.layouts.outcomes import Context
from nightfill.spark import read_parquet, session, write_parquet
from nightfill.steps import step
from nightfill.storage.deliveries import Delivery
from nightfill.storage.lake import Lake, State
from nightfill.storage.pseudonyms import fingerprint, pseudonym_key
from nightfill.storage.schemas import EVENT_KEY, EVENTS, SCHEMAS

log = logging.getLogger(__name__)


@step
def ingest(home: Home) -> list[Delivery]:
    """Return the new deliveries. A bad file is a failed delivery, and does not hold back the others."""
    context = Context(home.settings.shop.timezone, home.today(), pseudonym_key(home))
    with home.lake.commit() as state:
        state.deliveries, arrivals = survey(home, state.deliveries)
        if not arrivals:
            log.info("No new files")
            return []
        log.info("Reading %s new file(s)", f"{len(arrivals):,}")
        spark = session(home)
        reports = _read_files(spark, arrivals, context, home.lake.new_part("staging"))
        loaded = [report for report in reports if report.delivery.status == "loaded"]
        _store_events(spark, home.lake, state, [report for report in loaded if report.delivery.last_day])
        for table in ("descriptions", "rejected"):
            staged = ds.dataset(sorted({r.folder / f"{table}.parquet" for r in loaded}), SCHEMAS[table])
            keep_rows(home.lake, state, table, staged, _from_files(r.delivery for r in loaded))
        if any(report.has_emails for report in loaded):
            state.email_key = fingerprint(context.key)
        state.deliveries += [report.delivery for report in reports]
    _log_outcome(reports)
    return [report.delivery for report in reports]


def distinct_events(arrived: DataFrame, stored: DataFrame) -> DataFrame:
    """One row per file and event that `arrived`, with `first_copy` set if no earlier file has the event."""
    earlier = stored.where("first_copy").drop("first_copy").withColumn("rank", F.lit(-1))
    previous_rank = F.lag("rank").over(Window.partitionBy(*EVENT_KEY).orderBy("rank"))
    copies = arrived.unionByName(earlier).withColumn("previous_rank", previous_rank)
    first_in_file = (F.col("rank") >= 0) & ~F.col("rank").eqNullSafe(F.col("previous_rank"))
    return copies.where(first_in_file).withColumn("first_copy", F.col("previous_rank").isNull())


def count_first_copies(events: ds.Dataset) -> Counter[str]:
    counts: Counter[str] = Counter()
    for batch in events.to_batches(columns=["file_id"], filter=pc.field("first_copy")):
        counts.update({row["values"]: row["counts"] for row in pc.value_counts(batch["file_id"]).to_pylist()})
    return counts


def keep_rows(lake: Lake, state: State, table: str, rows: ds.Dataset, where: pc.Expression) -> None:
    """Add the rows that match to a table, as a new part if there are any."""
    if rows.count_rows(filter=where):
        part = lake.new_part(table)
        ds.write_dataset(rows.scanner(filter=where), part, format="parquet", min_rows_per_group=100_000)
        state.add(part)


def _from_files(deliveries: Iterable[Delivery]) -> pc.Expression:
    return pc.field("file_id").isin(pa.array([delivery.file_id for delivery in deliveries], pa.string()))


def _read_files(
    spark: SparkSession, arrivals: list[Arrival], context: Context, staging: Path
) -> list[Report]:
    """Deal the files out, largest first, to a task per core, so that many small files cost few tasks."""
    tasks = min(len(arrivals), max(2, spark.sparkContext.defaultParallelism))
    queue = sorted(enumerate(arrivals), key=lambda entry: -entry[1].size)

    shares = spark.sparkContext.parallelize([queue[task::tasks] for task in range(tasks)], tasks)
    reports = shares.flatMap(lambda share: stage(share, context, staging)).collect()
    return sorted(reports, key=lambda report: report.rank)


def _store_events(spark: SparkSession, lake: Lake, state: State, reports: list[Report]) -> None:
    if not reports:
        return
    deliveries = [report.delivery for report in reports]
    staged = read_parquet(spark, sorted({r.folder / "events.parquet" for r in reports}), STAGED_EVENTS)
    arrived = staged.where(F.expr(f"rank in ({', '.join(str(report.rank) for report in reports)})"))
    first_day = min(delivery.first_day for delivery in deliveries if delivery.first_day)
    last_day = max(delivery.last_day for delivery in deliveries if delivery.last_day)
    stored = read_parquet(spark, lake.parts("events"), EVENTS).where(
        F.col("day").between(first_day, last_day)
    )
    part = lake.new_part("events")
    write_parquet(distinct_events(arrived, stored), part, EVENTS)
    state.add(part)
    kept = count_first_copies(lake.dataset("events", [part]))
    for delivery in deliveries:
        delivery.set_kept(kept[delivery.file_id])


def _log_outcome(reports: list[Report]) -> None:
    for report in reports:
        if report.delivery.error:
            log.error("%s was not loaded. %s", report.delivery.path, report.delivery.error)
        for warning in report.warnings:
            log.warning("%s: %s", report.delivery.path, warning)
    counts = ("rows_read", "kept", "duplicate", "filtered", "rejected")
    totals = [f"{sum(getattr(report.delivery, name) for report in reports):,}" for name in counts]
    log.info("Read %s rows: %s kept, %s duplicate, %s filtered, %s rejected", *totals)
