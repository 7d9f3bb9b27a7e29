"""Every choice that shapes a training run."""

from dataclasses import dataclass, replace
from typing import Any, Self

from nightfill.models.features.selector import CANDIDATES
from nightfill.models.networks.recipe import NetworkRecipe

_ENRICHER, _SASREC = NetworkRecipe(), NetworkRecipe(dropout=0.3, max_epochs=12)


@dataclass(frozen=True)
class Recipe:
    name: str = "default"
    enricher: NetworkRecipe = _ENRICHER
    sasrec: NetworkRecipe = _SASREC
    blends: bool = True  # false: each network's own ranking stands, and SASRec reads every fill
    blend_queries: int = 12_000
    blend_epochs: int = 4
    snapshots: int = 3  # the stretches that the networks score before they train on them
    nominees: int = 24  # of each network. The linear model has twice as many
    fill_candidates: int = 128  # more than the fills that a gap may have
    reads_recent_panel: bool = True  # for the lists of a shop whose panel is a sample
    title_model: str | None = None  # pretrained title vectors, by their name on the model hub
    seed: int = 0

    @property
    def elsewhere_gaps(self) -> int:
        """The gaps that `Elsewhere` is fitted on. They cost far less than a blend's queries."""
        return 8 * self.blend_queries

    def candidates(self, still_open: bool) -> int:
        """Lists are long and filtered, but a gap wants only its likeliest few items."""
        return self.fill_candidates if self.blends and not still_open else CANDIDATES

    def parts(self, still_open: bool) -> list[str]:
        """All that the blend of lists, or that of fills, may read."""
        networks = ["sasrec", "enricher"] if still_open else ["enricher"]
        return ["linear", *["titles"] * bool(self.title_model), *networks] if self.blends else networks[:1]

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
        snapshots=1,
    ),
}
