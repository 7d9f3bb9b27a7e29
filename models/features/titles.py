"""Pretrained title vectors. Only a training needs the library: a bundle holds the vectors."""

from functools import cache
from typing import Any

import numpy as np

from nightfill.models.data.arrays import Floats


class NoTitleModel(Exception):
    """Its message gives the cause and a fix."""


def encode_titles(name: str, titles: list[str | None]) -> Floats:
    """[titles, width], from the model of that name on the hub or in that folder. No title gives zeros."""
    vectors = title_encoder(name).encode([title or "" for title in titles], normalize_embeddings=True)
    return np.asarray(vectors * np.array([bool(title) for title in titles])[:, None], np.float16)


@cache
def title_encoder(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise NoTitleModel("Title vectors need an extra. Run `pip install 'nightfill[titles]'`") from None
    try:
        return SentenceTransformer(name, device="cpu")
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise NoTitleModel(f"The title model {name} cannot be loaded ({cause}). Correct its name") from error
