"""How many of each day's purchases were in the lists published before it."""

from datetime import date
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from nightfill.home import Home
from nightfill.jobs.monitoring.vitals import Vitals
from nightfill.jobs.products import Products
from nightfill.storage.record import Record
from nightfill.storage.schemas import IS_FOR_YOU, IS_OBSERVED
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.snapshot import Snapshot


class DayHits(BaseModel):
    day: date
    purchases: int  # distinct pairs of shopper and product
    hits: int
    listed_purchases: int  # by shoppers who had a list
    list_day: date
    model_version: str | None


class Hits(Record):
    NAME: ClassVar[str] = "list_hits.json"

    days: list[DayHits] = []


def track_hits(home: Home, lake: Snapshot) -> None:
    """Score the lake's lists on the days sessionized since. Hold the lock, and call before replacing them."""
    listed, published = lake.commit.listed, Vitals.load(home.store)
    if not listed or (listed.day, listed.bundle) != (published.day, published.model_version):
        return
    if lake.night.day > listed.day:
        since = (pc.field("day") > listed.day) & (pc.field("event") == "purchase") & IS_OBSERVED
        purchases = ShopperTable(lake, "histories").read(None, ["day", "user_id", "item_id"], since)
        of_buyers = pc.field("user_id").isin(pc.unique(purchases["user_id"]))
        lists = lake.dataset("recommendations").to_table(
            ["user_id", "item_id", "rank"], of_buyers & IS_FOR_YOU
        )
        earlier = [row for row in Hits.load(home.store).days if row.day <= listed.day]
        products = Products(lake.dataset("items").to_table())
        counted = count_hits(products.of(purchases), products.of(lists)).to_pylist()
        later = [DayHits(list_day=listed.day, model_version=listed.bundle, **row) for row in counted]
        Hits(days=earlier + later).save(home.store)


def count_hits(purchases: pa.Table, lists: pa.Table) -> pa.Table:
    """From purchases (day, user_id, item_id) and lists (user_id, item_id, rank)."""
    distinct = purchases.group_by(["day", "user_id", "item_id"]).aggregate([])
    ranked = distinct.join(lists, ["user_id", "item_id"], join_type="left outer")
    had_list = pc.is_in(ranked["user_id"], pc.unique(lists["user_id"]))
    days = ranked.append_column("had_list", had_list).group_by("day")
    counts = days.aggregate([([], "count_all"), ("rank", "count"), ("had_list", "sum")])
    names = {"count_all": "purchases", "rank_count": "hits", "had_list_sum": "listed_purchases"}
    return counts.rename_columns(names).sort_by("day")
