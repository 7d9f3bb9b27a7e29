"""The whole job in one go, on given files or on the simulated shop."""

import filecmp
import itertools
import shutil
import tempfile
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.ingest import ingest
from nightfill.jobs.intake.inbox import HIDDEN, UNFINISHED, digest, survey
from nightfill.jobs.night import check_deliveries, run_night
from nightfill.jobs.weekly.cart import train_cart
from nightfill.jobs.weekly.train import train
from nightfill.simulation import write_shop
from nightfill.steps import locked
from nightfill.storage.registry import Registry, Training


def run(home: Home, logs: Sequence[Path], catalogs: Sequence[Path] = ()) -> Training:
    """Copy the files into the home, load them, train, and publish the night of their last day."""
    with locked(home, "run"):
        for file in logs:
            _deliver(home, file, home.inbox)
        for file in catalogs:
            _deliver(home, file, home.catalog)
        ingest(home)
        day = _last_day(home)
        training = _training_since_last_delivery(home, home.registry, day) or train(home, day)
        if not _training_since_last_delivery(home, home.cart_registry):
            train_cart(home, day)
        run_night(home, day)
        return training


def demo(home: Home) -> Training:
    with locked(home, "demo"), tempfile.TemporaryDirectory() as scratch:
        inbox, catalog = Path(scratch, "inbox"), Path(scratch, "catalog")
        write_shop(inbox, catalog)
        logs, catalogs = sorted(inbox.iterdir()), sorted(catalog.iterdir())
        deliveries, arrivals = survey(home, home.lake.state().deliveries)
        held = {file.digest for file in deliveries} | {arrival.delivery.digest for arrival in arrivals}
        if held - set(map(digest, logs + catalogs)):
            raise NightfillError(f"{home.root} holds other data. Give the demo a new folder with --home.")
        return run(home, logs, catalogs)


def _deliver(home: Home, file: Path, folder: Path) -> None:
    """Copy the file under its own name: into subfolder 2, 3, ... if a different file has that name."""
    if file.name.startswith(HIDDEN) or file.name.lower().endswith(UNFINISHED):
        raise NightfillError(f"The name {file.name} marks a hidden or unfinished file. Rename it.")
    if file.resolve().is_relative_to(folder.resolve()):
        return
    if not folder.is_relative_to(home.root):
        raise NightfillError(
            f"The inbox {folder} is outside the home, so it is only read. Copy {file} there."
        )
    for place in itertools.chain([folder], (folder / str(number) for number in itertools.count(2))):
        target = place / file.name
        if not target.exists():
            place.mkdir(exist_ok=True)
            # By way of a draft, so that an interrupted copy is never taken for a short file.
            shutil.copyfile(file, home.root / "delivery.draft")
            shutil.move(home.root / "delivery.draft", target)
            return
        if filecmp.cmp(file, target, shallow=False):
            return


def _last_day(home: Home) -> date:
    deliveries = home.lake.state().deliveries
    days = [file.last_day for file in deliveries if file.status == "loaded" and file.last_day]
    if days:
        return min(max(days), home.today())
    check_deliveries(home)
    errors = [f"{file.path}: {file.error}" for file in deliveries if file.error]
    raise NightfillError(
        f"No events were loaded. {errors[-1] if errors else 'Run `nightfill validate FILE` to see why.'}"
    )


def _training_since_last_delivery(home: Home, registry: Registry, day: date | None = None) -> Training | None:
    delivered = max(file.ingested_at for file in home.lake.state().deliveries)
    for training in reversed(registry.load().history):
        if training.trained_at > delivered and (not day or training.trained_through in {day, None}):
            usable = training.recipe == home.settings.train.recipe and not training.deleted
            return training if usable else None
    return None
