"""Ingests the inbox and publishes enriched histories and recommendations for the day before.

A scheduled run waits `schedule.wait_minutes` for the day's delivery, then publishes without it and fails.
It also runs when a bundle is promoted. To run another day, trigger it with `day`.
"""

from airflow.sdk import DAG, Param, chain, get_current_context, task
from airflow.sdk.exceptions import AirflowSkipException

from nightfill.dags.wiring import (
    BUNDLE,
    BUNDLE_WANTED,
    TABLES,
    dag_options,
    day_of_this_run,
    due_time_of_this_run,
)
from nightfill.errors import NightfillError
from nightfill.home import Home

home = Home.open()
poke_seconds = min(300, 5 * home.settings.schedule.wait_minutes + 1)  # a dozen looks at least


# Each task imports its own step, so that parsing this file loads neither Spark nor torch.
@task.sensor(mode="reschedule", poke_interval=poke_seconds)
def ingest() -> bool:
    """Only a file's rows tell which day it is for, so each look loads what has arrived."""
    from nightfill.jobs.monitoring.schedule import keeps_waiting
    from nightfill.jobs.nightly.ingest import ingest

    day, due = day_of_this_run(home), due_time_of_this_run()
    ingest(home)
    return not (due and keeps_waiting(home, day, due))


@task
def sessionize() -> None:
    from nightfill.jobs.nightly.sessionize import sessionize

    sessionize(home, day_of_this_run(home))


@task
def enrich() -> None:
    from nightfill.jobs.nightly.enrich import enrich

    enrich(home, full=get_current_context()["params"]["full"])


@task
def recommend() -> None:
    from nightfill.jobs.nightly.recommend import recommend

    recommend(home)


@task(outlets=[TABLES])
def publish() -> None:
    from nightfill.jobs.nightly.publish import publish

    publish(home)


@task
def write_exports() -> None:
    from nightfill.jobs.nightly.exports import write_any_exports

    write_any_exports(home)


@task(retries=0)
def check_arrival() -> None:
    from nightfill.jobs.monitoring.schedule import missing_day

    day, due = day_of_this_run(home), due_time_of_this_run()
    if due and (missing := missing_day(home, day, due)):
        raise NightfillError(
            f"The delivery for {missing} is missing, so the night was published without it. "
            f"Put it in {home.inbox}, then clear this run or leave it to the next night."
        )


@task(retries=0)  # a bad file is reported only once, so a retry would turn the run green
def check_deliveries() -> None:
    from nightfill.jobs.monitoring.checks import check_deliveries

    check_deliveries(home)


@task(retries=0)
def check_output() -> None:
    from nightfill.jobs.monitoring.checks import check_output

    check_output(home)


@task(outlets=[BUNDLE_WANTED])
def request_first_training() -> None:
    if home.registry.load().current:
        raise AirflowSkipException("A bundle is serving already.")


options = dag_options(
    home,
    home.settings.schedule.nightly,
    BUNDLE,
    run_at_once=True,
    full=Param(False, type="boolean", description="Refill every shopper."),
)
with DAG("nightfill_nightly", doc_md=__doc__, **options) as dag:
    chain(
        ingest(),
        sessionize(),
        enrich(),
        recommend(),
        publish(),
        [write_exports(), check_arrival(), check_deliveries(), check_output(), request_first_training()],
    )
