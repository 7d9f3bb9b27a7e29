"""Which files are new deliveries, and which are known ones that were touched, copied or moved."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import PurePath
from typing import NamedTuple

from nightfill.home import Home
from nightfill.jobs.intake.inbox import InboxFile, digest, inbox_files
from nightfill.jobs.intake.pieces import REPLACED, Piece
from nightfill.layouts.layout import IDENTITY
from nightfill.storage.deliveries import Delivery, Signature
from nightfill.storage.snapshot import Snapshot

HALF_WRITTEN = "It was read while half written, and its whole copy has replaced it."

log = logging.getLogger(__name__)


class UnreadDelivery(NamedTuple):
    delivery: Delivery
    file: InboxFile


class Survey:
    """The inbox and the SQL sources' pieces against the lake's deliveries. It changes none of them."""

    def __init__(
        self, home: Home, lake: Snapshot, pieces: Sequence[Piece] = (), retry_failed: bool = False
    ) -> None:
        known, night = [delivery.model_copy() for delivery in lake.deliveries], lake.commit.night
        files, self._pieces = inbox_files(home), {piece.path: piece for piece in pieces}
        self.files = [*files, *pieces]
        self._batch = 1 + max([night.batch if night else 0, *(delivery.batch for delivery in known)])
        self._now, self._present = datetime.now(UTC), {(file.path, file.signature) for file in self.files}
        # A failure stands until its file or its layout changes.
        tried = {
            (file.path, file.signature, file.layout.fingerprint()) for file in self.files if not retry_failed
        }
        self.deliveries = [
            d for d in known if d.status != "failed" or (d.path, d.signature, d.layout) in tried
        ]
        self._ids = {delivery.file_id for delivery in self.deliveries}
        self._by_content: dict[tuple[str, bool], list[Delivery]] = defaultdict(list)
        self._by_name: dict[str, list[Delivery]] = defaultdict(list)
        for delivery in (d for d in self.deliveries if d.status != "failed"):
            self._by_content[delivery.digest, delivery.is_catalog].append(delivery)
            self._by_name[PurePath(delivery.path).name].append(delivery)
        seen = {(delivery.path, delivery.signature) for delivery in self.deliveries}
        looked_at = (self._examine(file) for file in files if (file.path, file.signature) not in seen)
        self.unread = self._in_order([unread for unread in looked_at if unread])
        latest = {delivery.path: delivery.digest for delivery in self.deliveries}
        self.unread += [self._new(p, p.digest) for p in pieces if latest.get(p.path) != p.digest]

    def find(self, wanted: list[Delivery]) -> list[UnreadDelivery]:
        """Those whose content is still there, under its own name or another, to be read again."""
        everyone = [*self.deliveries, *(unread.delivery for unread in self.unread)]
        digests = {(delivery.path, delivery.signature): delivery.digest for delivery in everyone}
        copies: dict[tuple[str | None, bool], dict[str, InboxFile]] = defaultdict(dict)
        for file in self.files:
            copies[digests.get((file.path, file.signature)), file.is_catalog][file.path] = file
        found = []
        for delivery in wanted:
            places = copies[delivery.digest, delivery.is_catalog]
            alike = (file for file in places.values() if file.path_values == delivery.path_values)
            if copy := places.get(delivery.path) or next(alike, None):
                found.append(UnreadDelivery(_read_with(delivery, copy), copy))
        return found

    def is_outdated(self, delivery: Delivery) -> bool:
        """Whether it is a piece whose rows are others in the database now."""
        return delivery.path in self._pieces and self._pieces[delivery.path].digest != delivery.digest

    def replaced_by(self, later: UnreadDelivery) -> list[tuple[Delivery, str]]:
        """The deliveries that it takes back once it has loaded, each with the reason."""
        if not isinstance(later.file, Piece):
            return [(half, HALF_WRITTEN) for half in self._half_written(later.file)]
        versions = (d for d in self._by_name[PurePath(later.file.path).name] if d.path == later.file.path)
        # A catalog's earlier versions stay, since they tell what was on sale when.
        return [(d, REPLACED) for d in versions if d.is_loaded_log and self.is_outdated(d)]

    def _half_written(self, file: InboxFile) -> list[Delivery]:
        """Earlier readings of the file that stopped within a row, and may have invented an id or a time."""
        return [
            earlier
            for earlier in self._by_name[file.location.name]
            if earlier.status == "loaded" and (earlier.path, earlier.signature) not in self._present
            if 0 < (size := Signature.parse(earlier.signature).size) < Signature.parse(file.signature).size
            if (earlier.grew or not _ends_a_line(file, size))
            and digest(file.location, size) == earlier.digest
        ]

    def _examine(self, file: InboxFile) -> UnreadDelivery | None:
        content = digest(file.location, Signature.parse(file.signature).size)
        twins = self._by_content[content, file.is_catalog]
        same = [d for d in twins if d.path == file.path or d.path_values == file.path_values]
        if known := next((d for d in reversed(same) if self._is_the_file_of(d, file)), None):
            known.path, known.signature = file.path, file.signature
            self._present.add((file.path, file.signature))
            return None
        if same and same[-1].status == "retracted" and same[-1].rows_read:
            log.warning("%s is left out, since it is a copy of the retracted %s.", file.path, same[-1].path)
            return None
        if file.is_catalog and not all(_is_newer(file, copy) for copy in same):
            return None  # a copy of an old catalog says nothing new
        return self._new(file, content)

    def _new(self, file: InboxFile, content: str) -> UnreadDelivery:
        made_of = (file.path, content, file.layout.fingerprint())
        ids = (hashlib.sha256(repr((*made_of, turn)).encode()).hexdigest()[:16] for turn in count())
        delivery = Delivery(
            file_id=next(file_id for file_id in ids if file_id not in self._ids),
            path=file.path,
            status="loaded",
            ingested_at=self._now,
            is_catalog=file.is_catalog,
            batch=self._batch,
            digest=content,
        )
        return UnreadDelivery(_read_with(delivery, file), file)

    def _is_the_file_of(self, known: Delivery, file: InboxFile) -> bool:
        """Given the same content. A catalog or a holiday's empty file speaks again when written anew."""
        if (known.path, known.signature) in self._present:
            return False
        if known.status == "retracted" and known.rows_read:
            return True
        if _is_newer(file, known):
            versions = [d for d in self._by_name[file.location.name] if d.path == file.path]
            return known is next(reversed(versions), None) and known.rows_read > 0 and not known.is_catalog
        return known.path == file.path or known.layout == file.layout.fingerprint()

    def _in_order(self, unread: list[UnreadDelivery]) -> list[UnreadDelivery]:
        """Catalogs that were all only written anew, as by copying the home, keep their old order."""
        logs, catalogs = ([u for u in unread if u.delivery.is_catalog == wanted] for wanted in (False, True))
        turns = {delivery.digest: turn for turn, delivery in enumerate(self.deliveries)}
        if all(catalog.delivery.digest in turns for catalog in catalogs):
            catalogs.sort(key=lambda catalog: turns[catalog.delivery.digest])
        return logs + catalogs


def _read_with(delivery: Delivery, file: InboxFile) -> Delivery:
    place = {"path": file.path, "signature": file.signature, "path_values": file.path_values}
    layout = {"layout": file.layout.fingerprint(), "identity": file.layout.fingerprint(IDENTITY)}
    return delivery.model_copy(update=place | layout)


def _is_newer(file: InboxFile, known: Delivery) -> bool:
    return Signature.parse(file.signature).modified_ns > Signature.parse(known.signature).modified_ns


def _ends_a_line(file: InboxFile, size: int) -> bool:
    with file.location.open("rb") as content:
        content.seek(size - 1)
        return not {*b"\r\n"}.isdisjoint(content.read(2))
