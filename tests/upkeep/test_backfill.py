from datetime import date
from pathlib import Path

import pytest

from nightfill.cli import upkeep
from nightfill.errors import NightfillError
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.upkeep.backfill import Change, backfill, rehearse
from nightfill.jobs.upkeep.retract import retract
from nightfill.storage.runs import Runs
from tests.support.database import events, query, row_versions
from tests.support.homes import deliver, with_settings
from tests.support.lake import counts, deliveries, table

pytestmark = pytest.mark.spark

NO_X = '[[input.sources]]\nfilters = [{ reason = "test", column = "item_id", matches = "X" }]\n'


def day(number):
    return date(2024, 1, number)


def test_a_backfill_equals_nights_in_any_order_and_rewrites_nothing(home):
    deliver(home.inbox, "1.csv", "ann,A,2024-01-01", "bob,A,2024-01-01", "bob,,2024-01-01")
    deliver(home.inbox, "3.csv", "ann,B,2024-01-03", "bob,A,2024-01-01", "bob,C,2024-01-09")
    nightly(home, day(3))
    deliver(home.inbox, "2.csv", "ann,C,2024-01-02")
    nightly(home, day(2))
    before = row_versions(home, "history"), counts(deliveries(home))

    done = backfill(home, day(1), day(1))
    assert (done.day, done.change) == (day(3), Change())
    assert [file.path for file in done.reread] == ["inbox/1.csv", "inbox/3.csv"]
    assert (row_versions(home, "history"), counts(deliveries(home))) == before
    assert events(home) == ["ann A 01", "ann C 02", "ann B 03", "bob A 01"]
    assert query(home, "SELECT count(*) FROM rejected_rows") == [(1,)]

    deliver(home.inbox, "4.csv", "cy,A,2024-01-01")
    ingest(home)
    backfill(home, day(1), day(9))
    assert events(home)[-2:] == ["bob C 09", "cy A 01"]
    assert row_versions(home, "history")["ann"] == before[0]["ann"]


def test_a_changed_layout_is_refused_until_a_backfill_which_keeps_files_that_left(home, capsys):
    deliver(home.inbox, "gone.csv", "ann,X,2024-01-01")
    deliver(home.inbox, "moved.csv", "ann,X,2024-01-01", "bob,X,2024-01-02", "bob,A,2024-01-02")
    deliver(home.inbox, "later.csv", "cy,X,2024-01-05")
    assert backfill(home, day(1), day(5)).change == Change(added=4, shoppers=3)
    (home.inbox / "gone.csv").unlink()
    (home.inbox / "moved.csv").rename(home.inbox / "archived.csv")

    home = with_settings(home, NO_X)
    with pytest.raises(NightfillError, match=r"3 loaded file.*backfill --from 2024-01-01 --to 2024-01-05"):
        nightly(home, day(5))
    (home.root / "lake/events/left-by-a-killed-run").mkdir()
    stored = home.lake.snapshot().commit, sorted(home.root.glob("lake/*/*"))
    upkeep.backfill(day(1), day(2), dry_run=True, home=home.root)
    shown = " ".join(capsys.readouterr().out.split())
    assert "events added 0 events removed 2" in shown and "inbox/gone.csv" in shown
    assert (home.lake.snapshot().commit, sorted(home.root.glob("lake/*/*"))) == stored

    backfill(home, day(1), day(2))
    nightly(home, day(5))
    assert events(home) == ["ann X 01", "bob A 02"]
    assert query(home, "SELECT sum(kept), every(duplicate >= 0) FROM files") == [(2, True)]

    broken = with_settings(home, '[[input.sources]]\nuser_id = "typo"\n')
    with pytest.raises(NightfillError, match=r"gone\.csv.*retract \w+") as refusal:
        backfill(broken, day(1), day(5))
    retract(home, Path(str(refusal.value).split()[-1].strip("`.")))
    with pytest.raises(NightfillError, match="Nothing was changed"):
        backfill(broken, day(1), day(5))
    assert len(table(home, "events")) == 1


def test_a_new_time_zone_needs_every_file_and_a_failed_backfill_carries_on(home, monkeypatch):
    deliver(home.inbox, "a.csv", "ann,A,2024-01-01T10:00Z", "ann,B,2024-01-01T20:00Z")
    deliver(home.inbox, "b.csv", "bob,A,2024-01-02 23:00")
    nightly(home, day(3))
    tokyo = '[shop]\ntimezone = "Asia/Tokyo"\n'
    home = with_settings(home, tokyo)
    with pytest.raises(NightfillError, match="cut in UTC"):
        nightly(home, day(3))
    (home.inbox / "b.csv").rename(home.root / "b.csv")
    with pytest.raises(NightfillError, match=r"every log.*b\.csv"):
        rehearse(home, day(1), day(3))
    (home.root / "b.csv").rename(home.inbox / "b.csv")

    with monkeypatch.context() as patch:
        patch.setenv("NIGHTFILL_DATABASE__URL", f"postgresql:///none?host={home.root}")
        with pytest.raises(NightfillError, match="Cannot reach"):
            backfill(with_settings(home, tokyo), day(1), day(3))
    assert backfill(home, day(1), day(3)).reread == []
    assert events(home) == ["ann A 01", "ann B 02", "bob A 02"]
    assert query(home, "SELECT timezone, (SELECT count(*) FROM gaps) FROM night") == [("Asia/Tokyo", 1)]
    assert home.lake.snapshot().commit.backfilling is None


@pytest.mark.parametrize(
    ("first", "last", "cause"), [(day(2), day(1), "after"), (day(1), date.max, "future")]
)
def test_an_impossible_range_is_refused(home, first, last, cause):
    with pytest.raises(NightfillError, match=cause):
        backfill(home, first, last)
    assert Runs.load(home.store).runs == []  # a typo is not a failed run
