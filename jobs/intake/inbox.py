"""The user's files in the inbox and the catalog folder. They are only ever read."""

import hashlib
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.layouts.formats import path_values
from nightfill.layouts.layout import CatalogLayout, LogLayout
from nightfill.storage.address import Address, BucketPath, name_within
from nightfill.storage.bucket import objects
from nightfill.storage.deliveries import Signature

if TYPE_CHECKING:
    from obstore import ObjectMeta

HIDDEN = (".", "_", "~", "lost+found")
UNFINISHED = (
    *("~", ".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download"),
    *(".upload", ".uploading", ".inprogress", "._copying_"),
)


@dataclass(frozen=True)
class InboxFile:
    location: Address
    path: str  # as deliveries record it
    signature: str
    layout: LogLayout | CatalogLayout
    error: str | None = None  # it is a folder that cannot be listed

    @property
    def is_catalog(self) -> bool:
        return isinstance(self.layout, CatalogLayout)

    @property
    def path_values(self) -> dict[str, str]:
        return path_values(PurePath(str(self.location)), self.layout)

    def has_changed(self) -> bool:
        return _signature(self.location) != self.signature


def inbox_files(home: Home) -> list[InboxFile]:
    """The logs, then the catalogs, of which the one modified last has the last word."""
    settings, inbox = home.settings.input, home.inbox
    if isinstance(inbox, Path) and not (os.access(inbox, os.R_OK | os.X_OK) and inbox.is_dir()):
        raise NightfillError(f"The inbox {inbox} cannot be read. Create it, or correct input.inbox.")

    def found(
        file: Address, signature: str, error: str | None, layout: LogLayout | CatalogLayout
    ) -> InboxFile:
        return InboxFile(file, recorded_path(home, file), signature, layout, error)

    logs = [
        found(file, signature, error, settings.source_for(name_within(home.inbox, file) or "."))
        for file, signature, error in _entries(home.inbox)
    ]
    catalogs = [found(*entry, settings.catalog_layout()) for entry in _entries(home.catalog)]
    return logs + sorted(catalogs, key=lambda file: Signature.parse(file.signature).modified_ns)


def is_ignored(name: str) -> bool:
    return name.startswith(HIDDEN) or name.lower().endswith(UNFINISHED)


def recorded_path(home: Home, file: Address) -> str:
    return os.fsencode(str(file).removeprefix(f"{home.root}/")).decode(errors="backslashreplace")


def digest(file: Address, size: int | None = None) -> str:
    """Of the content, or of its first bytes. Empty if it cannot be opened: reading then gives the cause."""
    with suppress(OSError), file.open("rb") as content:
        left, found = sys.maxsize if size is None else size, hashlib.sha256()
        while block := content.read(min(left, 2**20)):
            found.update(block)
            left -= len(block)
        return found.hexdigest()
    return ""


def _signature(file: Address) -> str:
    if isinstance(file, Path):
        with suppress(OSError):
            stat = file.stat()
            return str(Signature(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    elif meta := objects.head(file):
        return _object_signature(meta)
    return str(Signature(0, 0, 0))


def _object_signature(meta: ObjectMeta) -> str:
    """Its tag tells two uploads of one second apart."""
    tag = zlib.crc32((meta["e_tag"] or "").strip('"').encode())
    return str(Signature(meta["size"], objects.modified_ns(meta), tag))


def _entries(folder: Address) -> Iterator[tuple[Address, str, str | None]]:
    """Each file, its signature and any error, in the same order on a disk and in a bucket."""
    if isinstance(folder, Path):
        yield from ((file, _signature(file), error) for file, error in _walk(folder) if folder.exists())
        return
    for meta in sorted(objects.under(folder), key=lambda meta: meta["path"].split("/")):
        file = BucketPath(folder.bucket, meta["path"])
        if not any(map(is_ignored, (name_within(folder, file) or "").split("/"))):
            yield file, _object_signature(meta), None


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
