"""Which files in the inbox and the catalog folder are new, and which were read under other settings."""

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
from nightfill.layouts.layout import IDENTITY, CatalogLayout, LogLayout
from nightfill.storage.deliveries import Delivery
from nightfill.storage.lake import State

HIDDEN = (".", "_", "~")
UNFINISHED = (
    *("~", ".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download"),
    *(".upload", ".uploading", ".inprogress", "._copying_"),
)


@dataclass(frozen=True)
class Arrival:
    file: Path
    layout: LogLayout | CatalogLayout
    delivery: Delivery
    signature: str

    @property
    def size(self) -> int:
        return int(self.signature.partition(":")[0] or 0)

    def has_changed(self) -> bool:
        return _signature(self.file) != self.signature


def survey(
    home: Home, known: list[Delivery], retry_failed: bool = False
) -> tuple[list[Delivery], list[Arrival]]:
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
        if not retry_failed and (failure := failed.get((path, signature, read_with))):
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
            is_catalog=isinstance(layout, CatalogLayout),
            batch=batch,
            digest=content,
            signature=signature,
            layout=read_with,
            identity=layout.fingerprint(IDENTITY),
        )
        arrivals.append(Arrival(file, layout, delivery, signature))
    return [d for d in standing if d.status != "failed" or d.file_id in still_failed], arrivals


def revisit(home: Home, wanted: list[Delivery], surveyed: list[Delivery]) -> list[Arrival]:
    """Those of the `wanted` deliveries whose content is still there, under its own name or another."""
    digests = {(delivery.path, delivery.signature): delivery.digest for delivery in surveyed}
    places: dict[tuple[str, bool], dict[str, tuple[Path, LogLayout | CatalogLayout, str]]] = {}
    for file, layout in _files(home):
        path, signature = recorded_path(home, file), _signature(file)
        content = digests.get((path, signature), ""), isinstance(layout, CatalogLayout)
        places.setdefault(content, {})[path] = file, layout, signature
    arrivals = []
    for delivery in wanted:
        if copies := places.get((delivery.digest, delivery.is_catalog)):
            file, layout, signature = copies.get(delivery.path) or next(iter(copies.values()))
            today = under_todays_layout(home, delivery)
            arrivals.append(Arrival(file, layout, today, signature))
    return arrivals


def under_todays_layout(home: Home, delivery: Delivery) -> Delivery:
    """With the fingerprints of the layout that the settings now give its path."""
    settings, file = home.settings.input, home.root / delivery.path
    if delivery.is_catalog:
        layout: LogLayout | CatalogLayout = settings.catalog_layout()
    elif file.is_relative_to(home.inbox):
        layout = settings.source_for(file.relative_to(home.inbox).as_posix())
    else:
        return delivery.model_copy()  # it came through an earlier inbox, of which the settings say nothing
    return delivery.model_copy(
        update={"layout": layout.fingerprint(), "identity": layout.fingerprint(IDENTITY)}
    )


def read_otherwise(home: Home, state: State) -> list[Delivery]:
    """The loaded files that were read in another time zone or layout than today's."""
    rezoned = state.timezone != home.settings.shop.timezone
    loaded = (file for file in state.deliveries if file.status == "loaded")
    return [
        f for f in loaded if (rezoned and not f.is_catalog) or f.layout != under_todays_layout(home, f).layout
    ]


def refuse_changed_settings(home: Home) -> None:
    state, zone = home.lake.state(), home.settings.shop.timezone
    if changed := read_otherwise(home, state):
        last = min(state.day or home.day_to_run(None), home.today())
        first = min([last, *(file.first_day for file in changed if file.first_day)])
        cause = (
            f"The lake's days were cut in {state.timezone}, but shop.timezone is {zone}"
            if state.timezone != zone
            else f"The [input] settings changed for {len(changed)} loaded file(s), such as {changed[0].path}"
        )
        raise NightfillError(
            f"{cause}. Undo the change, or rebuild with `nightfill backfill --from {first} --to {last}`."
        )


def logs_in_inbox(home: Home) -> Iterator[tuple[Path, LogLayout]]:
    if not home.inbox.is_dir():
        raise NightfillError(f"The inbox {home.inbox} is not a folder. Create it, or correct input.inbox.")
    for file in _finished(home.inbox):
        yield file, home.settings.input.source_for(file.relative_to(home.inbox).as_posix())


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


def _files(home: Home) -> Iterator[tuple[Path, LogLayout | CatalogLayout]]:
    yield from logs_in_inbox(home)
    if home.catalog.is_dir():
        for file in sorted(_finished(home.catalog), key=os.path.getmtime):  # the newest has the last word
            yield file, home.settings.input.catalog_layout()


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
