"""Trains a candidate on the events through yesterday, or through `day`, and promotes it if it earns it.

It also runs after each night that had no bundle. Only a promotion starts the nightly DAG in turn,
so a shop with too little data tries once a night.
"""

from datetime import timedelta

from airflow.sdk import DAG, chain, task
from airflow.sdk.exceptions import AirflowSkipException

from nightfill.dags.wiring import BUNDLE, BUNDLE_WANTED, dag_options, day_of_this_run
from nightfill.home import Home

home = Home.open()


@task(retries=1, execution_timeout=timedelta(hours=10))
def train() -> str:
    from nightfill.jobs.train import train

    return train(home, day_of_this_run(home)).status


@task
def publish_records() -> None:
    from nightfill.jobs.publish import publish_records

    publish_records(home)


@task(outlets=[BUNDLE])
def announce_bundle(status: object) -> None:
    if status != "promoted":
        raise AirflowSkipException(f"The training was {status}, so there is no new bundle.")


options = dag_options(
    home.settings.schedule.weekly, home.settings.shop.timezone, BUNDLE_WANTED, run_at_once=False
)
with DAG("nightfill_weekly", doc_md=__doc__, **options) as dag:
    status = train()
    chain(status, publish_records(), announce_bundle(status))
