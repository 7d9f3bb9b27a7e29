"""Returns, cancellations and removals from the cart, each matched with what it takes back."""

from collections import defaultdict
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.functions import arrow_udf
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import ArrayType

from nightfill.storage.schemas import DECIMALS

Row = dict[str, Any]

# At one instant, a thing happens before it is taken back. A cancelled line never stood, so it goes first.
PRECEDENCE = {"cart": 0, "purchase": 1, "remove_from_cart": 2, "return": 3}


def with_reversals_applied(rows: DataFrame) -> DataFrame:
    """Only the rows that share an item or an order with a reversal of their shopper's pass through Python."""
    rows = rows.withColumns(
        {"undone_on": F.lit(None).cast("date"), "matched_quantity": F.lit(None).cast("double")}
    )
    reversals = rows.where(F.col("event").isin("return", "cancel", "remove_from_cart"))
    named = reversals.select(
        *(F.col(name).alias(f"their_{name}") for name in ("user_id", "item_id", "order_id"))
    ).distinct()
    same = {name: F.col(name) == F.col(f"their_{name}") for name in ("user_id", "item_id", "order_id")}
    concerned = same["user_id"] & (same["item_id"] | same["order_id"]) & (F.col("event") != "view")
    lists = ArrayType(rows.schema)
    kind = to_arrow_type(lists, timezone="UTC")

    def settle_each(shoppers: pa.Array) -> pa.Array:
        return pa.array((settle(theirs.as_py()) for theirs in shoppers), kind)

    shoppers = rows.join(named, concerned, "left_semi").groupBy("user_id")
    theirs = shoppers.agg(F.collect_list(F.struct(*rows.columns)).alias("rows"))
    settling = arrow_udf(settle_each, lists)  # type: ignore[call-overload]
    settled = theirs.select(F.inline(settling("rows")))
    return rows.join(named, concerned, "left_anti").unionByName(settled)


def settle(rows: list[Row]) -> list[Row]:
    """One shopper's rows, with the quantities that are left, `undone_on` and `matched_quantity`.

    Removals from the cart are dropped, and a return of a whole order becomes one for each of its lines.
    """
    rows.sort(
        key=lambda row: (
            row["occurred_at"],
            PRECEDENCE.get(row["event"], 0),
            row["order_id"] or "",
            row["item_id"] or "",
        )
    )
    lines = _Lines(rows)
    settled = [row for row in rows if row["event"] in ("cart", "purchase")]
    settled += [lines.cancel(row) for row in rows if row["event"] == "cancel"]
    carted: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row["event"] == "cart":
            carted[row["item_id"]].append(row)
        elif row["event"] == "purchase":
            carted.pop(row["item_id"], None)
        elif row["event"] == "remove_from_cart":
            for cart in carted.pop(row["item_id"], []):
                cart["undone_on"] = row["day"]
        elif row["event"] == "return":
            settled += lines.send_back(row)
    return settled


class _Lines:
    """A shopper's purchases, oldest first."""

    def __init__(self, rows: list[Row]) -> None:
        self.of_item: dict[str, list[Row]] = defaultdict(list)
        self.of_order: dict[str, list[Row]] = {
            row["order_id"]: [] for row in rows if row["event"] == "cancel" and row["order_id"]
        }
        for row in (row for row in rows if row["event"] == "purchase"):
            self.of_item[row["item_id"]].append(row)
            if row["order_id"]:
                self.of_order.setdefault(row["order_id"], []).append(row)

    def cancel(self, row: Row) -> Row:
        same = "order_id" if row["order_id"] else "occurred_at"
        return _take(row, [line for line in self.of_item[row["item_id"]] if line[same] == row[same]], None)

    def send_back(self, row: Row) -> list[Row]:
        if row["item_id"] is None:
            standing = (line for line in self.of_order.get(row["order_id"], []) if not line["undone_on"])
            return [
                _take(row | {"item_id": line["item_id"], "quantity": line["quantity"]}, [line], None)
                for line in standing
            ]
        lines = self.of_item[row["item_id"]]
        if row["order_id"] in self.of_order:
            lines = [line for line in lines if line["order_id"] == row["order_id"]]
        else:
            lines = [line for line in lines if line["occurred_at"] <= row["occurred_at"]]
        return [_take(row, lines, _units(row))]


def _take(reversal: Row, lines: list[Row], wanted: float | None) -> Row:
    """From the newest line first: that many units, or all."""
    matched = 0.0
    for line in (line for line in reversed(lines) if not line["undone_on"]):
        if wanted is not None and matched >= wanted:
            break
        taken = _units(line) if wanted is None else min(_units(line), wanted - matched)
        matched = round(matched + taken, DECIMALS)
        if left := round(_units(line) - taken, DECIMALS):
            line["quantity"] = left
        else:
            line["undone_on"] = max(reversal["day"], line["day"])
    return reversal | {"matched_quantity": matched}


def _units(row: Row) -> float:
    return float(row["quantity"] or 1)
