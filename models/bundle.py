"""What one training produced, as a folder of safetensors and JSON. Nothing in it is executable."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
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

    @property
    def seen_through(self) -> int:
        return self.served.seen_through

    def weights(self) -> Iterable[torch.Tensor]:
        return self.served.state_dict().values()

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
        files = {"settings.json": to_json(settings), "vocabulary.json": to_json(self.served.vocabulary)}
        return sealed(files | {f"{stage}.safetensors": save(m.state_dict()) for stage, m in models.items()})

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> Self:
        with opened(folder, FILES, FORMAT) as files:
            settings, vocabulary = json.loads(files["settings.json"]), json.loads(files["vocabulary.json"])
            if len(set(vocabulary)) != settings["served"]["items"]:
                raise BrokenBundle("its vocabulary does not match its weights")
            models = []
            for stage in STAGES:
                model = Model(Recipe.from_dict(settings["recipe"]), vocabulary[: settings[stage]["items"]])
                model.load_state_dict(load(files[f"{stage}.safetensors"]))
                model.seen_through = settings[stage]["seen_through"]
                model.reads_fills_from = settings["reads_fills_from"]
                models.append(model)
        return cls(models[0].to(device), models[1].to(device), settings["from_scratch_on"])


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def sealed(files: dict[str, bytes]) -> dict[str, bytes]:
    """The files, and one more with their checksums."""
    return files | {CHECKSUMS: to_json({name: checksum(content) for name, content in files.items()})}


@contextmanager
def opened(folder: Path, names: Sequence[str], newest_format: int) -> Iterator[dict[str, bytes]]:
    """The verified files. Whatever goes wrong while they are read is a BrokenBundle."""
    try:
        files = {name: (folder / name).read_bytes() for name in names}
        expected = json.loads((folder / CHECKSUMS).read_bytes())
        for name, content in files.items():
            if checksum(content) != expected[name]:
                raise BrokenBundle(f"{name} does not match its checksum")
        if json.loads(files["settings.json"])["format"] > newest_format:
            raise BrokenBundle("a newer Nightfill wrote it")
        yield files
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise BrokenBundle(str(error).splitlines()[0]) from error


def to_json(value: object) -> bytes:
    return json.dumps(value, indent=1).encode()
