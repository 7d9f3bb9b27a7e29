"""What fails a night after it has published."""

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.monitoring.vitals import Vitals
from nightfill.jobs.steps import step
from nightfill.storage.runs import Runs


def check_night(home: Home) -> None:
    check_deliveries(home)
    check_output(home)


@step
def check_deliveries(home: Home) -> None:
    """Fail once for each file that could not be read."""
    failed = [delivery for delivery in home.lake.snapshot().deliveries if delivery.status == "failed"]
    with Runs.editing(home.store) as record:
        unreported = [delivery for delivery in failed if delivery.file_id not in record.reported_files]
        record.reported_files = [delivery.file_id for delivery in failed]
    if unreported:
        first, others = unreported[0], len(unreported) - 1
        raise NightfillError(
            f"{first.path} was not loaded. {first.error}"
            + (f" `nightfill status` names {others} more." if others else "")
        )


def check_output(home: Home) -> None:
    if alarm := Vitals.load(home.store).output_alarm:
        raise NightfillError(alarm)
