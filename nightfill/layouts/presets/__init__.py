"""The layouts of well-known exports: one TOML file each, in this folder."""

import tomllib
from functools import cache
from importlib.resources import files

from nightfill.errors import NightfillError
from nightfill.layouts.layout import LogLayout


def preset_names() -> list[str]:
    names = (file.name for file in files(__name__).iterdir())
    return sorted(name.removesuffix(".toml") for name in names if name.endswith(".toml"))


@cache
def preset(name: str) -> LogLayout:
    if name not in preset_names():
        raise NightfillError(f"There is no preset {name!r}. Choose from: {', '.join(preset_names())}.")
    return LogLayout.model_validate(tomllib.loads((files(__name__) / f"{name}.toml").read_text("utf-8")))
