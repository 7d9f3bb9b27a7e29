"""Nights through Spark Connect with no Java at hand, and clusters that cannot run them."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nightfill.database.cluster import Cluster
from nightfill.errors import NightfillError
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.training.train import train
from nightfill.jobs.upkeep.erase import erase
from nightfill.models.ranking.recipe import RECIPES
from nightfill.settings import Spark, validate_settings
from nightfill.spark_start import start
from tests.support.database import query
from tests.support.homes import SHOP, copy_of, deliver
from tests.support.recipes import QUICK
from tests.support.spark_cluster import connect_server, free_port, master_with_no_worker

COLUMNS = "user_id,anonymous_id,item_id,timestamp,event,order_id,quantity\n"
ORDERS = (
    *("ann,,mug,{} 23:00,purchase,1,2", "ann,,mug,{} 23:01,purchase,1,1", ",,mug,{} 23:30,return,1,1"),
    *(",pc,ale,{} 08:00,view,,", "cyd,pc,tea,{} 09:00,purchase,2,1", "dee,pc,fig,{} 10:00,purchase,3,1"),
)
# Confidences and scores may differ in their last bit with the number of threads.
VIEWS = {
    **dict.fromkeys(["observed_history", "sessions", "returns", "aliases", "items"], "*"),
    "fills": "user_id, position, item_id, gap_end",
    "recommendations": "user_id, rank, item_id, reason",
    "files": "path, rows_read, kept, duplicate, filtered, rejected",
}
# So that the deadline is spent on the cluster, however slow this machine is.
WITH_JAVA_STARTED = """
from nightfill import cli, home, spark_start
spark = home.Home.open().settings.spark
spark_start._driver(spark.master, spark.memory, **spark.options)
cli.main()
"""


def tables(home):
    return {
        view: sorted(query(home, f"SELECT {columns} FROM {view}"), key=str) for view, columns in VIEWS.items()
    }


@pytest.mark.spark
@pytest.mark.skipif(not find_spec("grpc_status"), reason="the extra `connect` is not installed")
def test_spark_connect_needs_no_java_and_gives_the_tables_of_a_local_night(home, tmp_path, cli, monkeypatch):
    monkeypatch.setitem(RECIPES, "default", QUICK)
    day = SHOP.last_day
    pq.write_table(pa.concat_tables(SHOP.logs()), home.inbox / "log.parquet")
    for name, rows in (("orders.csv", ORDERS), ("again.csv", ORDERS[3:])):
        deliver(home.inbox, name, *(row.format(day) for row in rows), header=COLUMNS)
    remote = copy_of(home, tmp_path / "remote")
    nightly(home, day)
    train(home, day)
    nightly(home, day)
    erase(home, ["cyd"])
    shutil.copytree(home.root / "bundles", remote.root / "bundles")
    try:
        with connect_server(tmp_path) as address:
            settings = {"NIGHTFILL_SPARK__MASTER": f"{address}/;user_id=s3cret", "JAVA_HOME": "/nowhere"}
            for command in (["nightly", "--day", day], ["erase", "cyd"], ["doctor"]):
                done = cli(*command, "--home", remote.root, env=os.environ | settings)
                assert done.returncode == 0, done.stdout + done.stderr
                assert "s3cret" not in done.stdout + done.stderr
        assert f"{address} ran a task, and offers 2 at once" in done.stdout
        assert tables(remote) == tables(home) and all(tables(home).values())
    finally:
        Cluster(remote.root).stop()


@pytest.mark.spark
def test_a_cluster_with_no_room_fails_the_step_and_was_given_the_options(home, tmp_path):
    deliver(home.inbox, "log.csv", "ann,mug,2024-03-01")
    with master_with_no_worker(tmp_path) as address:
        settings = {
            "NIGHTFILL_SPARK__MASTER": address,
            "NIGHTFILL_SPARK__WAIT_SECONDS": "5",
            "NIGHTFILL_SPARK__OPTIONS": '{"spark.app.name": "by-options", "spark.driver.host": "127.0.0.1"}',
        }
        done = subprocess.run(
            [sys.executable, "-c", WITH_JAVA_STARTED, "ingest"],
            env=os.environ | settings | {"NIGHTFILL_HOME": str(home.root), "SPARK_LOCAL_IP": "127.0.0.1"},
            capture_output=True,
            text=True,
            timeout=600,
        )
    assert done.returncode == 1 and "incubator" not in done.stderr
    assert f"nightfill: {address} ran no task within 5 seconds" in done.stderr
    assert "Registered app by-options" in (tmp_path / "spark-class.log").read_text()


def test_a_wrong_address_or_option_is_refused_at_once():
    with pytest.raises(NightfillError, match="does not answer") as refusal:
        start(Spark(master=f"sc://127.0.0.1:{free_port()}/;token=s3cret"))
    assert "s3cret" not in str(refusal.value)
    with pytest.raises(NightfillError, match=r"depend on spark\.sql\.session\.timeZone"):
        start(Spark(options={"spark.sql.session.timeZone": "Asia/Tokyo"}))
    with pytest.raises(NightfillError, match="in quotes"):
        validate_settings({"spark": {"options": {"spark": {"executor": {"cores": 4}}}}})
