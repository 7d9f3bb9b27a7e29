"""The shop's items, numbered, with their text as hashed words."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np
import pyarrow as pa

from nightfill.models.arrays import Bools, Ints, hash_texts, scatter

WORD_BUCKETS = 2**18
TITLE_WORDS, CATEGORY_LEVELS = 20, 4
SHOWN_LENGTH = 60


@dataclass(frozen=True)
class Catalog:
    ids: pa.Array
    titles: pa.Array
    title_words: Ints  # [items, TITLE_WORDS], padded with 0
    category_words: Ints  # [items, CATEGORY_LEVELS]: one word for each prefix of the path
    available: Bools
    suggestible: Bools  # false for postage and fees
    in_catalog: Bools  # may be suggested before anyone has taken it

    @classmethod
    def from_table(cls, items: pa.Table) -> Self:
        # Equal scores fall back on item numbers, and an order by id would leak into accuracy figures.
        items = items.sort_by("item_id")
        items = items.take(np.argsort(scatter(hash_texts(items["item_id"].to_pylist()), 0), kind="stable"))
        return cls(
            items["item_id"].combine_chunks(),
            items["title"].combine_chunks(),
            _hashed([_words(title or "") for title in items["title"].to_pylist()], TITLE_WORDS),
            _hashed([_levels(path or "") for path in items["category"].to_pylist()], CATEGORY_LEVELS),
            *(items[flag].to_numpy().astype(bool) for flag in ("available", "suggestible", "in_catalog")),
        )

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def hashes(self) -> Ints:
        return hash_texts(self.ids.to_pylist())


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
