"""Take back a wrong delivery, or a retraction."""

import os
from pathlib import Path

from nightfill.errors import NightfillError, Refused
from nightfill.home import Home
from nightfill.jobs.intake.changed_settings import refuse_changed_settings
from nightfill.jobs.intake.extraction import extracted
from nightfill.jobs.intake.facts import forget_unfounded_facts
from nightfill.jobs.intake.inbox import digest, recorded_path
from nightfill.jobs.intake.loading import exchange, load
from nightfill.jobs.intake.survey import Survey
from nightfill.jobs.steps import step
from nightfill.storage.address import Address
from nightfill.storage.deliveries import Delivery


@step
def retract(home: Home, file: Address) -> int:
    """Take back a file's latest delivery, and return the number of events that only it had brought."""
    with home.lake.transaction() as lake:
        delivery = _find(home, lake.deliveries, file)
        if delivery.status == "retracted":
            raise Refused(f"{delivery.path} is already retracted. For an earlier version, give its file_id.")
        delivery.status, delivery.error = "retracted", None
        removed = exchange(home, lake, lake.deliveries, staged=[], leaving=[delivery]).removed
        forget_unfounded_facts(home, lake)
        return removed


@step
def undo_retraction(home: Home, file: Address) -> Delivery:
    """Read it again, in its old place among the deliveries."""
    with home.lake.transaction() as lake, extracted(home, lake, _named(lake.deliveries, file)) as pieces:
        refuse_changed_settings(home, lake)
        survey = Survey(home, lake, pieces)
        delivery = _find(home, survey.deliveries, file)
        if delivery.status != "retracted":
            raise Refused(f"{delivery.path} is not retracted. For an earlier version, give its file_id.")
        if not (found := survey.find([delivery])):
            raise Refused(
                f"{delivery.path} has left the inbox, or was overwritten. Put it back under any name."
            )
        [restored] = load(home, lake, survey, found).deliveries
        if restored.error:
            raise NightfillError(f"{restored.path} stays retracted, since it does not load. {restored.error}")
        return restored


def _named(deliveries: list[Delivery], file: Address) -> list[Delivery]:
    return [delivery for delivery in deliveries if str(file) in (delivery.path, delivery.file_id)]


def _find(home: Home, deliveries: list[Delivery], file: Address) -> Delivery:
    """By its path from here, from the inbox or from the home; else by its file_id or its content."""
    folders = (Path.cwd(), home.inbox, home.root)
    places = [folder / file for folder in folders] if isinstance(file, Path) else []
    places = [Path(os.path.normpath(place)) if isinstance(place, Path) else place for place in places]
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
    return versions[-1]
