"""`nightfill airflow`, as ops would run it."""

import json
import socket
import stat
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox

from nightfill.database.cluster import Cluster
from nightfill.database.reader import streamed
from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.run import run
from nightfill.scheduler import LocalAirflow
from nightfill.setup import create_home
from nightfill.simulation import write_shop
from nightfill.storage.runs import Run, Runs
from tests.support.database import administer
from tests.support.serving import serving

NIGHTFILL = Path(sys.executable).with_name("nightfill")
NIGHTLY, WEEKLY = "nightfill_nightly", "nightfill_weekly"

# Every column but those that say when something ran.
TABLES = {
    **dict.fromkeys(["enriched_history", "sessions", "gaps", "recommendations", "items", "evaluations"], "*"),
    "files": "path, status, rows_read, kept, duplicate, filtered, rejected",
    "models": "version, status, trained_through",
}


class Api:
    def __init__(self, local):
        self.url, self.headers = local.url, {"Content-Type": "application/json"}
        password = json.loads(local.login_file.read_text())["admin"]
        token = self.call("/auth/token", {"username": "admin", "password": password})["access_token"]
        self.headers["Authorization"] = f"Bearer {token}"

    def call(self, path, body=None, tries=10):
        request = Request(self.url + path, body and json.dumps(body).encode(), self.headers)
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
                return json.load(response)
        except HTTPError as error:
            if error.code != 503 or tries == 1:  # Airflow's answer while its SQLite is locked
                raise
        time.sleep(1)
        return self.call(path, body, tries - 1)

    def wait_for_runs(self, count, failing=None):
        """The DAG and the kind of every run, once `count` of them have ended."""
        deadline = time.monotonic() + 1200
        while time.monotonic() < deadline:
            tasks = self.call("/api/v2/dags/~/dagRuns/~/taskInstances")["task_instances"]
            assert {task["task_id"] for task in tasks if task["state"] in ("failed", "up_for_retry")} <= {
                failing
            }
            runs = self.call("/api/v2/dags/~/dagRuns?order_by=id")["dag_runs"]
            if sum(run["state"] in ("success", "failed" if failing else "success") for run in runs) >= count:
                return [(run["dag_id"], run["run_type"]) for run in runs]
            time.sleep(2)
        pytest.fail(f"Fewer than {count} runs ended in time.")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def airflow(home):
    local = LocalAirflow(home, free_port())
    command = [NIGHTFILL, "airflow", "--home", home.root, "--port", str(local.port)]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert local.url in process.stdout.readline(), process.stderr.read()
            yield process, local
        finally:
            if process.poll() is None:
                process.terminate()
                process.communicate()  # it has more to say, so keep its pipes open


def alive(processes):
    return [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


def tables(home):
    def rows(query):
        with streamed(home, query) as (_, found):
            return sorted(found, key=str)

    return {table: rows(f"select {columns} from {table}") for table, columns in TABLES.items()}


def zone_at_noon():
    """There a test stays in one day, and meets neither DAG's hour."""
    return f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"


@pytest.fixture
def twins(tmp_path, monkeypatch):
    """Two homes with the same small shop."""
    monkeypatch.setenv("NIGHTFILL_TRAIN__MAX_EPOCHS", "1")
    zone = zone_at_noon()
    homes = [create_home(tmp_path / name, timezone=zone) for name in ("by airflow", "by hand")]
    for home in homes:
        yesterday = home.today() - timedelta(days=1)
        write_shop(home.inbox, home.catalog, shoppers=800, items=100, days=42, last_day=yesterday)
    yield homes
    for home in homes:
        Cluster(home.root).stop()


@pytest.fixture
def shop_api(twins):
    with serving(twins[0]) as client:
        yield client


@pytest.mark.spark
def test_a_new_deployment_trains_itself_and_leaves_the_tables_of_the_command_line(twins, shop_api):
    scheduled, by_hand = twins
    with airflow(scheduled) as (process, local):
        api = Api(local)
        api.wait_for_runs(3)
        # Two runs for old days at once: a backfill's do not count against the DAG's one active run.
        old = scheduled.today() - timedelta(days=9)
        week_ago = {
            "from_date": f"{old + timedelta(days=1)}T00:00Z",
            "to_date": f"{old + timedelta(days=1)}T23:59Z",
        }
        api.call(f"/api/v2/dags/{NIGHTLY}/dagRuns", {"logical_date": None, "conf": {"day": str(old)}})
        api.call("/api/v2/backfills", {"dag_id": NIGHTLY, **week_ago})
        assert api.wait_for_runs(5) == [
            (NIGHTLY, "scheduled"),
            (WEEKLY, "asset_triggered"),
            (NIGHTLY, "asset_triggered"),
            (NIGHTLY, "manual"),
            (NIGHTLY, "backfill"),
        ]
        assert list((scheduled.root / "reports").glob("*.html"))
        assert {dag["dag_id"] for dag in api.call("/api/v2/dags")["dags"]} == {NIGHTLY, WEEKLY}
        assert stat.S_IMODE(local.login_file.stat().st_mode) == 0o600

        services = process.children(recursive=True)
        # Asked of the whole system, because Airflow's workers show their sockets only to root.
        pids = {service.pid for service in services}
        sockets = [each for each in psutil.net_connections() if each.pid in pids]
        assert {each.laddr for each in sockets if each.status == "LISTEN"} == {("127.0.0.1", local.port)}
    assert process.returncode == 0
    assert not alive(services)

    run(by_hand, list(by_hand.inbox.iterdir()))
    published = tables(scheduled)
    assert published == tables(by_hand)
    assert all(published.values())
    assert any("inferred" in row for row in published["enriched_history"])

    # The API was started before there was a night or a bundle.
    def predicted():
        answer = shop_api.post("/sessions/cart", json={"items": ["item-0047", "no such item"]}).json()
        assert answer["model_version"] == scheduled.cart_registry.load().current
        assert [item["source"] for item in answer["items"]] == ["model"] * 10
        return [item["item_id"] for item in answer["items"]]

    best, *others = predicted()
    administer(scheduled, f"DELETE FROM nightfill_data.trending WHERE item_id = '{best}'")
    assert predicted()[:9] == others and "no such item" not in others


@pytest.fixture
def smtp(tmp_path):
    server = Controller(Mailbox(tmp_path / "mail"), "127.0.0.1", free_port())
    server.start()
    yield server
    server.stop()


@pytest.mark.spark
def test_a_shop_with_no_delivery_is_emailed_and_a_dead_scheduler_stops_the_rest(home, smtp, monkeypatch):
    monkeypatch.setenv("NIGHTFILL_SHOP__TIMEZONE", zone_at_noon())
    monkeypatch.setenv("NIGHTFILL_SCHEDULE__WAIT_MINUTES", "0")
    monkeypatch.setenv("NIGHTFILL_SCHEDULE__ALERT_EMAILS", '["ops@example.com"]')
    monkeypatch.setenv("NIGHTFILL_SCHEDULE__COMMAND", json.dumps([str(NIGHTFILL)]))  # the other test has none
    long_ago = datetime.now(UTC) - timedelta(days=3)
    Runs(runs=[Run(run_id="1", step="ingest", status="succeeded", started_at=long_ago)]).save(home.store)
    extra = json.dumps({"from_email": "airflow@example.com", "disable_ssl": True, "disable_tls": True})
    with airflow(home) as (process, local):
        api = Api(local)
        server = {"conn_type": "smtp", "host": smtp.hostname, "port": smtp.port, "extra": extra}
        api.call("/api/v2/connections", {"connection_id": "smtp_default", **server})
        api.wait_for_runs(2, failing="check_arrival")
        (alert,) = smtp.handler.mailbox
        assert (alert["To"], alert["Subject"]) == ("ops@example.com", f"{NIGHTLY} failed at check_arrival")
        assert b"is missing, so the night was published" in alert.get_payload(0).get_payload(decode=True)
        assert api.call("/api/v2/assets/events?name_pattern=nightfill_bundle")["total_entries"] == 1
        assert [training.status for training in home.registry.load().history] == ["skipped"]

        with pytest.raises(NightfillError, match="already runs"), LocalAirflow(home, 0).running():
            pass

        services = process.children(recursive=True)
        next(child for child in process.children() if "scheduler" in " ".join(child.cmdline())).kill()
        assert process.wait(120) == 1
        assert "scheduler ended" in process.stderr.read().splitlines()[-1]
    assert not alive(services)


def test_a_busy_port_is_refused(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        local = LocalAirflow(home, taken.getsockname()[1])
        with pytest.raises(NightfillError, match="another --port"), local.running():
            pass


def test_a_wrong_schedule_is_refused(home, monkeypatch):
    monkeypatch.setenv("NIGHTFILL_SCHEDULE__WEEKLY", "on Sundays")
    local = LocalAirflow(Home.open(home.root), 0)
    with pytest.raises(NightfillError, match=r"schedule\.weekly"), local.running():
        pass
