"""Files that are moved, written again, read half written or taken back."""

import os
import re
from datetime import date, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from nightfill.errors import NightfillError
from nightfill.jobs.intake.items import items_on
from nightfill.jobs.intake.stock import stock_history
from nightfill.jobs.monitoring.status import status
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.jobs.upkeep.retract import retract, undo_retraction
from nightfill.setup import create_home
from nightfill.simulation import Shop
from tests.support.homes import END, HEADER, deliver, with_settings
from tests.support.lake import counts, deliveries, items_of, table

pytestmark = pytest.mark.spark

STOCK = "item_id,available\n"


def loaded(home):
    ingest(home)
    sessionize(home, END)
    return items_of(home)


def on_sale(home):
    ingest(home)
    items = items_on(home, home.lake.snapshot(), END).table
    return items.filter(pc.field("available"))["item_id"].to_pylist()


def test_a_retraction_follows_the_file_and_can_be_undone(home):
    deliver(home.inbox, "wrong.csv", "ann,X,2024-01-01", "bob,A,2024-01-01")
    deliver(home.inbox, "right.csv", "bob,A,2024-01-01")
    everything, before = loaded(home), list(counts(deliveries(home)).values())
    retract(home, Path("wrong.csv"))
    deliver(home.inbox, "copy.csv", "ann,X,2024-01-01", "bob,A,2024-01-01")
    (home.inbox / "done").mkdir()
    (home.inbox / "wrong.csv").rename(home.inbox / "done/old.csv")
    assert loaded(home) == [("bob", "A")]

    (home.inbox / "copy.csv").unlink()
    assert undo_retraction(home, Path("done/old.csv")).kept == 1
    assert (loaded(home), list(counts(deliveries(home)).values())) == (everything, before)
    with pytest.raises(NightfillError, match="not retracted"):
        undo_retraction(home, Path("right.csv"))


def test_a_catalog_speaks_when_it_is_exported_and_not_when_it_is_moved(home):
    deliver(home.catalog, "items.csv", "mug,yes", "tea,yes", header=STOCK)
    ingest(home)
    sessionize(home, date(2024, 1, 1))
    deliver(home.catalog, "sold-out.csv", "tea,no", header=STOCK)
    assert on_sale(home) == ["mug"]
    sessionize(home, date(2024, 1, 5))
    (home.catalog / "items.csv").rename(home.catalog / "archived.csv")
    assert on_sale(home) == ["mug"]
    for name in ("sold-out.csv", "archived.csv"):  # as when a whole home is copied
        (home.catalog / name).touch()
    assert on_sale(home) == ["mug"]
    for name in ("archived.csv", "items.csv"):
        deliver(home.catalog, "sold-out.csv", "tea,no", header=STOCK)
        assert on_sale(home) == ["mug"]
        deliver(home.catalog, name, "mug,yes", "tea,yes", header=STOCK)
        assert on_sale(home) == ["mug", "tea"]
    assert len(table(home, "descriptions")) == 3

    known = stock_history(home.lake.snapshot(), table(home, "items"), None).to_pylist()
    assert [(row["item_id"], row["day"].day, row["available"]) for row in known] == [
        *[("mug", 1, True), ("tea", 1, True), ("tea", 5, False)]
    ]


def test_an_item_that_leaves_its_catalog_goes_off_sale_unless_most_do(home):
    def listing(name, items):
        deliver(home.catalog, name, *items, header="item_id\n")
        return "".join(on_sale(home))

    assert (listing("all.csv", "abcdef"), listing("other.csv", "fg")) == ("abcdef", "abcdefg")
    assert listing("all.csv", "abcd") == listing("all.csv", "a") == "abcdfg"
    sessionize(home, END)
    assert "all.csv lost over half" in status(home).notices[0]
    assert "".join(on_sale(with_settings(home, "input.catalog.full = true"))) == "a"


def test_status_says_how_to_retract_what_a_new_version_lacks(home):
    for item in ("wrong", "right"):
        deliver(home.inbox, "day.csv", f"ann,{item},2024-01-01", "bob,A,2024-01-01")
        ingest(home)
    [notice] = status(home).notices
    retract(home, Path(re.search("nightfill retract (.*)`", notice)[1]))
    assert loaded(home) == [("ann", "right"), ("bob", "A")] and not status(home).notices


def test_a_file_of_the_third_reads_as_those_before_it_did(home):
    for name, day in (("a", "14/03/2024"), ("b", "03/04/2024"), ("c", "04/14/2024")):
        deliver(home.inbox, f"{name}.csv", f"ann,{name},{day}")
        ingest(home)
    assert [d.last_day for d in deliveries(home)] == [date(2024, 3, 14), date(2024, 4, 3), None]


def test_the_whole_copy_replaces_a_half_written_file_but_not_one_that_only_grew(home):
    whole = "timestamp,item_id,user_id\n2024-01-01,A,1\n2024-01-01,B,17853\n"
    (home.inbox / "cut.csv").write_text(whole[:-3])
    (home.inbox / "grows.csv").write_text(HEADER + "2,A,2024-01-01")
    assert ("178", "B") in loaded(home)
    (home.inbox / "cut.csv").write_text(whole)
    (home.inbox / "grows.csv").write_text(HEADER + "2,A,2024-01-01\n2,B,2024-01-02\n")
    assert loaded(home) == [("1", "A"), ("17853", "B"), ("2", "A"), ("2", "B")]
    assert [(d.status, d.kept) for d in deliveries(home)][1:] == [("loaded", 1), ("loaded", 2), ("loaded", 1)]


def test_a_folder_that_cannot_be_listed_holds_back_no_file(home, monkeypatch):
    def scandir(folder, real=os.scandir):  # root, who often runs the tests, may list any folder
        if Path(folder).name in ("closed", "lost+found"):
            raise PermissionError(13, "Permission denied")
        return real(folder)

    for name in ("closed/a.csv", "lost+found/a.csv", "open/a.csv"):
        deliver(home.inbox, name, f"{name[0]},A,2024-01-01")
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        assert loaded(home) == [("o", "A")]
    assert [(d.path, "cannot be listed" in d.error) for d in deliveries(home) if d.error] == [
        ("inbox/closed", True)
    ]
    assert loaded(home) == [("c", "A"), ("o", "A")] and not any(d.error for d in deliveries(home))


def test_exporting_the_whole_history_each_day_stores_only_what_is_new(home, tmp_path):
    shop, last_only = Shop(shoppers=1500, items=200, days=90), create_home(tmp_path / "last only")
    log = pa.concat_tables(shop.logs())
    log = log.append_column("title", log["item_id"])
    for back in range(5, -1, -1):
        day = shop.last_day - timedelta(back)
        for target in [home] + [last_only] * (back == 0):
            pq.write_table(
                log.filter(pc.field("timestamp").cast(pa.date32()) <= day), target.inbox / f"{day}.parquet"
            )
            pq.write_table(shop.catalog, target.catalog / f"{day}.parquet")
            ingest(target)
    assert home.lake.snapshot().size() < 1.3 * last_only.lake.snapshot().size()
    assert sum(d.kept for d in deliveries(home) if not d.is_catalog) == len(log) == len(table(home, "events"))

    assert retract(home, Path(deliveries(home)[0].path)) == 0
    assert retract(home, Path(f"{day}.parquet")) == len(
        log.filter(pc.field("timestamp").cast(pa.date32()) == day)
    )
