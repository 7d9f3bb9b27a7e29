"""The settings of the files that are written after each night."""

import posixpath
from pathlib import PurePosixPath
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from nightfill.file_formats import ENDINGS, Format
from nightfill.section import Section

FOLDER = "exports"  # in the home, for a destination that is only a name


class Export(Section):
    to: str = Field(pattern=r"^[^\x00-\x1f]+$")
    list: str | None = None
    query: str | None = Field(None, pattern=r"^[^\x00]*$")
    format: Format | None = None
    per_row: int | None = Field(None, ge=1, le=50)

    @property
    def written_as(self) -> Format:
        return self.format or ENDINGS[PurePosixPath(self.to).suffix.lower()]

    @property
    def name_in_home(self) -> str | None:
        """None if it is written elsewhere."""
        is_elsewhere = self.to.startswith("/") or "://" in self.to
        return None if is_elsewhere else f"{FOLDER}/{PurePosixPath(self.to)}"

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.list) == bool(self.query):
            raise ValueError(f"{self.to} needs either a list or a query")
        if self.per_row and not self.list:
            raise ValueError(f"{self.to} has per_row, which is for a list")
        if not (self.format or PurePosixPath(self.to).suffix.lower() in ENDINGS):
            raise ValueError(f"{self.to} needs a format, or to end in {', '.join(ENDINGS)}")
        if ".." in self.to.split("/") or posixpath.basename(self.to) in ("", ".") or self.to[0] == "~":
            raise ValueError(f"{self.to} must name a file, with no .. or ~ in its path")
        return self


def _written_apart(exports: tuple[Export, ...]) -> tuple[Export, ...]:
    places = [posixpath.normpath(export.to) for export in exports]
    for export, place in zip(exports, places, strict=True):
        if places.count(place) > 1:
            raise ValueError(f"two of them write to {export.to}")
    return exports


Exports = Annotated[tuple[Export, ...], AfterValidator(_written_apart)]
