"""A home's life in a bucket, beside the same home on a disk."""

from datetime import date

import pytest

from nightfill.home import Home
from nightfill.jobs.export.run import export
from nightfill.jobs.intake import loading
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.upkeep.move import move
from nightfill.jobs.upkeep.prune import prune
from nightfill.jobs.upkeep.repair import damage
from nightfill.jobs.upkeep.retract import retract
from nightfill.setup import create_home
from nightfill.storage.store import Store
from tests.support.database import published
from tests.support.homes import HEADER, traces
from tests.support.serving import serving

pytestmark = pytest.mark.spark
FIRST = [f"u{user},i{user * day % 7},2024-03-0{day} 10:00" for user in range(9) for day in (1, 2)]
SECOND = [*FIRST[:5], "u1,i6,2024-03-03 09:00", "gone-for-good,i2,2024-03-03 09:00", "u2,i1,never"]


def test_nights_in_a_bucket_give_the_tables_of_a_disk_and_the_home_moves_back(
    s3, place, home, database_url, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(loading, "FEW_BYTES", 0)  # so that Spark's workers read the first night's two files
    picks = f'[[exports]]\nto = "{place}-mail/history.csv"\nquery = "TABLE observed_history"\n'
    Store(place).write("nightfill.toml", picks.encode())
    remote = create_home(place)
    for each in (home, remote):
        each.store.write("catalog/items.csv", b"item_id,title\ni1,Mug\n")
    for day, rows in ((2, FIRST), (3, SECOND)):
        for each in (home, remote):
            each.store.write(f"inbox/{day}.csv", (HEADER + "\n".join(rows) + "\n").encode())

            nightly(each, date(2024, 3, day))
    tables = [published(each) | {"night": None} for each in (home, remote)]
    assert tables[0] == tables[1] and len(tables[1]["enriched_history"]) == 20

    assert b"gone-for-good" in Store(f"{place}-mail").read("history.csv")

    with serving(remote) as api:
        s3.stop()
        try:
            assert api.get("/users/u1/recommendations").json()["items"]
        finally:
            s3.start()

    erased = cli("erase", "gone-for-good", "--home", place)
    assert "lifecycle rule" in erased.stdout and "inbox/3.csv" in erased.stdout, erased.stderr
    assert b"gone-for-good" not in Store(f"{place}-mail").read("history.csv")
    export(remote, "parquet", place.parent / "export")
    assert Store(place.parent / "export").exists("export.json")
    prune(remote)

    back = move(remote, tmp_path / "back").home
    assert not remote.store.list("lake") and not damage(back) and not traces(back, "gone-for-good")
    assert ingest(back) == []  # neither the logs nor the catalog pass for new
    again = Home.open(move(back, place).home.root)
    assert retract(again, again.inbox / "3.csv") == 1
