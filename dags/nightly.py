"""Ingests the inbox and publishes enriched histories and recommendations for the day before.

It also runs when a bundle is promoted. To run another day, trigger it with `day`.
"""

from airflow.sdk import DAG, Param, chain, get_current_context, task
from airflow.sdk.exceptions import AirflowSkipException

from nightfill.dags.wiring import BUNDLE, BUNDLE_WANTED, TABLES, dag_options, day_of_this_run
from nightfill.home import Home

home = Home.open()


# Each task imports its own step, so that parsing this file loads neither Spark nor torch.
@task
def ingest() -> None:
    from nightfill.jobs.ingest import ingest

    ingest(home)


@task
def sessionize() -> None:
    from nightfill.jobs.sessionize import sessionize

    sessionize(home, day_of_this_run(home))


@task
def enrich() -> None:
    from nightfill.jobs.enrich import enrich

    enrich(home, full=get_current_context()["params"]["full"])


@task
def recommend() -> None:
    from nightfill.jobs.recommend import recommend

    recommend(home)


@task(outlets=[TABLES])
def publish() -> None:
    from nightfill.jobs.publish import publish

    publish(home)


@task(retries=0)  # a bad file is reported only once, so a retry would turn the run green
def check_deliveries() -> None:
    from nightfill.jobs.night import check_deliveries

    check_deliveries(home)


@task(outlets=[BUNDLE_WANTED])
def request_first_training() -> None:
    if home.registry.load().current:
        raise AirflowSkipException("A bundle is serving already.")


options = dag_options(
    home.settings.schedule.nightly,
    home.settings.shop.timezone,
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
        [check_deliveries(), request_first_training()],
    )
