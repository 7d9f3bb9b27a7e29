"""What one training produced, as files of safetensors and JSON. Nothing in it is executable."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Self

import safetensors.torch
import torch

from nightfill.models.features import columns as c
from nightfill.models.lists.corrections import Corrections
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.recipe import Recipe
from nightfill.models.ranking.scorer import Scorer
from nightfill.models.training import format1
from nightfill.models.training.bundle_files import BrokenBundle, opened, sealed, to_json
from nightfill.models.training.votes import VOTERS, fold_votes
from nightfill.models.training.weights import dump_weights, load_weights

FORMAT = 2
STAGES = ("served", "judged")
CORRECTIONS = "corrections.safetensors"
# What the released bundles left unsaid.
RELEASED_RECIPE = {"nominees": 0, "fill_candidates": 384, "reads_recent_panel": False}


@dataclass(frozen=True)
class Bundle:
    served: Model  # trained through the last day
    judged: Model  # the same before it saw the judged days; next week starts from it
    from_scratch_on: int  # the last day of the latest training that inherited nothing
    corrections: Corrections = field(default_factory=Corrections)

    @property
    def seen_through(self) -> int:
        return self.served.seen_through

    def weights(self) -> Iterable[torch.Tensor]:
        return self.served.state_dict().values()

    def files(self) -> dict[str, bytes]:
        settings = {
            "format": FORMAT,
            "recipe": asdict(self.served.recipe),
            "features": c.NAMES,
            "share": self.served.share,
            "reads_fills_from": self.served.reads_fills_from,
            "from_scratch_on": self.from_scratch_on,
        }
        files = {"vocabulary.json": to_json(self.served.vocabulary)}
        files[CORRECTIONS] = safetensors.torch.save(self.corrections.state_dict())
        for stage, model in zip(STAGES, (self.served, self.judged), strict=True):
            settings[stage] = {"items": len(model.vocabulary), "seen_through": model.seen_through}
            settings[f"{stage}_parts"] = {name: blend.parts for name, blend in model.blends.items()}
            files[f"{stage}.safetensors"] = dump_weights(model.state_dict())
        return sealed(files | {"settings.json": to_json(settings)})

    @classmethod
    def load(cls, files: Mapping[str, bytes], device: torch.device) -> Self:
        """Raises BrokenBundle. Bind a model to a catalog before it ranks."""
        with opened(files, FORMAT) as settings:
            vocabulary = json.loads(files["vocabulary.json"])
            features = settings.get("features", format1.FEATURES.split())
            if len(set(vocabulary)) != settings["served"]["items"]:
                raise BrokenBundle("its vocabulary does not match its weights")
            recipe, models = Recipe.from_dict(RELEASED_RECIPE | settings["recipe"]), []
            for stage in STAGES:
                model = Model(recipe, vocabulary[: settings[stage]["items"]])
                for name, parts in settings.get(f"{stage}_parts", VOTERS if recipe.blends else {}).items():
                    setattr(model, name, Blend(parts, Scorer() if recipe.blends else None))
                weights = fold_votes(load_weights(files[f"{stage}.safetensors"], features, c.NAMES))
                model.title_vectors = weights.setdefault("title_vectors", model.title_vectors)
                model.load_state_dict(model.elsewhere.state_dict(prefix="elsewhere.") | weights)
                model.seen_through = settings[stage]["seen_through"]
                model.reads_fills_from, model.share = settings["reads_fills_from"], settings.get("share")
                models.append(model)
            corrections = Corrections()
            if CORRECTIONS in files:  # a released bundle has none
                corrections.load_state_dict(safetensors.torch.load(files[CORRECTIONS]))
        return cls(models[0].to(device), models[1].to(device), settings["from_scratch_on"], corrections)
