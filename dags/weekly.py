"""Trains both models on the events through yesterday, or through `day`, and promotes each if it earns it.
Then it writes the report. Pruning depends on nothing, so that it runs even when a training fails.

It also runs after each night that had no bundle. Only a promotion starts the nightly DAG in turn,
so a shop with too little data tries once a night.
"""

from datetime import timedelta

from airflow.sdk import DAG, chain, task
from airflow.sdk.exceptions import AirflowSkipException

from nightfill.dags.wiring import BUNDLE, BUNDLE_WANTED, dag_options, perform
from nightfill.home import Home

home = Home.open()


@task(retries=1, execution_timeout=timedelta(hours=10))
def train() -> str | None:
    return perform(home, "train")


@task(retries=1, execution_timeout=timedelta(hours=10))
def train_cart() -> None:
    perform(home, "train_cart")


@task
def write_report() -> None:
    perform(home, "write_report")


@task
def prune() -> None:
    perform(home, "prune")


@task
def publish_records() -> None:
    perform(home, "publish_records")


@task(outlets=[BUNDLE])
def announce_bundle(status: object) -> None:
    if status != "promoted":
        raise AirflowSkipException(f"The training was {status}, so there is no new bundle.")


options = dag_options(home, home.settings.schedule.weekly, BUNDLE_WANTED, run_at_once=False)
# One task at a time, since a second would only fill a worker's slot while it waits for a lock.
with DAG("nightfill_weekly", doc_md=__doc__, max_active_tasks=1, **options) as dag:
    status = train()
    announce_bundle(status)
    chain([status, train_cart()], publish_records(), write_report())
    prune()
