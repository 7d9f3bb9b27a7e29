"""From the lists in the settings to the rules that the models take."""

import logging
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.jobs.products import Products
from nightfill.list_names import BASES
from nightfill.list_settings import Filter, ShopList
from nightfill.models.data.arrays import Bools, Floats, Ints
from nightfill.models.data.catalog import Catalog
from nightfill.models.data.interactions import Interactions
from nightfill.models.lists.rule import Rule
from nightfill.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Offer:
    """A list's rule, which is about products, and the variants in which the list may offer them."""

    rule: Rule
    products: Products
    promoted: Products | None = None  # in its promoted slots


def offers(settings: Settings, products: Products, panel: Interactions) -> list[Offer]:
    """The built-in lists, then the shop's own."""
    usual = settings.recommend
    built_in = [Offer(Rule(base, base, usual.k, usual.max_alike), products) for base in BASES]
    items = products.items
    if any(own.reads_prices for own in settings.lists):
        price = pc.coalesce(items["price"], _last_paid(items, panel))
        items = items.drop_columns("price").append_column("price", price)
    return built_in + [_offer(own, usual.max_alike, items, panel.catalog) for own in settings.lists]


def past_rules(settings: Settings, products: Products, past: Interactions) -> list[Rule]:
    """In a night of a replay. Nothing later may reach it, so it has its own stock and the prices paid.

    A catalog has only today's prices, so where the log has none, a list that reads them is left out.
    """
    items = products.items
    product = pc.index_in(items["product_id"], past.catalog.ids).to_numpy()
    then = items.drop_columns(["price", "available"]).append_column("price", _last_paid(items, past))
    then = then.append_column("available", [past.catalog.available[product]])
    unpriced = {own.name for own in settings.lists if own.reads_prices and not past.price.any()}
    rules = (offer.rule for offer in offers(settings, Products(then), past))
    return [rule for rule in rules if rule.name not in unpriced]


def warn_of_empty_rules(offered: list[Offer]) -> None:
    for rule in (offer.rule for offer in offered):
        for what, items in {"only and never": rule.allowed, "promote": rule.promoted}.items():
            if items is not None and not items.any():
                log.warning("No item on sale meets `%s` of the list %s. Check the settings.", what, rule.name)


def conditions(wanted: Filter, items: pa.Table) -> list[Bools]:
    """For each condition of the filter, the items that meet it. One with no such field meets none."""
    met = [
        reduce(pc.or_, (pc.match_like(items[field], _like(text), ignore_case=True) for text in texts))
        for field in ("category", "brand", "title")
        if (texts := getattr(wanted, field))
    ]
    if wanted.items:
        ids = pa.array([given.strip() for given in wanted.items])
        met.append(pc.or_(pc.is_in(items["item_id"], ids), pc.is_in(items["product_id"], ids)))
    if wanted.reads_prices:
        low, high = wanted.min_price or 0, np.inf if wanted.max_price is None else wanted.max_price
        met.append(pc.and_(pc.greater_equal(items["price"], low), pc.less_equal(items["price"], high)))
    return [column.fill_null(False).to_numpy() for column in met]


def _last_paid(items: pa.Table, panel: Interactions) -> pa.Array:
    """For each item's product, or null."""
    paid, sales = np.full(len(panel.catalog), np.nan), np.flatnonzero(panel.price)
    sales = sales[np.argsort(panel.day[sales], kind="stable")]
    paid[panel.item[sales]] = panel.price[sales].astype(float).round(4)
    return pa.array(paid[pc.index_in(items["product_id"], panel.catalog.ids).to_numpy()], from_pandas=True)


def _like(pattern: str) -> str:
    return pattern.strip().translate(str.maketrans({"*": "%", "%": r"\%", "_": r"\_", "\\": "\\\\"}))


def _offer(own: ShopList, max_alike: int, items: pa.Table, catalog: Catalog) -> Offer:
    on_sale = pc.and_(items["available"], items["suggestible"]).to_numpy()
    product = pc.index_in(items["product_id"], catalog.ids).to_numpy()
    permitted = on_sale & ~np.any(conditions(own.never, items) if own.never else False, 0)
    allowed, promoted = (
        permitted & np.all(conditions(wanted, items) if wanted else otherwise, 0)
        for wanted, otherwise in ((own.only, True), (own.promote, False))
    )

    def of_products(variants: Bools) -> Bools:
        return np.bincount(product[variants], minlength=len(catalog)) > 0

    rule = Rule(
        own.name,
        own.base,
        own.k,
        own.max_alike or max_alike,
        allowed=of_products(allowed) if own.only or own.never else None,
        promoted=of_products(promoted) if own.promote else None,
        slots=tuple(sorted(own.promote.slots)) if own.promote else (),
        categories=_categories(items, catalog) if own.max_per_category else None,
        max_per_category=own.max_per_category,
        pause_days=own.pause_days,
        weights=_prices(items, product, len(catalog)) ** own.revenue_weight if own.revenue_weight else None,
    )
    items = items.drop_columns("available")
    usual, featured = (Products(items.append_column("available", [flags])) for flags in (allowed, promoted))
    return Offer(rule, usual, featured if own.promote else None)


def _categories(items: pa.Table, catalog: Catalog) -> Ints:
    described = items.filter(pc.field("category").is_valid())
    categories = described["category"].take(pc.index_in(catalog.ids, described["product_id"]))
    return np.asarray(pc.index_in(categories, pc.unique(described["category"])).fill_null(-1), np.int64)


def _prices(items: pa.Table, product: Ints, products: int) -> Floats:
    """The mean of a product's variants. With none known, it counts as of the usual price."""
    price = items["price"].to_numpy()
    known = price >= 0
    total, count = (np.bincount(product[known], values, products) for values in (price[known], None))
    return np.where(count, total / count.clip(1), np.median(price[known]) if known.any() else 1)
