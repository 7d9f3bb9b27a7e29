"""What one training of the cart model produced, as safetensors and JSON."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Self

import torch
from torch import Tensor, nn

from nightfill.models.cart.characters import Item
from nightfill.models.cart.features import NAMES
from nightfill.models.cart.graph import ItemGraph, Links
from nightfill.models.cart.model import CartModel
from nightfill.models.cart.network import CharacterCNN
from nightfill.models.cart.recipe import CartRecipe
from nightfill.models.ranking.scorer import Scorer
from nightfill.models.training import format1
from nightfill.models.training.bundle import STAGES
from nightfill.models.training.bundle_files import opened, sealed, to_json
from nightfill.models.training.weights import dump_weights, load_weights

FORMAT = 2
CPU = torch.device("cpu")


@dataclass(frozen=True)
class CartBundle:
    served: CartModel  # trained through the last day
    judged: CartModel  # the same before it saw the judged days; the next challenger may have to beat it

    @property
    def seen_through(self) -> int:
        return self.served.seen_through

    def weights(self) -> Iterable[Tensor]:
        return _learned(self.served.network, self.served.scorer).state_dict().values()

    def files(self) -> dict[str, bytes]:
        settings = {"format": FORMAT, "features": NAMES, "recipe": asdict(self.served.recipe)}
        files = {"settings.json": to_json(settings)}
        for stage, model in zip(STAGES, (self.served, self.judged), strict=True):
            network, graph = model.network, model.graph
            counts = {"popularity": graph.popularity, "recent_carts": graph.recent_carts}
            tensors = {name: torch.from_numpy(a) for name, a in (counts | graph.links._asdict()).items()}
            tensors |= _learned(network, model.scorer).state_dict()
            files[f"{stage}.safetensors"] = dump_weights(tensors)
            sizes = [network.texts, network.length, network.output.out_features]
            facts = {"seen_through": model.seen_through, "sizes": sizes, "items": model.items}
            files[f"{stage}.json"] = to_json(facts)
        return sealed(files)

    @classmethod
    def load(cls, files: Mapping[str, bytes], device: torch.device = CPU) -> Self:
        return cls(*(load_stage(files, stage, device) for stage in STAGES))


def load_stage(files: Mapping[str, bytes], stage: str, device: torch.device = CPU) -> CartModel:
    """Raises BrokenBundle. The network goes to the device, but one session is quickest on the CPU."""
    with opened(files, FORMAT) as settings:
        recipe, facts = CartRecipe(**settings["recipe"]), json.loads(files[f"{stage}.json"])
        features = settings.get("features", format1.CART_FEATURES.split())
        tensors = load_weights(files[f"{stage}.safetensors"], features, NAMES)
        links = Links(*(tensors.pop(name).numpy() for name in Links._fields))
        graph = ItemGraph(links, tensors.pop("popularity").numpy(), tensors.pop("recent_carts").numpy())
        network, scorer = CharacterCNN(recipe, *facts["sizes"]), Scorer(len(NAMES)) if recipe.blends else None
        _learned(network, scorer).eval().load_state_dict(tensors)
        items = [Item(*item) for item in facts["items"]]
    return CartModel(recipe, items, facts["seen_through"], network.to(device), graph, scorer)


def _learned(network: CharacterCNN, scorer: Scorer | None) -> nn.Module:
    return nn.ModuleDict({"network": network} | ({"scorer": scorer} if scorer else {}))
