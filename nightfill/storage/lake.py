"""Parquet tables made of immutable parts, and the commits that name the live ones.

A transaction writes new parts first and the commit last, so one that dies leaves the lake as it was.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from nightfill.errors import Damaged
from nightfill.storage.commit import Commit, Retired
from nightfill.storage.snapshot import Snapshot
from nightfill.storage.store import Store
from nightfill.storage.transaction import Transaction

FOLDER, PREVIOUS_COMMIT = "lake", "lake/commit.previous.json"
GRACE = timedelta(hours=1)


@dataclass(frozen=True)
class Lake:
    store: Store

    def snapshot(self) -> Snapshot:
        commit = Commit.load(self.store)
        if commit == Commit() and self._folders() and not self.store.exists(Commit.NAME):
            raise Damaged(self.store.path(Commit.NAME), "is missing")
        return Snapshot(self.store, commit)

    @contextmanager
    def transaction(self, grace: bool = True) -> Iterator[Transaction]:
        """Hold the home's lock. Without `grace`, all replaced parts are deleted at once."""
        before = self.snapshot().commit
        if not self.store.exists(Commit.NAME):
            before.save(self.store)  # so that parts with no commit always mean damage
        lake = Transaction(self.store, before.model_copy(deep=True), FOLDER)
        try:
            yield lake
            lake.commit.retired = _retired(before, lake.commit) if grace else {}
            if lake.commit != before:
                self.store.write(PREVIOUS_COMMIT, self.store.read(Commit.NAME) or b"")
                lake.commit.save(self.store)
        finally:
            self.sweep()

    @contextmanager
    def draft(self) -> Iterator[Transaction]:
        """A transaction that is thrown away. It needs no lock, and changes and deletes nothing."""
        with self.store.scratch() as folder:
            yield Transaction(self.store, self.snapshot().commit, folder, is_draft=True)

    def sweep(self) -> None:
        """Delete the parts that are neither live nor retired. Hold the lock, outside any transaction."""
        commit = self.snapshot().commit
        self.store.delete(*self._folders() - _folders_of(commit) - commit.retired.keys())

    def _folders(self) -> set[str]:
        found = self.store.list(FOLDER, recursive=True)
        return {name for name, info in found.items() if name.count("/") == 2 and not info.is_file}


def _folders_of(commit: Commit) -> set[str]:
    older = commit.format_1["parts"] if commit.format_1 else {}
    return commit.folders | {f"{FOLDER}/{table}/{name}" for table, names in older.items() for name in names}


def _retired(before: Commit, after: Commit) -> dict[str, Retired]:
    """A later day's night also ends the grace, or replaying a year would keep a year of lists."""
    now = Retired(datetime.now(UTC), after.day)
    kept = {
        name: then
        for name, then in before.retired.items()
        if then.day == now.day and now.at < then.at + GRACE
    }
    replaced = _folders_of(before) - _folders_of(after)
    return kept | dict.fromkeys(sorted(replaced), now)
