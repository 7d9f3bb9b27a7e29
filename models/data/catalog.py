"""The shop's items, numbered, with their text as hashed words."""

import re
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.models.data.arrays import Bools, Ints, hash_texts, scatter

WORD_BUCKETS = 2**18
TITLE_WORDS, CATEGORY_LEVELS = 20, 4
SHOWN_LENGTH = 60


class Stock(NamedTuple):
    """From the night of each day on, a catalog file lists the item with that availability. Sorted by day."""

    day: Ints
    item: Ints
    available: Bools


@dataclass(frozen=True)
class Catalog:
    """An item's number is its place in each array."""

    ids: pa.Array
    titles: pa.Array
    title_words: Ints  # [items, TITLE_WORDS], padded with 0
    category_words: Ints  # [items, CATEGORY_LEVELS]: one word for each prefix of the path
    available: Bools
    suggestible: Bools  # false for postage and fees
    listed: Bools  # in a catalog file, so it may be suggested before anyone has taken it
    stock: Stock | None = None

    @classmethod
    def from_table(cls, items: pa.Table, stock: pa.Table | None = None) -> Self:
        """`items` has item_id, title, category, available, suggestible and in_catalog.

        `stock` has item_id, day and available. Without it, the items' own flags hold on every day.
        """
        # Equal scores fall back on item numbers, and an order by id would leak into accuracy figures.
        items = items.sort_by("item_id")
        items = items.take(np.argsort(scatter(hash_texts(items["item_id"].to_pylist()), 0), kind="stable"))
        ids = items["item_id"].combine_chunks()
        available, suggestible, listed = (
            items[flag].to_numpy().astype(bool) for flag in ("available", "suggestible", "in_catalog")
        )
        titles = _hashed([_words(title or "") for title in items["title"].to_pylist()], TITLE_WORDS)
        paths = _hashed([_levels(path or "") for path in items["category"].to_pylist()], CATEGORY_LEVELS)
        known = None if stock is None else _numbered(stock, ids)
        return cls(ids, items["title"].combine_chunks(), titles, paths, available, suggestible, listed, known)

    def __len__(self) -> int:
        return len(self.ids)

    def as_of(self, night: int) -> Self:
        """With the stock that was known in the night of that day. An item not yet listed is available."""
        if self.stock is None:
            return self
        known = self.stock.day <= night
        available, listed = np.ones(len(self), bool), np.zeros(len(self), bool)
        available[self.stock.item[known]], listed[self.stock.item[known]] = self.stock.available[known], True
        return replace(self, available=available, listed=listed)


def _numbered(stock: pa.Table, ids: pa.Array) -> Stock:
    columns = [stock["day"].cast(pa.int32()), pc.index_in(stock["item_id"], ids), stock["available"]]
    rows = pa.table(columns, Stock._fields).drop_null().sort_by("day")
    return Stock(*(column.to_numpy() for column in rows.columns))


def shortened(title: str) -> str:
    return title if len(title) <= SHOWN_LENGTH else title[: SHOWN_LENGTH - 1].rstrip() + "…"


def _words(title: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\w+", title.casefold())))[:TITLE_WORDS]


def _levels(path: str) -> list[str]:
    levels = [f">{level.strip()}" for level in re.split(r"[>/.|]", path.casefold()) if level.strip()]
    return list(accumulate(levels))[-CATEGORY_LEVELS:]


def _hashed(texts: list[list[str]], width: int) -> Ints:
    table = np.zeros((len(texts), width), np.int32)
    filled = np.arange(width) < np.array([len(words) for words in texts], int)[:, None]
    table[filled] = 1 + hash_texts(word for words in texts for word in words) % (WORD_BUCKETS - 1)
    return table
