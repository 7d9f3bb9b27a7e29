import os
from datetime import UTC, date, datetime, timedelta

import pytest

from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.nightly.publish import publish
from nightfill.jobs.upkeep.prune import prune
from nightfill.storage.registry import Training, Trainings
from nightfill.storage.runs import Run, Runs
from nightfill.storage.transaction import MAX_PARTS
from tests.support.database import events, query, row_versions
from tests.support.homes import deliver, with_settings
from tests.support.lake import table, write_night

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
            registry.add(f"2024-01-01-{number}", {"weights": b""})
    Runs(
        runs=[Run(run_id=name, step="train", status="succeeded", started_at=LONG_AGO) for name in "ab"]
    ).save(home.store)
    old, new = home.root / "airflow/logs/dag/run/1.log", home.root / "reports/new.html"
    for file in (old, new):
        file.parent.mkdir(parents=True)
        file.touch()
    for path in (old, old.parent):
        os.utime(path, (0, LONG_AGO.timestamp()))

    done = prune(home)
    assert (done.bundles, done.runs, done.files) == (4, 1, 1)
    for registry in (home.registry, home.cart_registry):
        assert sorted(folder.name[-1] for folder in home.root.glob(f"{registry.folder}/*/")) == list("0345")
    assert new.exists() and not old.parent.exists()
    assert query(home, "SELECT model, count(*) FROM models WHERE deleted GROUP BY 1 ORDER BY 1") == [
        ("cart", 2),
        ("next_item", 2),
    ]


def test_outdated_histories_do_not_pile_up(home):
    write_night(home, {f"shopper {number}": ["tea"] for number in range(20)})
    for night in range(2 * MAX_PARTS):
        write_night(home, {f"shopper {night}": ["jam"]})
        assert len(home.lake.snapshot().parts("histories")) <= MAX_PARTS
    assert home.lake.snapshot().dataset("histories").count_rows() < 25
    assert table(home, "histories")["item_id"].to_pylist().count("jam") == 2 * MAX_PARTS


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
    assert [len(home.lake.snapshot().parts(name)) for name in ("events", "descriptions")] == [1, 1]
    assert home.lake.snapshot().dataset("histories").count_rows() == 4
    publish(home)
    assert row_versions(home, "history") == before
    nightly(home, date(2024, 1, 9))
    assert events(home) == ["ann A 01", "ann A 02", "bob A 09", "cy A 01", "s1 A 01", "s2 A 01"]
