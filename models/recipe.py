"""Every choice that shapes a training run."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self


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
    max_entries: int = 12_000_000  # over all epochs, so that a large shop takes fewer of them
    patience: int = 4

    def epochs_for(self, entries: int) -> int:
        return min(self.max_epochs, max(2, self.max_entries // entries))


@dataclass(frozen=True)
class Recipe:
    name: str = "default"
    enricher: NetworkRecipe = NetworkRecipe()
    sasrec: NetworkRecipe = NetworkRecipe(dropout=0.3, max_epochs=12)
    blends: bool = True  # false: each network's own ranking stands, and SASRec reads every fill
    blend_queries: int = 12_000
    blend_epochs: int = 4
    seed: int = 0

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        networks: dict[str, Any] = {name: NetworkRecipe(**values[name]) for name in ("enricher", "sasrec")}
        return cls(**values | networks)

    def with_networks(self, **changes: Any) -> Self:
        return replace(
            self, enricher=replace(self.enricher, **changes), sasrec=replace(self.sasrec, **changes)
        )


_PLAIN = NetworkRecipe(
    masks_share_a_pass=False,
    locality=0,
    reads_text=False,
    session_items=None,
    knows_sessions=False,
    max_epochs=200,
    max_entries=10**10,
    patience=20,
)

RECIPES = {
    "default": Recipe(),
    "paper": Recipe(
        name="paper",
        enricher=replace(
            _PLAIN,
            width=768,
            layers=12,
            heads=12,
            expansion=4,
            dropout=0.1,
            mask_rate=0.15,
            post_norm=True,
            loss="softmax",
            learning_rate=1e-4,
            batch_tokens=6400,
            max_epochs=40,
            patience=8,
        ),
        sasrec=replace(
            _PLAIN, width=50, layers=2, heads=1, expansion=1, dropout=0.5, loss="binary", learning_rate=1e-3
        ),
        blends=False,
    ),
}
