"""Ingest and retract, on Spark."""

import gzip
from datetime import date
from pathlib import Path

import pytest

from nightfill.errors import NightfillError
from nightfill.home import SETTINGS_FILE, Home
from nightfill.jobs.intake import loading
from nightfill.jobs.intake.items import items_on
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.jobs.upkeep.retract import retract
from nightfill.setup import create_home
from nightfill.storage.pseudonyms import KEY_FILE, resolve_user
from tests.support.homes import END, HEADER, deliver
from tests.support.lake import counts, deliveries, histories, items_of, revisions, table

spark = pytest.mark.spark


def known_items(home, day):
    return items_on(home, home.lake.snapshot(), day).table


def test_an_empty_home_with_unfinished_uploads(home):
    for name in (".a.csv", "a.csv.part", "_SUCCESS", "_temporary/a.csv", "~$a.csv"):
        deliver(home.inbox, name, "1,A,2024-01-01")
    assert ingest(home) == []
    sessionize(home, END)
    sessionize(home, date(2024, 1, 1))
    assert (home.lake.snapshot().commit.day, histories(home), len(known_items(home, END))) == (END, [], 0)
    with pytest.raises(NightfillError, match="never delivered"):
        retract(home, Path("a.csv"))


@spark
def test_deliveries_are_accounted_for_and_load_once(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "FEW_BYTES", 0)  # so that Spark's workers read them
    home = create_home(tmp_path / "a [shop] é%20")
    deliver(
        home.inbox,
        "a.csv",
        "1,A,2024-01-01",
        "1,A,2024-01-01",
        "2,B,2024-01-02",
        ",B,2024-01-02",
        "3,,2024-01-02",
    )
    whole = gzip.compress((HEADER + "1,A,2024-01-01T00:00Z\n" + "4,C,2024-01-03\n" * 300_000).encode())
    (home.inbox / "b.csv.gz").write_bytes(whole[:-20])  # its first block reads well
    assert counts(ingest(home)) == {
        "inbox/a.csv": ("loaded", 5, 2, 1, 1, 1),
        "inbox/b.csv.gz": ("failed", 0, 0, 0, 0, 0),
    }
    assert known_items(home, END)["item_id"].to_pylist() == ["A", "B"]
    assert table(home, "rejected")["reason"].to_pylist() == ["no item"]

    (home.inbox / "a.csv").touch()
    assert ingest(home) == []
    assert [delivery.status for delivery in deliveries(home)] == ["loaded", "failed"]

    (home.inbox / "b.csv.gz").write_bytes(whole)
    deliver(home.inbox, "a.csv", "5,A,2024-01-04")
    assert [(d.kept, d.duplicate) for d in ingest(home)] == [(1, 0), (1, 300_000)]
    (home.inbox / "a.csv").unlink()
    assert ingest(home) == []
    assert [delivery.status for delivery in deliveries(home)] == ["loaded"] * 3
    sessionize(home, END)
    assert items_of(home) == [("1", "A"), ("2", "B"), ("4", "C"), ("5", "A")]


@spark
def test_a_failed_file_loads_once_its_setting_is_fixed(home):
    deliver(home.inbox, "dates.csv", "1,A,01/02/2024")
    deliver(home.inbox, "kinds.csv", "2,A,2024-01-01,click", header="user_id,item_id,timestamp,event\n")
    (home.inbox / "latin.csv").write_text(HEADER + "3,é,2024-01-01\n", "cp1252")
    assert [delivery.status for delivery in ingest(home)] == ["failed"] * 3
    (home.root / SETTINGS_FILE).write_text(
        '[[input.sources]]\ntime_format = "%d/%m/%Y"\nencoding = "cp1252"\nevents = { click = "view" }\n'
    )
    ingest(Home.open(home.root))
    assert [(d.status, d.kept) for d in deliveries(home)] == [("loaded", 1)] * 3


@spark
def test_retract_removes_what_only_that_file_brought(home):
    deliver(home.inbox, "wrong.csv", "1,A,2024-01-01", "1,X,2024-01-02", "2,X,2024-01-02", "2,,2024-01-02")
    ingest(home)
    deliver(home.inbox, "b.csv", "1,A,2024-01-01", "3,B,2024-01-01")
    deliver(home.inbox, "c.csv", "1,A,2024-01-01")
    ingest(home)
    sessionize(home, END)
    before = revisions(home)

    assert retract(home, Path("wrong.csv")) == 2
    (home.inbox / "wrong.csv").touch()
    assert ingest(home) == []
    sessionize(home, END)
    assert items_of(home) == [("1", "A"), ("3", "B")]
    assert revisions(home).keys() == {"1", "3"}
    assert revisions(home)["3"] == before["3"]
    assert [(d.kept, d.duplicate) for d in deliveries(home)[1:]] == [(2, 0), (0, 1)]
    assert known_items(home, END)["item_id"].to_pylist() == ["A", "B"]
    assert len(table(home, "rejected")) == 0
    with pytest.raises(NightfillError, match="already retracted"):
        retract(home, home.inbox / "wrong.csv")

    assert [retract(home, Path(name)) for name in ("inbox/b.csv", "c.csv")] == [1, 1]
    sessionize(home, END)
    assert histories(home) == []


@spark
def test_items_take_their_usual_title_and_see_no_future(home, monkeypatch):
    def items(day=END):
        shown = known_items(home, day).select(range(6))
        return {row.pop("item_id"): tuple(row.values()) for row in shown.to_pylist()}

    monkeypatch.setenv("NIGHTFILL_INPUT__NEVER_SUGGEST", '["POST"]')
    home, titled = Home.open(home.root), "user_id,item_id,timestamp,title,category\n"
    deliver(home.inbox, "a.csv", "1,A,2024-02-01,A new name,", "1,POST,2024-02-01,,", header=titled)
    deliver(home.inbox, "bare.csv", "2,POST,2024-02-03,,", "2,POST,2024-01-31,,", header=titled)
    deliver(home.inbox, "b.csv", "1,A,2024-01-01,Old name,Cups", header=titled)
    ingest(home)
    assert items(date(2024, 1, 30)) == {"A": ("Old name", "Cups", True, True, False)}
    assert "POST" in items(date(2024, 1, 31))
    assert items() == {
        "A": ("A new name", "Cups", True, True, False),
        "POST": (None, None, True, False, False),
    }

    deliver(home.inbox, "usual.csv", *(f"{n},A,2024-01-02,Old name," for n in (2, 3)), header=titled)
    ingest(home)
    assert items()["A"][0] == "Old name"

    for available in (False, True, False):  # the third is the first file over again
        deliver(home.catalog, "items.csv", f"A,Listed,{available}", header="item_id,title,available\n")
        ingest(home)
        assert items()["A"] == ("Listed", "Cups", available, True, True)
    deliver(home.inbox, "c.csv", *(f"{n},A,2023-01-01,Late name,Mugs" for n in (1, 2)), header=titled)
    ingest(home)
    retract(home, home.catalog / "items.csv")
    assert items()["A"] == ("Listed", "Mugs", True, True, True)


@spark
def test_an_email_is_one_shopper_across_sources_and_is_never_stored(home, monkeypatch):
    (home.root / SETTINGS_FILE).write_text('[[input.sources]]\nfiles = "orders*"\npreset = "shopify"\n')
    home = Home.open(home.root)
    orders = ["#1, Ann@Example.com,2024-01-01,A,12 Elm Street", "#2,ann@example.com,never,B,12 Elm Street"]
    deliver(home.inbox, "orders.csv", *orders, header="Name,Email,Created at,Lineitem sku,Billing Street\n")
    deliver(home.inbox, "web.csv", "ANN@example.com,B,2024-01-02")
    ingest(home)
    ann = resolve_user(home, "ann@example.com")
    tables = [table(home, name).to_pylist() for name in ("events", "rejected")]
    assert [[row["user_id"] for row in rows] for rows in tables] == [[ann, ann], [ann]]
    stored = f"{tables} {deliveries(home)}".lower()
    assert "example.com" not in stored
    assert "elm" not in stored

    for spoil in (lambda key: key.write_text("another"), Path.unlink):
        spoil(home.root / KEY_FILE)
        with pytest.raises(NightfillError, match="missing or has changed"):
            ingest(home)
    monkeypatch.setenv("NIGHTFILL_INPUT__PSEUDONYMISE", "false")
    with pytest.raises(NightfillError, match="pseudonymise has changed"):
        ingest(Home.open(home.root))
