"""Every choice that shapes one network and its training."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nightfill.models.data.arrays import Ints
from nightfill.models.data.interactions import Interactions


@dataclass(frozen=True)
class NetworkRecipe:
    width: int = 128
    layers: int = 1
    heads: int = 2
    expansion: int = 2  # of the feed-forward layers
    length: int = 50
    dropout: float = 0.1
    mask_rate: float = 0.4  # the enricher's alone
    masks_share_a_pass: bool = True  # nothing attends to a mask, so each is still answered on its own
    post_norm: bool = False  # BERT's order of layers
    loss: Literal["sampled", "softmax", "binary"] = "sampled"
    locality: float = 0.5  # attention's bias against distant tokens, per position, in the first head
    reads_text: bool = True
    session_items: int | None = 12  # a large order would push every other session out of view
    knows_sessions: bool = True  # shuffle within sessions, mark their edges, and hide whole ones
    learning_rate: float = 2e-3
    batch_tokens: int = 2048
    max_epochs: int = 16
    max_entries: int = 3_000_000  # read over all epochs, so that a large shop takes fewer of them
    patience: int = 4

    def session_sizes(self, data: Interactions) -> Ints:
        """How many entries of each session the network reads."""
        return np.diff(data.session_start).clip(max=self.session_items or len(data))

    def epochs_for(self, data: Interactions) -> int:
        return min(self.max_epochs, max(2, self.max_entries // int(self.session_sizes(data).sum())))
