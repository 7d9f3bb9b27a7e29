"""Ingests the inbox and publishes enriched histories and recommendations for the day before.

A scheduled run waits `schedule.wait_minutes` for the day's delivery, then publishes without it and fails.
It also runs when a bundle is promoted. To run another day, trigger it with `day`.
"""

from airflow.sdk import DAG, Param, chain, task
from airflow.sdk.exceptions import AirflowSkipException

from nightfill.dags.wiring import BUNDLE, BUNDLE_WANTED, TABLES, dag_options, perform
from nightfill.home import Home
from nightfill.jobs.scheduled import WAITING

home = Home.open()
poke_seconds = min(300, 5 * home.settings.schedule.wait_minutes + 1)  # a dozen looks at least


@task.sensor(mode="reschedule", poke_interval=poke_seconds)
def ingest() -> bool:
    return perform(home, "ingest") != WAITING


@task
def sessionize() -> None:
    perform(home, "sessionize")


@task
def enrich() -> None:
    perform(home, "enrich")


@task
def recommend() -> None:
    perform(home, "recommend")


@task(outlets=[TABLES])
def publish() -> None:
    perform(home, "publish")


@task
def write_exports() -> None:
    from nightfill.jobs.nightly.exports import write_any_exports

    write_any_exports(home)


@task(retries=0)
def check_arrival() -> None:
    perform(home, "check_arrival")


@task(retries=0)  # a bad file is reported only once, so a retry would turn the run green
def check_deliveries() -> None:
    perform(home, "check_deliveries")


@task(retries=0)
def check_output() -> None:
    perform(home, "check_output")


@task(outlets=[BUNDLE_WANTED])
def request_first_training() -> None:
    if perform(home, "current_bundle"):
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
