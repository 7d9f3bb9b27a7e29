"""Scoring last night's lists, and the simple rules beside them, on what was bought since."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.jobs.holdout.result import line_amounts
from nightfill.jobs.monitoring.hits import Comparison, DayHits, Hits, Purchases
from nightfill.jobs.monitoring.vitals import Vitals
from nightfill.jobs.products import Products
from nightfill.models.data.interactions import Interactions, to_day
from nightfill.models.ranking.baselines import BASELINES
from nightfill.storage.schemas import IS_FOR_YOU, IS_OBSERVED, ITEM, USER
from nightfill.storage.shopper_table import ShopperTable, shards, shoppers_with
from nightfill.storage.snapshot import Snapshot

PAIR, IS_PURCHASE = ["user_id", "item_id"], IS_OBSERVED & (pc.field("event") == "purchase")
COMPARED_FOR = timedelta(weeks=4)
EVENTS_AT_ONCE = 1_000_000


def track_hits(home: Home, lake: Snapshot, panel: Interactions) -> None:
    """Hold the lock, and call before the lake's lists, trending items and assignments are replaced."""
    listed, published = lake.commit.listed, Vitals.load(home.store)
    if not listed or (listed.day, listed.bundle) != (published.day, published.model_version):
        return
    if lake.night.day <= listed.day:
        return
    products, columns = (
        Products(lake.dataset("items").to_table()),
        ["day", *PAIR, "quantity", "price", "currency"],
    )
    since = IS_PURCHASE & (pc.field("day") > listed.day)
    lines = products.of(ShopperTable(lake, "histories").read(None, columns, since))
    of_buyers = USER.isin(pc.unique(lines["user_id"]))
    lists = products.of(lake.dataset("recommendations").to_table(["list", *PAIR, "rank"], of_buyers))
    counted = count_hits(lines, lists.filter(IS_FOR_YOU).drop_columns("list")).to_pylist()

    hits = Hits.load(home.store)
    hits.days = [row for row in hits.days if row.day <= listed.day]
    hits.days += [DayHits(list_day=listed.day, model_version=listed.bundle, **row) for row in counted]
    oldest = lake.night.day - COMPARED_FOR
    hits.comparisons = [row for row in hits.comparisons if oldest < row.day <= listed.day]

    held_out = lake.dataset("assignments").to_table(["user_id"], pc.field("held_out"))[0].combine_chunks()
    lists = lists.filter(~USER.isin(held_out))
    fees = products.as_items().filter(~pc.field("suggestible"))["item_id"].combine_chunks()
    lines = lines.filter(
        USER.isin(pc.unique(lists["user_id"])) & ~ITEM.isin(fees) & (pc.field("day") > oldest)
    )
    if len(lines) and len(for_you := lists.filter(IS_FOR_YOU)):
        rules, owned = _rules_lists(home, lake, panel, products, for_you, listed.day)
        hits.comparisons += compare(lines, lists, rules, owned)
    hits.save(home.store)


def count_hits(purchases: pa.Table, lists: pa.Table) -> pa.Table:
    """From purchases (day, user_id, item_id) and lists (user_id, item_id, rank)."""
    distinct = purchases.group_by(["day", "user_id", "item_id"]).aggregate([])
    ranked = distinct.join(lists, ["user_id", "item_id"], join_type="left outer")
    had_list = pc.is_in(ranked["user_id"], pc.unique(lists["user_id"]))
    days = ranked.append_column("had_list", had_list).group_by("day")
    counts = days.aggregate([([], "count_all"), ("rank", "count"), ("had_list", "sum")])
    names = {"count_all": "purchases", "rank_count": "hits", "had_list_sum": "listed_purchases"}
    return counts.rename_columns(names).sort_by("day")


def _rules_lists(
    home: Home, lake: Snapshot, panel: Interactions, products: Products, for_you: pa.Table, night: date
) -> tuple[pa.Table, pa.Table]:
    """What each rule would have offered those shoppers in that night, and what they had bought by then."""
    trending = products.of(lake.dataset("trending").to_table(["item_id", "rank", "score"]))
    trending = trending.filter(ITEM.isin(panel.catalog.ids)).sort_by("rank")
    order = pc.index_in(trending["item_id"], panel.catalog.ids).to_numpy()
    repeats, k = home.settings.recommend.repeats == "auto", pc.max(for_you["rank"]).as_py()
    rules = {
        name: kind(panel, repeats).with_trend(order, trending["score"].to_numpy())
        for name, kind in BASELINES.items()
    }
    histories, offered, owned = ShopperTable(lake, "histories"), [], []
    index = histories.index().filter(USER.isin(pc.unique(for_you["user_id"])))
    for shard in shards(index, shoppers_with(lake, EVENTS_AT_ONCE)):
        history = products.of(histories.read(shard))
        owned.append(history.filter(IS_PURCHASE & (pc.field("day") <= night)).group_by(PAIR).aggregate([]))
        theirs = panel.others(history).through(to_day(night))
        for name, rule in rules.items():
            items = rule.recommend(theirs, np.arange(len(theirs.user_ids)), k).items
            user, rank = np.nonzero(items >= 0)
            pairs = theirs.user_ids.take(user), panel.catalog.ids.take(items[user, rank])
            offered.append(pa.table([pa.repeat(name, len(user)), *pairs], ["list", *PAIR]))
    return pa.concat_tables(offered), pa.concat_tables(owned)


def compare(lines: pa.Table, lists: pa.Table, rules: pa.Table, owned: pa.Table) -> list[Comparison]:
    """`lines` are order lines, and the others are pairs of shopper and product. Two of them have a `list`."""
    lines = lines.append_column("amount", line_amounts(lines))
    lines = lines.append_column("paid_in", lines["currency"].fill_null(""))
    owned = owned.append_column("repeat", pa.repeat(True, len(owned)))
    lines = lines.join(owned, PAIR, join_type="left outer")
    days = sorted(pc.unique(lines["day"]).to_pylist())
    return [_compare_day(day, lines.filter(pc.field("day") == day), lists, rules) for day in days]


def _compare_day(day: date, lines: pa.Table, lists: pa.Table, rules: pa.Table) -> Comparison:
    def held(offers: pa.Table) -> dict[str, pa.Table]:
        return {
            name: lines.join(
                offers.filter(pc.field("list") == name).select(PAIR), PAIR, join_type="left semi"
            )
            for name in sorted(pc.unique(offers["list"]).to_pylist())
        }

    def by_visit(hits: pa.Table) -> np.ndarray:
        shoppers = hits.group_by(PAIR).aggregate([])["user_id"]
        return np.bincount(pc.index_in(shoppers, visitors).to_numpy(), minlength=len(visitors))

    visitors, in_lists, in_rules = pc.unique(lines["user_id"]), held(lists), held(rules)
    ours = by_visit(in_lists["for_you"])
    paying = (
        lines.filter(pc.field("amount") > 0).group_by("paid_in").aggregate([("user_id", "count_distinct")])
    )
    return Comparison(
        day=day,
        visits=len(visitors),
        bought=_purchases(lines),
        lists={name: _purchases(hits) for name, hits in in_lists.items()},
        rules={name: _purchases(hits) for name, hits in in_rules.items()},
        squared_leads={name: int(np.sum((ours - by_visit(hits)) ** 2)) for name, hits in in_rules.items()},
        currency_visits=dict(zip(*paying.to_pydict().values(), strict=True)),
    )


def _purchases(lines: pa.Table) -> Purchases:
    is_repeat = lines.group_by([*PAIR, "repeat"]).aggregate([])["repeat"]
    revenue = lines.filter(pc.field("amount") > 0).group_by("paid_in").aggregate([("amount", "sum")])
    return Purchases(
        repeats=len(is_repeat) - is_repeat.null_count,
        new=is_repeat.null_count,
        revenue=dict(zip(*revenue.to_pydict().values(), strict=True)),
    )
