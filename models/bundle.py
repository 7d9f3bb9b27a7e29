"""What one training produced, as a folder of safetensors and JSON. Nothing in it is executable."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load, save

from nightfill.models.model import Model
from nightfill.models.recipe import Recipe

FORMAT = 1
STAGES = ("served", "judged")
CHECKSUMS = "checksums.json"
FILES = ("settings.json", "vocabulary.json", *(f"{stage}.safetensors" for stage in STAGES))


class BrokenBundle(Exception):
    pass


@dataclass(frozen=True)
class Bundle:
    served: Model  # trained through the last day
    judged: Model  # the same before it saw the judged days; next week starts from it
    from_scratch_on: int  # the last day of the latest training that inherited nothing

    def files(self) -> dict[str, bytes]:
        models = dict(zip(STAGES, (self.served, self.judged), strict=True))
        stages = {
            stage: {"items": len(model.vocabulary), "seen_through": model.seen_through}
            for stage, model in models.items()
        }
        settings = {
            "format": FORMAT,
            "recipe": asdict(self.served.recipe),
            "reads_fills_from": self.served.reads_fills_from,
            "from_scratch_on": self.from_scratch_on,
            **stages,
        }
        files = {f"{stage}.safetensors": save(model.state_dict()) for stage, model in models.items()}
        files |= {"settings.json": _json(settings), "vocabulary.json": _json(self.served.vocabulary)}
        return files | {CHECKSUMS: _json({name: checksum(files[name]) for name in FILES})}

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> Self:
        try:
            files = _verified(folder)
            settings, vocabulary = json.loads(files["settings.json"]), json.loads(files["vocabulary.json"])
            if settings["format"] > FORMAT:
                raise BrokenBundle("a newer Nightfill wrote it")
            if len(set(vocabulary)) != settings["served"]["items"]:
                raise BrokenBundle("its vocabulary does not match its weights")
            models = []
            for stage in STAGES:
                model = Model(Recipe.from_dict(settings["recipe"]), vocabulary[: settings[stage]["items"]])
                model.load_state_dict(load(files[f"{stage}.safetensors"]))
                model.seen_through = settings[stage]["seen_through"]
                model.reads_fills_from = settings["reads_fills_from"]
                models.append(model)
        except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
            raise BrokenBundle(str(error).splitlines()[0]) from error
        return cls(models[0].to(device), models[1].to(device), settings["from_scratch_on"])


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _verified(folder: Path) -> dict[str, bytes]:
    files, expected = (
        {name: (folder / name).read_bytes() for name in FILES},
        (folder / CHECKSUMS).read_bytes(),
    )
    for name, content in files.items():
        if checksum(content) != json.loads(expected)[name]:
            raise BrokenBundle(f"{name} does not match its checksum")
    return files


def _json(value: object) -> bytes:
    return json.dumps(value, indent=1).encode()
