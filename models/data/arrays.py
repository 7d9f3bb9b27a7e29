"""Array types, and helpers for rows of uneven length that are stored end to end."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]


def offsets(sizes: Ints) -> Ints:
    """Where each row starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def spans(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every index in the ranges [start, stop), and the range that each came from."""
    sizes = stops - starts
    source = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(source)) + (starts - offsets(sizes)[:-1])[source], source


def changes(*columns: Ints) -> Bools:
    """True for the first row, and for each that differs from the one before it."""
    changed = np.ones(len(columns[0]), bool)
    changed[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return changed


def places_in_rows(keys: Ints) -> Ints:
    """0, 1, ... along each run of equal keys."""
    places = np.arange(len(keys))
    return np.asarray(places - np.maximum.accumulate(places * changes(keys)))


def hash_texts(texts: Iterable[str]) -> Ints:
    return np.array([zlib.crc32(text.encode()) for text in texts], np.int64)


def scatter(first: Ints, second: Ints | int) -> Floats:
    """A fixed pseudo-random number in [0, 1) for each pair (SplitMix64's finaliser)."""
    bits = (first.astype(np.uint64) << np.uint64(32)) + np.asarray(second).astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray((bits >> np.uint64(11)) / 2.0**53)
