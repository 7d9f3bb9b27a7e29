"""Undo a wrong delivery."""

import os
from pathlib import Path

from nightfill.errors import Refused
from nightfill.home import Home
from nightfill.jobs.intake.inbox import digest, recorded_path
from nightfill.jobs.intake.store import replace_files
from nightfill.steps import step
from nightfill.storage.deliveries import Delivery


@step
def retract(home: Home, file: Path) -> int:
    """Take back a file's latest delivery, and return the number of events that only it had brought."""
    with home.lake.commit() as state:
        delivery = _find(home, state.deliveries, file)
        delivery.status, delivery.error = "retracted", None
        if delivery.is_catalog:
            state.listed_from = None
        return replace_files(home, state, [delivery], []).removed


def _find(home: Home, deliveries: list[Delivery], file: Path) -> Delivery:
    """By its path from here, from the inbox or from the home; else by its file_id or its content."""
    places = [Path(os.path.normpath(folder / file)) for folder in (Path.cwd(), home.inbox, home.root)]
    paths = [recorded_path(home, place) for place in (*places, file.resolve())]
    versions = next(filter(None, ([d for d in deliveries if d.path == path] for path in paths)), [])
    versions = versions or [delivery for delivery in deliveries if delivery.file_id == str(file)]
    if not versions and (content := digest(file)):
        versions = [delivery for delivery in deliveries if delivery.digest == content]
    if not versions:
        raise Refused(f"{file} was never delivered. Give a path or a file_id from the `files` table.")
    if len({delivery.path for delivery in versions}) > 1:
        copies = ", ".join(sorted({delivery.path for delivery in versions}))
        raise Refused(f"{file} was delivered under several names. Give one of them: {copies}.")
    if versions[-1].status == "retracted":
        raise Refused(f"{versions[-1].path} is already retracted. For an earlier version, give its file_id.")
    return versions[-1]
