"""What the groups have ordered and paid. It is counted anew each night, so late rows and returns count."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.models.data.arrays import Floats, Ints
from nightfill.models.data.interactions import to_day
from nightfill.models.evaluation.experiment import EARLIER_DAYS, Regression, earlier_totals, effect, totals
from nightfill.storage.schemas import EXPERIMENT, IS_OBSERVED
from nightfill.storage.shopper_table import ShopperTable, shards, shoppers_with
from nightfill.storage.snapshot import Snapshot
from nightfill.storage.transaction import Transaction

type Metric = tuple[str, str | None]  # with its currency

ORDERS: Metric = ("orders", None)
LINE_COLUMNS = ["user_id", "day", "order_id", "quantity", "price", "currency"]
EVENTS_AT_ONCE = 2_000_000


@dataclass
class Sums:
    halves: Floats
    earlier: Floats


def measure(home: Home, lake: Transaction) -> None:
    """Call after `record_offers`."""
    name, assignments = home.settings.experiment.name, lake.dataset("assignments").to_table()
    nights = lake.dataset("offers").to_table(["day"], pc.field("experiment") == name)[0]
    lake.drop("experiment")
    if not (len(assignments) and len(nights)):
        return
    # The last lists with a holdout were served on the day after their night.
    through = min(lake.night.day, pc.max(nights).as_py() + timedelta(days=1))
    is_left_out = pc.field("assigned_to") == "left_out"
    compared = assignments.filter(~is_left_out & (pc.field("assigned_on") < through))
    facts = {
        "experiment": name,
        "since": pc.min(assignments["assigned_on"]).as_py() + timedelta(days=1),
        "through": through,
        "shoppers": len(compared),
        "control_shoppers": len(compared.filter(pc.field("assigned_to") == "control")),
        "left_out": len(assignments.filter(is_left_out)),
    }
    has_both = 0 < facts["control_shoppers"] < len(compared)
    rows = _results(lake, compared, through) if has_both else [{"metric": "orders"}]
    rows = [row | facts | {"position": position} for position, row in enumerate(rows, 1)]
    lake.append("experiment", pa.Table.from_pylist(rows, EXPERIMENT))


def _results(lake: Snapshot, compared: pa.Table, through: date) -> list[dict[str, Any]]:
    days = to_day(through) - compared["assigned_on"].cast(pa.int32()).to_numpy()
    groups = pc.equal(compared["assigned_to"], "treated").to_numpy(), compared["propensity"].to_numpy()
    sums, rows = _sums(lake, compared["user_id"], days, through), []
    # The currency with the most buyers leads.
    for metric in sorted(sums, key=lambda m: (m != ORDERS, -sums[m].halves.any(axis=0).sum(), m[1] or "")):
        if metric == ORDERS or sums[metric].halves.any():
            earlier = np.vstack([sums[each].earlier for each in dict.fromkeys((ORDERS, metric))])
            found = effect(sums[metric].halves, Regression(earlier, days), *groups)
            difference = found.treated - found.control
            rows.append(
                {"metric": metric[0], "currency": metric[1], "difference": difference, **asdict(found)}
            )
    return rows


def _sums(lake: Snapshot, user_ids: pa.ChunkedArray, days: Ints, through: date) -> dict[Metric, Sums]:
    count, histories = len(days), ShopperTable(lake, "histories")
    sums: dict[Metric, Sums] = defaultdict(
        lambda: Sums(np.zeros((2, count)), np.zeros((len(EARLIER_DAYS), count)))
    )
    first = through - timedelta(days=int(days.max()) + EARLIER_DAYS[-1])
    wanted = IS_OBSERVED & (pc.field("event") == "purchase") & (pc.field("day") > first)
    numbered = pa.table({"user_id": user_ids, "number": pa.arange(0, count)})
    index = histories.index().join(numbered, "user_id", join_type="inner")
    for shard in shards(index, shoppers_with(lake, EVENTS_AT_ONCE)):
        numbers = shard["number"].to_numpy()
        for metric, rows in _amounts(histories.read(shard, LINE_COLUMNS, wanted)).items():
            shopper = pc.index_in(rows["user_id"], shard["user_id"].combine_chunks()).to_numpy()
            age = rows["day"].cast(pa.int32()).to_numpy() - to_day(through) + days[numbers[shopper]]
            amount = rows["amount"].to_numpy()
            sums[metric].halves[:, numbers] = totals(shopper, age, amount, days[numbers])
            sums[metric].earlier[:, numbers] = earlier_totals(shopper, age, amount, len(shard))
    return sums


def _amounts(lines: pa.Table) -> dict[Metric, pa.Table]:
    """Rows of `user_id`, `day` and `amount`. Where the log names no order, a day's purchases are one."""
    order = pc.coalesce(lines["order_id"], lines["day"].cast(pa.string()))
    orders = lines.append_column("order", order).group_by(["user_id", "order"]).aggregate([("day", "min")])
    orders = orders.rename_columns({"day_min": "day"}).append_column("amount", [np.ones(len(orders))])
    paid = lines.append_column("amount", line_amounts(lines)).filter(pc.field("amount").is_valid())
    found = {ORDERS: orders}
    for currency in pc.unique(paid["currency"]).to_pylist():
        found["net_revenue", currency] = paid.filter(
            pc.field("currency").isin(pa.array([currency], "string"))
        )
    return found


def line_amounts(lines: pa.Table) -> pa.ChunkedArray:
    """Null where a line has no price. A line with no quantity is one unit."""
    return pc.multiply(lines["quantity"].fill_null(1), lines["price"])
