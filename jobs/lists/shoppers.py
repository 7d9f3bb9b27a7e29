"""The rows of every list, for a shard of shoppers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.jobs.bundles import load_bundle
from nightfill.jobs.lists.rules import Offer, offers
from nightfill.jobs.nightly.enriched import history_and_fills
from nightfill.jobs.panel import nights_panel, nights_products
from nightfill.models.data.arrays import places_in_rows
from nightfill.models.data.gaps import Fills
from nightfill.models.data.interactions import Interactions, to_day
from nightfill.models.lists.corrections import Corrections
from nightfill.models.lists.records import Records
from nightfill.models.lists.shopper_lists import ShopperLists
from nightfill.storage.schemas import RECOMMENDATIONS
from nightfill.storage.snapshot import Snapshot


class Recommender:
    def __init__(self, home: Home, lake: Snapshot) -> None:
        self.lake, self.night, self.products = lake, lake.night, nights_products(lake)
        panel, model, self.corrections = nights_panel(lake), None, Corrections()
        if self.night.bundle:
            bundle = load_bundle(home, self.night.bundle)
            model, self.corrections = bundle.served.bind(panel.catalog), bundle.corrections
        self.reads_fills_from = model.reads_fills_from if model else None
        self.lists = ShopperLists(
            panel,
            model,
            home.settings.recommend.repeats == "auto",
            self.night.baseline,
            to_day(self.night.day),
        )
        self.offers = offers(home.settings, self.products, panel)

    def __call__(self, shard: pa.Table) -> pa.Table:
        """Those who are `held_out` get plain best sellers."""
        groups = {plain: shard.filter(pc.field("held_out") == plain) for plain in (False, True)}
        return pa.concat_tables(self._rows(group, plain) for plain, group in groups.items() if len(group))

    def _rows(self, shard: pa.Table, plain: bool) -> pa.Table:
        history, fills = history_and_fills(self.lake, shard)
        theirs = self.lists.panel.others(self.products.of(history))
        users, records = np.flatnonzero(np.diff(theirs.start)), Records(theirs)  # some sent everything back
        read = _readable_fills(self.products.of(fills), theirs, self.reads_fills_from)
        picks = self.lists.pick(records, users, [offer.rule for offer in self.offers], read, plain)
        return pa.concat_tables(
            self._finished(
                self.lists.rows(
                    records, users, offer.rule, picks[offer.rule.name], self.corrections.due, plain
                ),
                offer,
                history,
            )
            for offer in self.offers
        )

    def _finished(self, rows: pa.Table, offer: Offer, history: pa.Table) -> pa.Table:
        if self.products.has_variants:
            rows = self._with_variants(rows, offer, history)
        facts = {"list": offer.rule.name, "model_version": self.night.bundle, "day": self.night.day}
        for name, value in facts.items():
            rows = rows.append_column(name, pa.repeat(value, len(rows)))
        # Numbered only now, so that a product with no variant to offer leaves no hole.
        ranks = 1 + places_in_rows(pc.rank(rows["user_id"], tiebreaker="dense").to_numpy())
        return rows.append_column("rank", [ranks]).select(RECOMMENDATIONS.names).cast(RECOMMENDATIONS)

    def _with_variants(self, rows: pa.Table, offer: Offer, history: pa.Table) -> pa.Table:
        columns = {name: rows[name].combine_chunks() for name in rows.column_names}
        users, products, items = columns["user_id"], columns["item_id"], self.products.items
        variants = offer.products.variants(users, products, history, on_sale=True)
        if offer.promoted:
            promoted = offer.promoted.variants(users, products, history, on_sale=True)
            variants = pc.if_else(pc.equal(columns["reason_code"], "promoted"), promoted, variants)
        cited = self.products.variants(users, columns["reason_item_id"], history, on_sale=False)
        citing = self.lists.reasons.citing(pc.index_in(cited, items["item_id"]), items["title"])
        changed = {
            "item_id": variants,
            "reason_item_id": cited,
            "reason": pc.coalesce(citing, rows["reason"]),
        }
        return pa.table(columns | changed).filter(variants.is_valid())


def _readable_fills(fills: pa.Table, theirs: Interactions, threshold: float | None) -> Fills:
    """Each gap's top fill, where it is confident enough for SASRec to read."""
    is_confident = pc.field("confidence") >= (np.inf if threshold is None else threshold)
    return Fills.from_table(fills.filter((pc.field("fill_rank") == 1) & is_confident), theirs)
