"""What every step does before its work: clear up after dead runs, and close what others could read."""

import stat
from pathlib import Path

from nightfill.home import Home
from nightfill.jobs.upkeep.integrity import records
from nightfill.storage.address import name_within
from nightfill.storage.record import SPARES
from nightfill.storage.store import SCRATCH
from nightfill.storage.temporary import temporary_store

OWN_FOLDERS = ("lake", "bundles", "cart_bundles", "reports", SPARES, SCRATCH)


def tidy(home: Home) -> None:
    """Hold the home's lock."""
    _close_to_others(home)
    home.lake.sweep()
    for store in (home.store, temporary_store()):
        store.clear_dead_scratch()


def _close_to_others(home: Home) -> None:
    """Not the home itself: it may hold the user's other files, and the embedded Postgres must enter it."""
    if not isinstance(home.root, Path):
        return
    store, inside = home.store, [name_within(home.root, folder) for folder in (home.inbox, home.catalog)]
    store.close_to_others(*filter(None, inside), *records(home))
    for folder in filter(store.exists, OWN_FOLDERS):
        if (home.root / folder).stat().st_mode & stat.S_IRWXO:
            store.close_to_others(*store.list(folder, recursive=True), folder)
