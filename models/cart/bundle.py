"""What one training of the cart model produced, as safetensors and JSON."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from nightfill.models.blend import Weigher
from nightfill.models.bundle import STAGES, opened, sealed, to_json
from nightfill.models.cart.characters import Item
from nightfill.models.cart.evidence import Evidence, Links
from nightfill.models.cart.model import CartModel
from nightfill.models.cart.network import CharacterCNN
from nightfill.models.cart.recipe import CartRecipe
from nightfill.models.cart.sheet import FEATURES

FORMAT = 1


@dataclass(frozen=True)
class CartBundle:
    served: CartModel  # trained through the last day
    judged: CartModel  # the same before it saw the judged days; the next candidate may have to beat it

    @property
    def seen_through(self) -> int:
        return self.served.seen_through

    def weights(self) -> Iterable[Tensor]:
        return _learned(self.served.network, self.served.weigher).state_dict().values()

    def files(self) -> dict[str, bytes]:
        files = {"settings.json": to_json({"format": FORMAT, "recipe": asdict(self.served.recipe)})}
        for stage, model in zip(STAGES, (self.served, self.judged), strict=True):
            network, evidence = model.network, model.evidence
            counts = {"popularity": evidence.popularity, "recent_carts": evidence.recent_carts}
            tensors = {name: torch.from_numpy(a) for name, a in (counts | evidence.links._asdict()).items()}
            tensors |= _learned(network, model.weigher).state_dict()
            files[f"{stage}.safetensors"] = save({name: t.contiguous() for name, t in tensors.items()})
            sizes = [network.texts, network.length, network.output.out_features]
            files[f"{stage}.json"] = to_json(
                {"seen_through": model.seen_through, "sizes": sizes, "items": model.items}
            )
        return sealed(files)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*(load_stage(folder, stage) for stage in STAGES))


def load_stage(folder: Path, stage: str) -> CartModel:
    """On the CPU, where one session is quickest."""
    with opened(folder, ("settings.json", f"{stage}.json", f"{stage}.safetensors"), FORMAT) as files:
        recipe = CartRecipe(**json.loads(files["settings.json"])["recipe"])
        facts, tensors = json.loads(files[f"{stage}.json"]), load(files[f"{stage}.safetensors"])
        links = Links(*(tensors.pop(name).numpy() for name in Links._fields))
        evidence = Evidence(links, tensors.pop("popularity").numpy(), tensors.pop("recent_carts").numpy())
        network, weigher = CharacterCNN(recipe, *facts["sizes"]), Weigher(FEATURES) if recipe.blends else None
        _learned(network, weigher).eval().load_state_dict(tensors)
        items = [Item(*item) for item in facts["items"]]
        return CartModel(recipe, items, facts["seen_through"], network, evidence, weigher)


def _learned(network: CharacterCNN, weigher: Weigher | None) -> nn.Module:
    return nn.ModuleDict({"network": network} | ({"weigher": weigher} if weigher else {}))
