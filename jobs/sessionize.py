"""Put each shopper's events in order and cut them into days."""

import logging
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from nightfill.home import Home
from nightfill.jobs.intake.inbox import refuse_changed_settings
from nightfill.spark import read_parquet, session, write_parquet
from nightfill.steps import step
from nightfill.storage.compaction import merge_small_parts
from nightfill.storage.lake import Lake, State
from nightfill.storage.scans import distinct_shoppers
from nightfill.storage.schemas import EVENT_KEY, EVENTS, HISTORIES, SHOPPERS
from nightfill.storage.shopper_table import ShopperTable

log = logging.getLogger(__name__)


@step
def sessionize(home: Home, day: date | None = None) -> None:
    """Bring the histories up to the end of `day`, or of the newest day already run if that is later."""
    day = home.day_to_run(day)
    refuse_changed_settings(home)
    with home.lake.commit() as state:
        day = max(day, state.day or day)
        shoppers = _changed_shoppers(home.lake, state, day)
        if len(shoppers):
            _rewrite(home, state, shoppers, day)
        state.day, state.sessionized = day, list(state.parts.get("events", []))
        state.parts.pop("changed_shoppers", None)
        if state.waiting:
            state.waiting, state.listed_from = [], None
        merge_small_parts(home.lake, state)
    log.info("Sessionized %s shoppers through %s", f"{len(shoppers):,}", day)


def histories(events: DataFrame) -> DataFrame:
    """Number each shopper's distinct events. A session's first carries its size and the previous day."""
    # Ordering ties by id would leak the ids' order into what the models learn and are scored on.
    in_order = Window.partitionBy("user_id").orderBy(
        "day", "occurred_at", F.xxhash64(*EVENT_KEY), "item_id", "event"
    )
    numbered = events.select(
        *("user_id", "item_id", "event", "occurred_at", "day"),
        F.row_number().over(in_order).alias("position"),
        F.lag("day").over(in_order).alias("previous_day"),
    )
    opens_session = ~F.col("day").eqNullSafe(F.col("previous_day"))
    size = F.count("*").over(Window.partitionBy("user_id", "day")).cast("int")
    return numbered.select(
        *("user_id", "position", "item_id", "event", "occurred_at", "day"),
        F.when(opens_session, size).alias("session_events"),
        F.when(opens_session, F.col("previous_day")).alias("previous_day"),
    )


def _changed_shoppers(lake: Lake, state: State, day: date) -> pa.Array:
    """Those with new events through the day, with events that waited for it, or with events redone."""
    due = pc.field("first_copy") & (pc.field("day") <= day)
    parts = lake.parts("events")
    scans = [
        (lake.dataset("events", [part for part in parts if part.name not in state.sessionized]), due),
        (lake.dataset("changed_shoppers"), None),
    ]
    if state.day and day > state.day:
        taken_in = lake.dataset("events", [part for part in parts if part.name in state.sessionized])
        scans.append((taken_in, due & (pc.field("day") > state.day)))
    return distinct_shoppers(
        batch for rows, where in scans for batch in rows.to_batches(columns=["user_id"], filter=where)
    )


def _rewrite(home: Home, state: State, shoppers: pa.Array, day: date) -> None:
    lake, spark = home.lake, session(home)
    events = read_parquet(spark, lake.parts("events"), EVENTS).where(
        F.col("first_copy") & (F.col("day") <= day)
    )
    if state.parts.get("histories"):
        listed = lake.new_part("staging") / "shoppers.parquet"
        pq.write_table(pa.table([shoppers], SHOPPERS), listed)
        events = events.join(read_parquet(spark, [listed], SHOPPERS), "user_id", "left_semi")
    part = lake.new_part("histories")
    write_parquet(histories(events), part, HISTORIES)
    written = lake.dataset("histories", [part]).to_table(
        columns=["user_id"], filter=pc.field("position") == 1
    )
    written = written.append_column("basis", pa.nulls(len(written), pa.string()))
    ShopperTable(lake, "histories").replace(state, part, written, stale=shoppers)
