"""The user's files in the inbox and the catalog folder. They are only ever read."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.layouts.formats import path_values
from nightfill.layouts.layout import CatalogLayout, LogLayout
from nightfill.storage.deliveries import Signature

HIDDEN = (".", "_", "~", "lost+found")
UNFINISHED = (
    *("~", ".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download"),
    *(".upload", ".uploading", ".inprogress", "._copying_"),
)


@dataclass(frozen=True)
class InboxFile:
    location: Path
    path: str  # as deliveries record it
    signature: str
    layout: LogLayout | CatalogLayout
    error: str | None = None  # it is a folder that cannot be listed

    @property
    def is_catalog(self) -> bool:
        return isinstance(self.layout, CatalogLayout)

    @property
    def path_values(self) -> dict[str, str]:
        return path_values(self.location, self.layout)

    def has_changed(self) -> bool:
        return _signature(self.location) != self.signature


def inbox_files(home: Home) -> list[InboxFile]:
    """The logs, then the catalogs, of which the one modified last has the last word."""
    settings = home.settings.input
    if not os.access(home.inbox, os.R_OK | os.X_OK) or not home.inbox.is_dir():
        raise NightfillError(f"The inbox {home.inbox} cannot be read. Create it, or correct input.inbox.")

    def found(file: Path, error: str | None, layout: LogLayout | CatalogLayout) -> InboxFile:
        return InboxFile(file, recorded_path(home, file), _signature(file), layout, error)

    logs = [
        found(file, error, settings.source_for(file.relative_to(home.inbox).as_posix()))
        for file, error in _walk(home.inbox)
    ]
    catalogs = [
        found(*entry, settings.catalog_layout()) for entry in _walk(home.catalog) if home.catalog.exists()
    ]
    return logs + sorted(catalogs, key=lambda file: Signature.parse(file.signature).modified_ns)


def is_ignored(name: str) -> bool:
    return name.startswith(HIDDEN) or name.lower().endswith(UNFINISHED)


def recorded_path(home: Home, file: Path) -> str:
    return os.fsencode(file).removeprefix(os.fsencode(home.root) + b"/").decode(errors="backslashreplace")


def digest(file: Path, size: int | None = None) -> str:
    """Of the content, or of its first bytes. Empty if it cannot be opened: reading then gives the cause."""
    with suppress(OSError), file.open("rb") as content:
        left, found = os.fstat(content.fileno()).st_size if size is None else size, hashlib.sha256()
        while block := content.read(min(left, 2**20)):
            found.update(block)
            left -= len(block)
        return found.hexdigest()
    return ""


def _signature(file: Path) -> str:
    with suppress(OSError):
        stat = file.stat()
        return str(Signature(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return str(Signature(0, 0, 0))


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[tuple[Path, str | None]]:
    if folder.resolve() in above:  # a link that leads back up
        return
    try:
        entries = [entry for entry in os.scandir(folder) if not is_ignored(entry.name)]
        kinds = sorted((entry.name, entry.is_dir()) for entry in entries if entry.is_dir() or entry.is_file())
    except OSError as error:
        yield folder, f"The folder cannot be listed ({error.strerror}). Make it readable, or move it away."
        return
    for name, is_folder in kinds:
        yield from _walk(folder / name, (*above, folder.resolve())) if is_folder else [(folder / name, None)]
