"""False alarms and power of the holdout's intervals, when they are read every day.

Each run draws the groups anew. With no effect, the orders are left as they are. For a planted lift, the
control group loses orders at random. The shop is simulated, with made-up prices, or else it is Online Retail.
"""

import argparse
import time
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.measure import print_table
from nightfill.models.data.arrays import Bools, Floats, Ints
from nightfill.models.evaluation.experiment import (
    LIFT,
    Effect,
    Regression,
    draw_control,
    earlier_totals,
    effect,
    totals,
)
from nightfill.simulation import Shop

EARLIER_DAYS, FORECAST_ON = 120, 14
METRICS = ("orders", "net_revenue")
Readings = dict[str, list[dict[int, Effect]]]  # by metric, run and day


class Orders(NamedTuple):
    user_ids: list[str]
    joined: Ints  # [shoppers]: the night of their assignment, in order. The experiment begins in night 0
    shopper: Ints
    day: Ints
    amount: Floats


def orders_of(events: pa.Table, days: int) -> Orders:
    """From rows with `user_id`, `timestamp` and an `amount`, which is null unless they are purchases."""
    day = events["timestamp"].cast(pa.date32()).cast(pa.int32()).to_numpy()
    visits = events.append_column("day", [day - day.max() + days]).group_by(["user_id", "day"])
    visits = visits.aggregate([("amount", "sum")]).sort_by([("day", "ascending"), ("user_id", "ascending")])
    user_ids = pc.unique(visits["user_id"])
    shopper, day = pc.index_in(visits["user_id"], user_ids).to_numpy(), visits["day"].to_numpy()
    joined, amount = day[np.unique(shopper, return_index=True)[1]].clip(0), visits["amount_sum"].to_numpy()
    bought = ~np.isnan(amount)
    return Orders(user_ids.to_pylist(), joined, shopper[bought], day[bought], amount[bought])


def simulated(shoppers: int, days: int) -> Orders:
    shop = Shop(shoppers, days=EARLIER_DAYS + days)
    events = pa.concat_tables(shop.logs())
    prices = pa.array(np.random.default_rng(0).lognormal(2.5, 0.7, shop.items))
    price = prices.take(pc.index_in(events["item_id"], shop.catalog["item_id"]))
    paid = pc.if_else(pc.equal(events["event"], "purchase"), price, None)
    return orders_of(events.append_column("amount", paid), days)


def retail(folder: Path, days: int) -> Orders:
    texts = csv.ConvertOptions(column_types=dict.fromkeys(("InvoiceNo", "StockCode", "CustomerID"), "string"))
    lines = csv.read_csv(folder / "online_retail.csv.gz", convert_options=texts)
    lines = lines.filter(pc.utf8_is_digit(pc.field("CustomerID")))
    keys = ["CustomerID", "StockCode", "Quantity"]
    credited = lines.select(keys[:2]).append_column("Quantity", pc.negate(lines["Quantity"]))
    lines = lines.filter(pc.field("Quantity") > 0).join(credited, keys, join_type="left anti")
    amount = pc.multiply(lines["Quantity"], lines["UnitPrice"])
    events = {"user_id": lines["CustomerID"], "timestamp": lines["InvoiceDate"], "amount": amount}
    return orders_of(pa.table(events), days)


def readings(orders: Orders, controls: list[Bools], share: float, lift: float, days: int) -> Readings:
    """Once a run has raised the alarm, it is read only on the days that the summary needs."""
    age = orders.day - orders.joined[orders.shopper]
    amounts = dict(zip(METRICS, (np.ones(len(age)), orders.amount), strict=True))
    earlier = {m: earlier_totals(orders.shopper, age, amounts[m], len(orders.joined)) for m in METRICS}
    draws = (np.random.default_rng(run).random(len(age)) for run in range(len(controls)))
    losses = [
        np.flatnonzero((draw < lift / (1 + lift)) & control[orders.shopper])
        for draw, control in zip(draws, controls, strict=True)
    ]
    found: Readings = {metric: [{} for _ in controls] for metric in METRICS}
    for day, metric in product(range(1, days + 1), METRICS):
        span = day - orders.joined
        known = np.count_nonzero(span > 0)
        before = np.vstack([earlier[name] for name in dict.fromkeys(("orders", metric))])
        regression, propensity = Regression(before[:, :known], span[:known]), np.full(known, 1 - share)
        whole = totals(orders.shopper, age, amounts[metric], span)
        for control, lost, run in zip(controls, losses, found[metric], strict=True):
            if day in (FORECAST_ON, days) or not alarm_day(run, lift):
                sums = (
                    whole - totals(orders.shopper[lost], age[lost], amounts[metric][lost], span)
                    if lift
                    else whole
                )
                run[day] = effect(sums[:, :known], regression, ~control[:known], propensity)
    return found


def alarm_day(run: dict[int, Effect], lift: float) -> int | None:
    """A planted lift is found only if the interval lies above zero."""
    bounded = ((day, e) for day, e in run.items() if e.low is not None)
    return next((day for day, e in bounded if e.low > 0 or (e.high < 0 and not lift)), None)


def summary(runs: list[dict[int, Effect]], lift: float) -> list[str]:
    alarms, likely = sorted(filter(None, (alarm_day(run, lift) for run in runs))), int(0.8 * len(runs))
    last = [run[max(run)] for run in runs]
    waits = [wait for run in runs if (wait := run[FORECAST_ON].days_left) is not None]
    return [
        f"{len(alarms)} of {len(runs)}",
        f"{np.mean([e.treated / e.control - 1 for e in last]):+.1%}",
        f"{np.median([(e.high - e.low) / 2 / e.control for e in last]):.1%}",
        str(alarms[likely - 1]) if len(alarms) >= likely else "",
        f"{FORECAST_ON + np.median(waits):.0f}" if waits else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--retail", type=Path, metavar="FOLDER", help="the folder with Online Retail")
    parser.add_argument("--shoppers", type=int, default=100_000)
    parser.add_argument("--share", type=float, default=0.1)
    parser.add_argument("--days", type=int, default=56)
    parser.add_argument("--runs", type=int, default=200)
    options = parser.parse_args()
    days = options.days
    orders = retail(options.retail, days) if options.retail else simulated(options.shoppers, days)
    print(f"{len(orders.user_ids):,} shoppers place {np.sum(orders.day > 0):,} orders in {days} days.")
    controls = [draw_control(orders.user_ids, f"run {run}", options.share) for run in range(options.runs)]
    rows = [
        [f"{lift:.0%}", metric, *summary(runs, lift)]
        for lift in (0, LIFT)
        for metric, runs in readings(orders, controls, options.share, lift, days).items()
    ]
    header = ["Lift", "Metric", "Alarms", "Mean estimate", "Interval, each way", "80% by day", "Forecast day"]
    print_table(header, rows)
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
