"""Items as characters, and sessions as seven frames of them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray

from nightfill.models.data.arrays import Ints

ALPHABET = "abcdefghijklmnopqrstuvwxyz0123456789 -,;.!?:\"'/\\|_@#$%"
SYMBOLS = len(ALPHABET) + 1  # the last stands for any other character
LENGTH, FRAMES = 150, 7
BLANK = SYMBOLS

Characters = NDArray[np.uint8]
Shortening = Literal["first", "last", "first_and_last"]

_FRAMES_FROM_THE_START = {"first": FRAMES, "last": 0, "first_and_last": FRAMES // 2}
_INDICES = bytes(ALPHABET.index(chr(code)) if chr(code) in ALPHABET else SYMBOLS - 1 for code in range(256))


class Item(NamedTuple):
    id: str
    title: str = ""
    category: str = ""


def indices(text: str) -> bytes:
    """Other scripts are spelled in Latin letters first, or all their titles would look alike."""
    return anyascii(text[:LENGTH]).lower().encode()[:LENGTH].translate(_INDICES)


def extent(items: Sequence[Item]) -> tuple[int, int]:
    """How many texts, and how many characters of each, it takes to hold all that is not blank."""
    longest = [max(len(indices(text)) for text in texts) for texts in zip(*items, strict=True)]
    return max(1, len(np.trim_zeros(longest, "b"))), max(1, *longest)


def encode(items: Sequence[Item], texts: int, length: int) -> Characters:
    """[items, texts, length]"""
    rows = (indices(text)[:length].ljust(length, bytes([BLANK])) for item in items for text in item[:texts])
    return np.frombuffer(b"".join(rows), np.uint8).reshape(len(items), texts, length)


def frames(clicks: Ints, shortening: Shortening) -> Ints:
    """For sessions of these lengths, the click that each frame shows, or -1 past the end."""
    frame = np.arange(FRAMES)
    dropped = (clicks[:, None] - FRAMES).clip(min=0) * (frame >= _FRAMES_FROM_THE_START[shortening])
    return np.where(frame < clicks[:, None], frame + dropped, -1)
