import os
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import psycopg2
import pytest

from nightfill.database import compaction
from nightfill.database.connection import address
from nightfill.jobs.ingest import ingest
from nightfill.jobs.night import nightly
from nightfill.jobs.publish import publish
from nightfill.jobs.upkeep.prune import prune
from nightfill.storage.lake import MAX_PARTS
from nightfill.storage.registry import Training, Trainings
from nightfill.storage.runs import Run, Runs
from nightfill.storage.shopper_table import ShopperTable
from tests.inputs.helpers import deliver
from tests.test_end_to_end import query, row_versions
from tests.test_publish import write_night
from tests.upkeep.helpers import events, with_settings

LONG_AGO = datetime.now(UTC) - timedelta(days=91)


def test_old_bundles_records_and_files_go(home):
    home = with_settings(home, "[prune]\nkeep_bundles = 2\n")
    statuses = ["promoted", "promoted", "refused", "promoted", "promoted", "refused"]
    facts = {"reason": "", "recipe": "default", "trained_through": None, "trained_at": LONG_AGO}
    history = [
        Training(version=f"2024-01-01-{n}", status=status, **facts) for n, status in enumerate(statuses)
    ]
    for registry in (home.registry, home.cart_registry):
        registry.save(Trainings(current="2024-01-01-0", history=history))
        for number in range(7):  # the last is a killed training's
            registry.store(f"2024-01-01-{number}", {"weights": b""})
    Runs(
        runs=[Run(run_id=name, step="train", status="succeeded", started_at=LONG_AGO) for name in "ab"]
    ).store(home.root)
    old, new = home.root / "airflow/logs/dag/run/1.log", home.root / "reports/new.html"
    for file in (old, new):
        file.parent.mkdir(parents=True)
        file.touch()
    for path in (old, old.parent):
        os.utime(path, (0, LONG_AGO.timestamp()))

    done = prune(home)
    assert (done.bundles, done.runs, done.files) == (4, 1, 1)
    for registry in (home.registry, home.cart_registry):
        assert sorted(folder.name[-1] for folder in registry.root.glob("*/")) == list("0345")
    assert new.exists() and not old.parent.exists()
    assert query(home, "SELECT model, count(*) FROM models WHERE deleted GROUP BY 1 ORDER BY 1") == [
        ("cart", 2),
        ("next_item", 2),
    ]


def test_space_that_an_open_transaction_held_is_given_back(home, monkeypatch):
    shoppers = {f"shopper {number}": ["tea"] for number in range(1500)}
    write_night(home, shoppers)
    publish(home)
    fresh = prune(home).table_bytes[1]
    with closing(psycopg2.connect(address(home))) as analyst:
        analyst.set_session(isolation_level="REPEATABLE READ")
        analyst.cursor().execute("SELECT 1")
        for night in range(4):
            write_night(home, shoppers, suggest=f"item {night}")
            publish(home)
        with monkeypatch.context() as patch:
            patch.setattr(compaction, "PATIENCE", "20ms")
            assert prune(home).table_bytes[1] > 2.5 * fresh
    rows = query(home, "SELECT * FROM enriched_history JOIN recommendations USING (user_id) ORDER BY 1")
    before, after = prune(home).table_bytes
    assert before > 2.5 * fresh and after < 1.2 * fresh
    assert query(home, "SELECT FROM pg_index WHERE NOT indisvalid") == []
    assert (
        query(home, "SELECT * FROM enriched_history JOIN recommendations USING (user_id) ORDER BY 1") == rows
    )


def test_outdated_histories_do_not_pile_up(home):
    write_night(home, {f"shopper {number}": ["tea"] for number in range(20)}, steps=["histories"])
    for night in range(2 * MAX_PARTS):
        write_night(home, {f"shopper {night}": ["jam"]}, steps=["histories"])
        assert len(home.lake.parts("histories")) <= MAX_PARTS
    assert home.lake.dataset("histories").count_rows() < 25
    assert ShopperTable(home.lake, "histories").read()["item_id"].to_pylist().count("jam") == 2 * MAX_PARTS


@pytest.mark.spark
def test_compaction_changes_no_row_and_loses_no_waiting_event(home):
    for number in (1, 2):
        deliver(
            home.inbox,
            f"{number}.csv",
            f"ann,A,2024-01-0{number}",
            f"s{number},A,2024-01-01",
            "bob,A,2024-01-09",
        )
        nightly(home, date(2024, 1, number))
    deliver(home.inbox, "late.csv", "cy,A,2024-01-01")
    ingest(home)
    before = row_versions(home, "history")
    prune(home)
    assert [len(home.lake.parts(table)) for table in ("events", "descriptions")] == [2, 1]
    assert home.lake.dataset("enriched").count_rows() == 4
    publish(home)
    assert row_versions(home, "history") == before
    nightly(home, date(2024, 1, 9))
    assert events(home) == ["ann A 01", "ann A 02", "bob A 09", "cy A 01", "s1 A 01", "s2 A 01"]
