"""Take a home to another folder or bucket. It works in one place at a time, and a cut move can be rerun."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from nightfill.database.cluster import Cluster
from nightfill.errors import NightfillError, Refused
from nightfill.home import SETTINGS_FILE, Home
from nightfill.jobs.intake.inbox import inbox_files
from nightfill.jobs.steps import locked, prepare
from nightfill.jobs.upkeep.integrity import records, verify
from nightfill.jobs.upkeep.tidying import OWN_FOLDERS, tidy
from nightfill.progress import track
from nightfill.storage.address import Address, name_within
from nightfill.storage.identity import Identity, home_id
from nightfill.storage.moved import MOVED, moved_to, note_move
from nightfill.storage.pseudonyms import KEY_FILE
from nightfill.storage.runs import HOME_LOCK, TRAINING_LOCK
from nightfill.storage.store import SCRATCH, Store

AT_ONCE = 8  # files
WORKING_FILE = re.compile(rf"{SCRATCH}/[0-9a-f]{{32}}\b")


@dataclass(frozen=True)
class Moved:
    home: Home
    left: list[Address]  # the folders that stay behind with shoppers' data in them


def move(home: Home, destination: Address) -> Moved:
    """The user's own files are copied if they are inside the home, and never deleted."""
    new = Home(destination, home.settings)
    _refuse_unfit(home, new)
    with home.store.lock(TRAINING_LOCK, "move"), locked(home, "move"):
        if not moved_to(home.store):
            tidy(home)
            prepare(home)
            verify(home, thorough=True)
            _copy(home, new)
            note_move(home.store, destination)  # from here on, no step runs in the old place
        if not _is_home(new.store):
            _copy_file(home.store, new.store, SETTINGS_FILE)
            new.store.delete(MOVED)
        for name in _own_names(home):
            home.store.delete(name)
    left = [folder for folder in _delivery_folders(home, new) if _has_files(home, folder)]
    if isinstance(home.root, Path) and (cluster := Cluster(home.root)).folder.exists():
        cluster.stop()
        left.append(cluster.folder)
    return Moved(new, left)


def _refuse_unfit(home: Home, new: Home) -> None:
    if (gone := moved_to(home.store)) and gone != str(new.root):
        raise Refused(f"This home has moved to {gone}. Give that as --home.")
    if name_within(home.root, new.root) is not None or name_within(new.root, home.root) is not None:
        raise Refused("A home cannot move into itself, or into a folder above it. Name another place.")
    if not isinstance(new.root, Path) and not home.settings.database.url:
        raise Refused("A home in a bucket has no embedded Postgres. Set database.url, then move it.")
    for folder in _delivery_folders(home, new):
        if not (name := name_within(home.root, folder)) or ".." in name.split("/"):
            raise Refused(f"{folder} is named from the home but is not in it. Give its full address instead.")
    if gone:
        if not new.store.exists(Identity.NAME):
            raise Refused(
                f"{gone} no longer holds the home that was moved there, so nothing is deleted here."
            )
        return
    if _is_home(new.store):
        raise Refused(f"{new.root} is a home already. Name another place.")
    ours = Identity.load(home.store).home_id
    if not ours or Identity.load(new.store).home_id != ours:  # else it holds what a cut move left
        for name in _own_names(home):
            # The check of locks may have left working files there.
            if any(not WORKING_FILE.match(file) for file in _files(new.store, name)):
                raise Refused(f"{new.store.path(name)} is in the way. Name a new or empty place.")


def _copy(home: Home, new: Home) -> None:
    old, store = home.store, new.store
    home_id(old)
    if isinstance(new.root, Path):
        new.root.mkdir(0o701, parents=True, exist_ok=True)
    store.check_locks()
    with store.lock(HOME_LOCK, "move"):
        _copy_file(old, store, Identity.NAME)  # first, so that the next try knows what it finds
        for name in _own_names(home):
            if name != Identity.NAME:
                store.delete(name)
        names = [file for name in _own_names(home) if name != SCRATCH for file in _files(old, name)]
        with ThreadPoolExecutor(AT_ONCE) as pool:
            for copying in track([pool.submit(_copy_file, old, store, n) for n in names], "Copying"):
                copying.result()
        signatures = _copy_deliveries(home, new)
        with new.lake.transaction() as lake:
            lake.reseal()
            if deliveries := lake.deliveries:  # so that no night takes the copies for new files
                for delivery in deliveries:
                    delivery.signature = signatures.get(
                        (delivery.path, delivery.signature), delivery.signature
                    )
                lake.save_deliveries(deliveries)
        verify(new)


def _copy_deliveries(home: Home, new: Home) -> dict[tuple[str, str], str]:
    """In order, since the catalog that was modified last has the last word. Gives the new signatures."""
    folders = _delivery_folders(home, new)
    files = [file for file in inbox_files(home) if any(name_within(each, file.location) for each in folders)]
    for folder in folders:
        new.store.make_folder(name_within(home.root, folder) or "")
    for file in track(files, "Copying deliveries"):
        if file.error:
            raise NightfillError(f"{file.path}: {file.error}")
        if not new.store.exists(file.path):
            _copy_file(home.store, new.store, file.path)
        elif new.store.checksum(file.path) != home.store.checksum(file.path):
            raise NightfillError(f"{new.store.path(file.path)} differs from this home's. Remove it first.")
    now = {file.path: file.signature for file in inbox_files(new)}
    return {(file.path, file.signature): now[file.path] for file in files if not file.has_changed()}


def _copy_file(old: Store, new: Store, name: str) -> None:
    is_secret = name in (KEY_FILE, SETTINGS_FILE)
    with (
        (old.address / name).open("rb") as original,
        new.writing(name, 0o600 if is_secret else 0o660) as copy,
    ):
        shutil.copyfileobj(original, copy, 2**22)
    if new.checksum(name) != old.checksum(name):
        raise NightfillError(f"The copy of {old.path(name)} differs from it. Run the command again.")


def _delivery_folders(home: Home, new: Home) -> list[Address]:
    """Those that the settings name from the home. The others stay where they are."""
    return [old for old, now in ((home.inbox, new.inbox), (home.catalog, new.catalog)) if old != now]


def _own_names(home: Home) -> list[str]:
    exports = filter(None, (export.name_in_home for export in home.settings.exports))
    return [*OWN_FOLDERS, KEY_FILE, *exports, *(name for name in records(home) if "/" not in name)]


def _files(store: Store, name: str) -> list[str]:
    """That file, or those under that folder."""
    if store.info(name).is_file:
        return [name]
    return [file for file, info in store.list(name, recursive=True).items() if info.is_file]


def _has_files(home: Home, folder: Address) -> bool:
    return bool((name := name_within(home.root, folder)) and _files(home.store, name))


def _is_home(store: Store) -> bool:
    return store.exists(SETTINGS_FILE) and not moved_to(store)
