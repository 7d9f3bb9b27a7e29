import json
import os
import shutil
import subprocess
import sys
from datetime import date, datetime
from pathlib import Path

import pytest

from nightfill.errors import NightfillError
from nightfill.setup import create_home
from nightfill.storage.night import Night

DESCRIBE = """
import json, runpy, sys
dags = [runpy.run_path(path)["dag"] for path in sys.argv[1:]]
print(json.dumps({
    "heavy": sorted({"torch", "pyspark", "numba", "matplotlib"} & set(sys.modules)),
    **{
        dag.dag_id: {
            "cron": [dag.timetable.timetable.expression, str(dag.timetable.timetable.timezone)],
            "limits": [dag.catchup, dag.max_active_runs],
            "next": {task.task_id: sorted(task.downstream_task_ids) for task in dag.tasks},
            "not_retried": [task.task_id for task in dag.tasks if not task.retries],
            "no_timeout": [task.task_id for task in dag.tasks if not task.execution_timeout],
            "no_alert": [task.task_id for task in dag.tasks if not task.on_failure_callback],
        }
        for dag in dags
    },
}))
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return create_home(tmp_path_factory.mktemp("home"), timezone="Asia/Tokyo")


@pytest.fixture(scope="module")
def parsed(shop, tmp_path_factory):
    """The DAG files, copied as into an existing Airflow and read in a new process."""
    airflow = tmp_path_factory.mktemp("airflow")
    folder = shutil.copytree(Path(__file__).parents[1] / "dags", airflow / "dags")
    variables = {
        "AIRFLOW_HOME": str(airflow),
        "NIGHTFILL_HOME": str(shop.root),
        "NIGHTFILL_SCHEDULE__NIGHTLY": "30 1 * * *",
        "NIGHTFILL_SCHEDULE__ALERT_EMAILS": '["ops@example.com"]',
    }
    command = [sys.executable, "-c", DESCRIBE, folder / "nightly.py", folder / "weekly.py"]
    return json.loads(subprocess.check_output(command, env=os.environ | variables).splitlines()[-1])


@pytest.fixture(scope="module")
def resolve(shop, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIRFLOW_HOME", str(tmp_path_factory.mktemp("airflow")))
        from nightfill.dags.wiring import resolve_day

    def resolve(run_after, logical_date=None, asked=None, by_asset=False, home=shop):
        return resolve_day(
            home,
            asked=asked,
            by_asset=by_asset,
            logical_date=logical_date and datetime.fromisoformat(logical_date),
            run_after=datetime.fromisoformat(run_after),
        )

    return resolve


def test_parsing_loads_neither_spark_nor_torch(parsed):
    assert parsed["heavy"] == []


def test_the_nightly_dag_has_a_task_for_each_step(parsed):
    assert parsed["nightfill_nightly"] == {
        "cron": ["30 1 * * *", "Asia/Tokyo"],
        "limits": [False, 1],
        "next": {
            "ingest": ["sessionize"],
            "sessionize": ["enrich"],
            "enrich": ["recommend"],
            "recommend": ["publish"],
            "publish": [
                "check_arrival",
                "check_deliveries",
                "check_output",
                "request_first_training",
                "write_exports",
            ],
            "write_exports": [],
            "check_arrival": [],
            "check_deliveries": [],
            "check_output": [],
            "request_first_training": [],
        },
        "not_retried": ["check_arrival", "check_deliveries", "check_output"],
        "no_timeout": [],
        "no_alert": [],
    }


def test_the_weekly_dag_announces_a_bundle_and_prunes_whatever_else_fails(parsed):
    assert parsed["nightfill_weekly"] == {
        "cron": ["0 4 * * 0", "Asia/Tokyo"],
        "limits": [False, 1],
        "next": {
            "train": ["announce_bundle", "publish_records"],
            "train_cart": ["publish_records"],
            "publish_records": ["write_report"],
            "write_report": [],
            "prune": [],
            "announce_bundle": [],
        },
        "not_retried": [],
        "no_timeout": [],
        "no_alert": [],
    }


@pytest.mark.parametrize(
    ("run", "day"),
    [
        pytest.param({"logical_date": "2025-03-09T17:00Z"}, "2025-03-09", id="on the schedule"),
        pytest.param({}, "2025-03-09", id="no logical date"),
        pytest.param({"logical_date": "2025-03-01T15:00Z"}, "2025-03-02", id="an earlier logical date"),
        pytest.param({"logical_date": "2025-04-01T00:00Z"}, "2025-03-09", id="a later logical date"),
        pytest.param({"logical_date": "2025-03-01T15:00Z", "asked": "2024-12-24"}, "2024-12-24", id="asked"),
        pytest.param({"by_asset": True}, "2025-03-09", id="by an asset, before any night"),
    ],
)
def test_the_day_of_a_run_due_at_two_on_the_tenth_in_tokyo(resolve, run, day):
    assert resolve("2025-03-09T17:00Z", **run) == date.fromisoformat(day)


def test_a_midnight_run_after_a_short_day_is_for_that_day(resolve, tmp_path):
    london = create_home(tmp_path, timezone="Europe/London")
    assert resolve("2025-03-30T23:00Z", "2025-03-30T23:00Z", home=london) == date(2025, 3, 30)


def test_a_run_started_by_the_other_dag_does_not_move_time_on(resolve, home):
    with home.lake.transaction() as lake:
        lake.commit.night = Night(day=date(2011, 6, 1))
    assert resolve("2025-03-09T17:00Z", by_asset=True, home=home) == date(2011, 6, 1)


def test_a_future_day_is_refused(resolve):
    with pytest.raises(NightfillError, match="future"):
        resolve("2025-03-09T17:00Z", asked="2999-01-01")
