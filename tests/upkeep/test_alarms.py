"""Quiet means well, and a model is promoted only on what was known."""

import threading
from datetime import timedelta

import pytest

from nightfill.errors import NightfillError
from nightfill.jobs.monitoring.status import status
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.run import run
from nightfill.jobs.training import train as job
from nightfill.jobs.upkeep.erase import erase
from nightfill.jobs.upkeep.rollback import rollback
from tests.support.database import query
from tests.support.homes import SHOP, WEEK, copy_of, deliver, with_settings

pytestmark = pytest.mark.spark

DAY = SHOP.last_day
ITEMS = SHOP.catalog["item_id"].to_pylist()


def stock(home, available):
    deliver(
        home.catalog, "items.csv", *(f"{item},{available}" for item in ITEMS), header="item_id,available\n"
    )


def alarms(home):
    return [problem for problem in status(home).problems if "published only" in problem]


def test_a_night_that_shrinks_publishes_and_then_fails_unless_that_is_explained(trained):
    nightly(trained, DAY)
    stock(trained, "no")
    for day in (DAY, DAY, DAY + timedelta(days=1)):
        with pytest.raises(NightfillError, match=r"0 items on sale, down from 120, 0 list rows"):
            nightly(trained, day)
    assert query(trained, "SELECT count(*) FROM recommendations") == [(0,)] and alarms(trained)
    stock(trained, "yes")
    nightly(trained, DAY)

    home = with_settings(trained, "[enrich]\nfills_per_gap = 0\n")
    nightly(home, DAY)
    erase(home, [f"shopper-{number:04}" for number in range(10, 501)])
    nightly(home, DAY)
    assert not alarms(home)


def test_todays_stock_changes_no_training_on_past_days(trained, tmp_path):
    twin = copy_of(trained, tmp_path / "twin")
    stock(trained, "no")
    with pytest.raises(NightfillError, match="0 items on sale"):
        nightly(trained, DAY)
    ours, theirs = job.train(trained, DAY), job.train(twin, DAY)
    assert (ours.version, ours.evaluations) == (theirs.version, theirs.evaluations)
    assert {"enricher", "sasrec"} <= {component for component, *_ in ours.curves}


def test_scores_describe_lists_without_repeats_where_the_shop_bars_them(trained, tmp_path):
    def score(home):
        return next(e.value for e in job.train(home, DAY).evaluations if e.metric == "ndcg@10")

    never = with_settings(copy_of(trained, tmp_path / "never"), '[recommend]\nrepeats = "never"\n')
    assert score(never) < 0.8 * score(trained)


def test_a_first_model_that_loses_to_a_baseline_gives_way_to_it(trained):
    trained.registry.remove([trained.registry.load().current])
    training = job.train(with_settings(trained, '[train]\nrecipe = "paper"\n'), DAY)
    nightly(trained, DAY)
    assert (training.status, training.best_baseline) == ("refused", "most_bought")
    assert query(trained, "SELECT DISTINCT source FROM recommendations") == [("most_bought",)]


def test_a_second_rollback_does_not_restore_the_rejected_bundle(trained):
    first = trained.registry.load().current
    for day in (DAY - WEEK, DAY):
        assert job.train(trained, day).status == "promoted"
        assert rollback(trained).version == first


def test_a_mistyped_year_moves_neither_the_clock_nor_the_lists(trained, tmp_path):
    nightly(trained, DAY)
    trending = query(trained, "SELECT item_id FROM trending ORDER BY rank LIMIT 20")
    deliver(tmp_path, "typo.csv", f"shopper-0001,stray,{DAY + timedelta(days=365)}")
    assert run(trained, [tmp_path / "typo.csv"]).trained_through == DAY
    assert query(trained, "SELECT day FROM night") == [(DAY,)]
    nightly(trained, DAY + timedelta(days=366))
    assert query(trained, "SELECT item_id FROM trending ORDER BY rank LIMIT 20") == trending
    assert job.train(trained, DAY + timedelta(days=366)).trained_through == DAY


def test_a_night_publishes_and_a_shopper_is_erased_while_a_training_runs(trained, monkeypatch):
    began, night_is_over, real = threading.Event(), threading.Event(), job.train_challenger

    def held_up(*arguments):
        began.set()
        assert night_is_over.wait(120)
        return real(*arguments)

    monkeypatch.setattr(job, "train_challenger", held_up)
    trained.registry.remove([trained.registry.load().current])
    training = threading.Thread(target=job.train, args=(trained, DAY))
    training.start()
    assert began.wait(120)
    nightly(trained, DAY)
    erasure = erase(trained, ["shopper-0007"])
    assert query(trained, "SELECT day FROM night") == [(DAY,)] and erasure.out_of_models_by
    assert [run.status for run in status(trained).last_runs if run.step == "train"] == ["running"]
    night_is_over.set()
    training.join()
    assert trained.registry.load().current and erase(trained, ["shopper-0007"]).out_of_models_by
