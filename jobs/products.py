"""Histories keep the variant, and the models learn products. This is the way there and back."""

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.storage.schemas import IS_OBSERVED, IS_REVERSAL

FLAGS = ("available", "suggestible", "in_catalog")


class Products:
    def __init__(self, items: pa.Table) -> None:
        self.items = items
        self._choices: dict[bool, tuple[pa.Table, pa.Table]] = {}
        self.has_variants = bool(pc.any(pc.not_equal(items["item_id"], items["product_id"])).as_py())

    def as_items(self) -> pa.Table:
        """One row for each product, whose id stands as `item_id`. It is on sale if a variant is."""
        if not self.has_variants:
            return self.items
        may_be_listed = pc.and_(self.items["available"], self.items["suggestible"])
        variants = self.items.drop_columns("available").append_column("available", may_be_listed)
        choices = [("title", "first"), ("category", "first"), *((flag, "any") for flag in FLAGS)]
        products = variants.group_by("product_id", use_threads=False).aggregate(choices)
        return products.rename_columns(["item_id", *(name for name, _ in choices)])

    def regroups(self, earlier: pa.Table) -> bool:
        """Whether any of those items has passed to another product."""
        now = self.items["product_id"].take(pc.index_in(earlier["item_id"], self.items["item_id"]))
        return bool(pc.any(pc.not_equal(now, earlier["product_id"])).as_py())

    def of(self, rows: pa.Table) -> pa.Table:
        """The rows with each `item_id` replaced by its product's."""
        if not self.has_variants:
            return rows
        products = self.items["product_id"].take(pc.index_in(rows["item_id"], self.items["item_id"]))
        return rows.set_column(rows.column_names.index("item_id"), "item_id", products)

    def variants(self, users: pa.Array, products: pa.Array, history: pa.Table, on_sale: bool) -> pa.Array:
        """For each pair, the variant that the shopper last bought or looked at, else the best seller.

        With `on_sale`, it is one in stock that they have not sent back, and null if there is no such one.
        """
        if not self.has_variants:
            return products
        variants, best_sellers = self._variants(on_sale)
        asked = pa.table({"pair": pa.arange(0, len(users)), "user_id": users, "product_id": products})
        met = self.of(history.select(["user_id", "item_id"])).rename_columns({"item_id": "product_id"})
        met = asked.join(met, ["user_id", "product_id"], join_type="left semi")  # only they have a choice
        choices = met.join(variants, "product_id", join_type="inner")
        owned = {
            "bought": IS_OBSERVED & (pc.field("event") == "purchase"),
            "returned": IS_REVERSAL,
            "seen": IS_OBSERVED,
        }
        for name, rows in owned.items():
            latest = history.filter(rows).group_by(["user_id", "item_id"]).aggregate([("position", "max")])
            choices = choices.join(
                latest.rename_columns({"position_max": name}), ["user_id", "item_id"], join_type="left outer"
            )
        if on_sale:
            choices = choices.filter(pc.field("bought").is_valid() | pc.field("returned").is_null())
        best = choices.sort_by([(name, "descending") for name in ("bought", "seen", "purchases", "item_id")])
        own = best["item_id"].take(pc.index_in(asked["pair"], best["pair"]))
        usual = best_sellers["item_id"].take(pc.index_in(products, best_sellers["product_id"]))
        return pc.if_else(pc.is_in(asked["pair"], met["pair"]), own, usual).combine_chunks()

    def _variants(self, on_sale: bool) -> tuple[pa.Table, pa.Table]:
        """Those that may be chosen, and the best seller of each product among them."""
        if on_sale not in self._choices:
            is_open = pc.field("suggestible") & (pc.field("available") | pc.scalar(not on_sale))
            variants = self.items.filter(is_open).select(["product_id", "item_id", "purchases"])
            variants = variants.sort_by([("purchases", "descending"), ("item_id", "descending")])
            firsts = pc.index_in(pc.unique(variants["product_id"]), variants["product_id"])
            self._choices[on_sale] = variants, variants.take(firsts)
        return self._choices[on_sale]
