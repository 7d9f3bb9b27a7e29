"""How many of each day's purchases were in the lists published before it."""

from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from nightfill.home import Home
from nightfill.jobs.monitoring.vitals import Vitals
from nightfill.storage.record import Record
from nightfill.storage.shopper_table import ShopperTable

FILE = "list_hits.json"


class DayHits(BaseModel):
    day: date
    purchases: int  # distinct pairs of shopper and item
    hits: int
    listed_purchases: int  # by shoppers who had a list
    list_day: date
    model_version: str | None


class Hits(Record):
    days: list[DayHits] = []


def list_hits(home: Home) -> list[DayHits]:
    return Hits.load(home.root / FILE).days


def track_hits(home: Home) -> None:
    """Score the lake's lists on the days sessionized since. Hold the lock, and call before replacing them."""
    state, published = home.lake.state(), Vitals.of(home)
    were_published = (state.listed_day, state.listed_version) == (published.day, published.model_version)
    if not (were_published and state.day and state.listed_day and state.day > state.listed_day):
        return
    since = (pc.field("day") > state.listed_day) & (pc.field("event") == "purchase")
    purchases = ShopperTable(home.lake, "histories").read(None, ["day", "user_id", "item_id"], since)
    of_buyers = pc.field("user_id").isin(pc.unique(purchases["user_id"]))
    lists = home.lake.dataset("recommendations").to_table(["user_id", "item_id", "rank"], of_buyers)
    earlier = [row for row in list_hits(home) if row.day <= state.listed_day]
    counted = [
        DayHits(list_day=state.listed_day, model_version=state.listed_version, **row)
        for row in count_hits(purchases, lists).to_pylist()
    ]
    Hits(days=earlier + counted).save(home.root / FILE)


def count_hits(purchases: pa.Table, lists: pa.Table) -> pa.Table:
    """From purchases (day, user_id, item_id) and lists (user_id, item_id, rank)."""
    distinct = purchases.group_by(["day", "user_id", "item_id"]).aggregate([])
    ranked = distinct.join(lists, ["user_id", "item_id"], join_type="left outer")
    had_list = pc.is_in(ranked["user_id"], pc.unique(lists["user_id"]))
    days = ranked.append_column("had_list", had_list).group_by("day")
    counts = days.aggregate([([], "count_all"), ("rank", "count"), ("had_list", "sum")])
    names = {"count_all": "purchases", "rank_count": "hits", "had_list_sum": "listed_purchases"}
    return counts.rename_columns(names).sort_by("day")
