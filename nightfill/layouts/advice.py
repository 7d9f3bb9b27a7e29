"""Refusals that come with the settings which put them right."""

import json
from typing import Any

from nightfill.errors import NightfillError


class NeedsSettings(NightfillError):
    """A file that would load with other settings. `otherwise` names a second way out."""

    def __init__(self, cause: str, settings: dict[str, Any], otherwise: str = "") -> None:
        super().__init__(cause)
        self.settings, self.otherwise = settings, otherwise

    def explain(self, table: str) -> str:
        lines = ", ".join(f"`{line}`" for line in toml_lines(self.settings))
        return (
            f"{self} Set {lines} under {table} in nightfill.toml{self.otherwise and ', or '}{self.otherwise}."
        )


def toml_lines(settings: dict[str, Any]) -> list[str]:
    return [f"{name} = {toml_value(value)}" for name, value in settings.items()]


def toml_value(value: object) -> str:
    return json.dumps(value, separators=(", ", " = "), ensure_ascii=False)
