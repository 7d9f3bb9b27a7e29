"""A short, true reason for each pick, which a customer may read. It gives away none of the shop's figures."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.models.data.arrays import Bools, Ints
from nightfill.models.data.catalog import shortened
from nightfill.models.data.interactions import PURCHASE, Interactions
from nightfill.models.lists.records import Records, look_up

OWN_CODES = ("viewed", "in_cart", "bought_before")  # by kind of event
TEXTS = {
    "viewed": "You looked at this",
    "in_cart": "You put this in your cart",
    "bought_before": "You have bought this before",
    "also_bought": "Customers who {taken} {title} also {taken} this",
    "best_seller": "Popular right now",
    "others_bought": "Other customers {taken} this",
    "in_range": "From our range",
    "promoted": "Featured",
}
CODES = list(TEXTS)
BEST_SELLERS, BEST_SHARE = 100, 0.1  # of the items that have sold


class Reasons:
    """The shopper's own record with the item, else a like-minded buyer's, else the item's sales."""

    def __init__(self, panel: Interactions, trending: Ints) -> None:
        """`trending` is the items on sale, best sellers first."""
        self.catalog, self.taken = panel.catalog, "bought" if panel.predicts_purchases else "picked"
        self.texts = pa.array([text.format(taken=self.taken, title="") for text in TEXTS.values()])
        has_sold = np.bincount(panel.item[panel.target], minlength=len(self.catalog)) > 0
        self.of_items = np.where(has_sold, CODES.index("others_bought"), CODES.index("in_range"))
        best = int(np.ceil(min(BEST_SELLERS, BEST_SHARE * has_sold.sum())))
        self.of_items[trending[has_sold[trending]][:best]] = CODES.index("best_seller")

    def of_sales(self, items: Ints) -> pa.Array:
        """Those that hold for anyone."""
        return self.texts.take(self.of_items[items])

    def citing(self, cited: pa.Array, titles: pa.Array) -> pa.Array:
        """The sentence for each number among the `titles`, and null for a null."""
        distinct = pc.unique(cited).drop_null()
        names = (shortened(title or "the same as you") for title in titles.take(distinct).to_pylist())
        sentences = [TEXTS["also_bought"].format(taken=self.taken, title=name) for name in names]
        return pa.array(sentences, pa.string()).take(pc.index_in(cited, distinct))

    def explain(
        self, records: Records, users: Ints, items: Ints, reason_items: Ints, promoted: Bools, plain: bool
    ) -> dict[str, pa.Array]:
        """The columns `reason`, `reason_code` and `reason_item_id`. Each array is [picks].

        A `plain` list was not made for the shopper, so its reasons are the items' own.
        """
        kind = look_up(records.strongest, users, items) - 1
        cited_kind = look_up(records.strongest, users, reason_items) - 1
        cites = (reason_items >= 0) & self.catalog.suggestible[reason_items]
        cites &= cited_kind >= (PURCHASE if records.data.predicts_purchases else 0)
        own = np.array([CODES.index(code) for code in OWN_CODES])[kind]
        codes = np.select(
            [promoted, (kind >= 0) & (not plain), cites & (not plain)],
            [CODES.index("promoted"), own, CODES.index("also_bought")],
            self.of_items[items],
        )
        cited = pa.array(reason_items, mask=codes != CODES.index("also_bought"))
        return {
            "reason": pc.coalesce(self.citing(cited, self.catalog.titles), self.texts.take(codes)),
            "reason_code": pa.array(CODES).take(codes),
            "reason_item_id": self.catalog.ids.take(cited),
        }
