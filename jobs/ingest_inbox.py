"""Which files in the inbox and the catalog folder have not been delivered yet."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.layouts.layout import Catalog, Layout
from nightfill.storage.deliveries import Delivery

HIDDEN = (".", "_", "~")
UNFINISHED = (
    *("~", ".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download"),
    *(".upload", ".uploading", ".inprogress", "._copying_"),
)


@dataclass(frozen=True)
class Arrival:
    file: Path
    layout: Layout | Catalog
    delivery: Delivery

    @property
    def size(self) -> int:
        return int(self.delivery.signature.partition(":")[0] or 0)


def survey(home: Home, known: list[Delivery]) -> tuple[list[Delivery], list[Arrival]]:
    """The deliveries that still stand, and the files to read. A failure stands until its file is replaced."""
    standing = [delivery.model_copy() for delivery in known]
    accepted = {delivery.path: delivery for delivery in standing if delivery.status != "failed"}
    versions = Counter(delivery.path for delivery in standing if delivery.status != "failed")
    failed = {(d.path, d.signature, d.layout): d for d in standing if d.status == "failed"}
    batch, now = max((delivery.batch for delivery in known), default=0) + 1, datetime.now(UTC)
    arrivals, still_failed = [], set()
    for file, layout in _files(home):
        path, signature, read_with = recorded_path(home, file), _signature(file), layout.fingerprint()
        previous = accepted.get(path)
        if previous and previous.signature == signature:
            continue
        if failure := failed.get((path, signature, read_with)):
            still_failed.add(failure.file_id)
            continue
        content = digest(file)
        if previous and previous.digest == content:
            previous.signature = signature
            continue
        delivery = Delivery(
            file_id=hashlib.sha256(repr((path, content, read_with, versions[path])).encode()).hexdigest()[
                :16
            ],
            path=path,
            status="loaded",
            ingested_at=now,
            is_catalog=isinstance(layout, Catalog),
            batch=batch,
            digest=content,
            signature=signature,
            layout=read_with,
        )
        arrivals.append(Arrival(file, layout, delivery))
    return [d for d in standing if d.status != "failed" or d.file_id in still_failed], arrivals


def recorded_path(home: Home, file: Path) -> str:
    path = file.relative_to(home.root) if file.is_relative_to(home.root) else file
    return os.fsencode(path).decode(errors="backslashreplace")


def digest(file: Path) -> str:
    """Empty if the file cannot be opened: reading it then fails with the cause."""
    with suppress(OSError), file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
    return ""


def _signature(file: Path) -> str:
    with suppress(OSError):
        stat = file.stat()
        return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"
    return ""


def _files(home: Home) -> Iterator[tuple[Path, Layout | Catalog]]:
    settings = home.settings.input
    if not home.inbox.is_dir():
        raise NightfillError(f"The inbox {home.inbox} is not a folder. Create it, or correct input.inbox.")
    for file in _finished(home.inbox):
        yield file, settings.source_for(file.relative_to(home.inbox).as_posix())
    if home.catalog.is_dir():
        for file in sorted(_finished(home.catalog), key=os.path.getmtime):  # the newest has the last word
            yield file, settings.catalog_layout()


def _finished(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if folder.resolve() in above:  # a link that leads back up
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise NightfillError(f"Cannot list {folder}: {error.strerror}. Make it readable.") from None
    for entry in entries:
        if entry.name.startswith(HIDDEN) or entry.name.lower().endswith(UNFINISHED):
            continue
        if entry.is_dir():
            yield from _finished(entry, (*above, folder.resolve()))
        elif entry.is_file():
            yield entry
