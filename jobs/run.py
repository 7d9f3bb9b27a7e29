"""The whole job in one go, on given files or on the simulated shop."""

import itertools
import shutil
import tempfile
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from nightfill.database.connection import address
from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.intake.inbox import digest, is_ignored
from nightfill.jobs.intake.strays import last_trading_day
from nightfill.jobs.intake.survey import Survey
from nightfill.jobs.monitoring.checks import check_deliveries
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.night import run_night
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.jobs.steps import locked
from nightfill.jobs.training.cart import train_cart
from nightfill.jobs.training.train import train
from nightfill.simulation import write_shop
from nightfill.storage.address import Address, name_within
from nightfill.storage.registry import Registry, Training
from nightfill.storage.scans import count_by
from nightfill.storage.schemas import IS_ACTIVITY


def run(home: Home, logs: Sequence[Path], catalogs: Sequence[Path] = ()) -> Training:
    """Copy the files into the home, load them, train, and publish the night of their last day."""
    address(home)  # a database.url that is wrong or lacking must show now, not after the training
    with locked(home, "run"):
        for files, folder in ((logs, home.inbox), (catalogs, home.catalog)):
            for file in files:
                _deliver(home, file, folder)
        ingest(home)
        day = _last_day(home)
        sessionize(home, day)  # so that both trainings and the night read the same histories
    training = _training_since_last_delivery(home, home.registry, day) or train(home, day)
    if not _training_since_last_delivery(home, home.cart_registry):
        train_cart(home, day)
    run_night(home, day)
    return training


def demo(home: Home) -> Training:
    with tempfile.TemporaryDirectory() as scratch:
        inbox, catalog = Path(scratch, "inbox"), Path(scratch, "catalog")
        write_shop(inbox, catalog, shoppers=600, items=200, days=120)
        logs, catalogs = sorted(inbox.iterdir()), sorted(catalog.iterdir())
        survey = Survey(home, home.lake.snapshot())
        held = {
            delivery.digest
            for delivery in (*survey.deliveries, *(unread.delivery for unread in survey.unread))
        }
        if home.settings.input.sql or held - set(map(digest, logs + catalogs)):
            raise NightfillError(f"{home.root} holds other data. Give the demo a new folder with --home.")
        return run(home, logs, catalogs)


def _deliver(home: Home, file: Path, folder: Address) -> None:
    """Copy the file under its own name: into subfolder 2, 3, ... if a different file has that name.

    Folders such as event=view/ come along, since they are columns.
    """
    if is_ignored(file.name):
        raise NightfillError(f"The name {file.name} marks a hidden or unfinished file. Rename it.")
    if name_within(folder.resolve(), file.resolve()):
        return
    if (inside := name_within(home.root, folder)) is None:
        raise NightfillError(
            f"The inbox {folder} is outside the home, so it is only read. Copy {file} there."
        )
    columns = list(itertools.takewhile(lambda name: "=" in name, reversed(file.absolute().parent.parts)))[
        ::-1
    ]
    for place in itertools.chain([""], map(str, itertools.count(2))):
        target = str(Path(inside, place, *columns, file.name))
        if not home.store.exists(target):
            with file.open("rb") as original, home.store.writing(target) as copy:
                shutil.copyfileobj(original, copy)
            return
        if digest(file) == digest(home.root / target):
            return


def _last_day(home: Home) -> date:
    lake = home.lake.snapshot()
    if day := last_trading_day(count_by("day", lake.dataset("events").filter(IS_ACTIVITY))):
        return min(day, home.today())
    check_deliveries(home)
    errors = [f"{delivery.path}: {delivery.error}" for delivery in lake.deliveries if delivery.error]
    raise NightfillError(
        f"No events were loaded. {errors[-1] if errors else 'Run `nightfill validate FILE` to see why.'}"
    )


def _training_since_last_delivery(home: Home, registry: Registry, day: date | None = None) -> Training | None:
    delivered = max(delivery.ingested_at for delivery in home.lake.snapshot().deliveries)
    for training in reversed(registry.load().history):
        if training.trained_at > delivered and (not day or training.trained_through in {day, None}):
            usable = training.recipe == home.settings.train.recipe and not training.deleted
            return training if usable else None
    return None
