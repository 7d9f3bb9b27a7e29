import io
import logging
from datetime import date, timedelta

import pytest

from nightfill.cli import upkeep
from nightfill.errors import NightfillError
from nightfill.jobs.nightly.enrich import enrich
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.nightly.publish import publish
from nightfill.jobs.nightly.recommend import recommend
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.jobs.training.train import train
from nightfill.jobs.upkeep.backfill import backfill
from nightfill.jobs.upkeep.erase import erase, raw_files
from nightfill.jobs.upkeep.rollback import rollback
from nightfill.storage.erasures import Erasures
from nightfill.storage.pseudonyms import resolve_user
from tests.support.database import events, query, row_versions
from tests.support.homes import SHOP, WEEK, deliver, traces, with_settings
from tests.support.lake import table

pytestmark = pytest.mark.spark

SHOPPER, DAY = "shopper-0007", SHOP.last_day


def let_pass(home, days):
    """Move every erasure and training that far into the past."""
    erasures, trainings, time = Erasures.load(home.store), home.registry.load(), timedelta(days)
    erasures.erased_at = {hashed: at - time for hashed, at in erasures.erased_at.items()}
    erasures.save(home.store)
    for training in trainings.history:
        training.trained_at -= time
        training.inherits_from = training.inherits_from and training.inherits_from - time
    home.registry.save(trainings)


def test_an_erased_id_is_nowhere_after_a_backfill_a_rollback_and_a_retraining(trained, caplog, capsys):
    home, first = trained, trained.registry.load().current
    caplog.set_level(logging.INFO, "nightfill")
    nightly(home, DAY)
    # Leaves outdated rows of theirs in an older part, and a rejected row.
    deliver(home.inbox, "late.csv", f"{SHOPPER},item-0001,{DAY}", f"{SHOPPER},,{DAY}", f"other,A,{DAY}")
    nightly(home, DAY)
    (home.root / "reports").mkdir()
    (home.root / "reports/report-2025-06-30.html").write_text(SHOPPER)
    others = row_versions(home, "history")
    assert others.pop(SHOPPER) and len(traces(home, SHOPPER)) > 10

    upkeep.erase([SHOPPER, "nobody"], home.root)
    said = capsys.readouterr().out
    assert all(text in said for text in ("late.csv", "log.parquet", "number 2", str(home.today() + 4 * WEEK)))
    assert traces(home, SHOPPER) == []
    nightly(home, DAY)
    assert row_versions(home, "history") == others
    assert query(home, "SELECT sum(kept) FROM files") == query(home, "SELECT count(*) FROM observed_history")

    backfill(home, date(2025, 1, 1), DAY)
    rollback(home, first)
    train(home, DAY)
    nightly(home, DAY)
    assert traces(home, SHOPPER) == [] and SHOPPER not in said + caplog.text


def test_an_erasure_that_dies_between_two_steps_is_finished_by_publish(trained):
    sessionize(trained, DAY)
    enrich(trained)
    recommend(trained)
    publish(trained)
    Erasures.load(trained.store).add(trained.store, [SHOPPER])  # all that `erase` did before it was killed
    assert traces(trained, SHOPPER)
    publish(trained)
    assert traces(trained, SHOPPER) == []

    for copy in trained.root.rglob(Erasures.NAME):
        copy.unlink()
    with pytest.raises(NightfillError, match="erased shoppers could return"):
        publish(trained)


def test_by_email_and_the_files_that_still_hold_them(home):
    home = with_settings(home, '[[input.sources]]\nevents = { wish = "skip" }\n')
    kinds = "user_id,item_id,timestamp,event\n"
    deliver(home.inbox, "gone.csv", "Ann@Example.com,A,2024-01-01", "bob,A,2024-01-01")
    deliver(home.inbox, "filtered.csv", "ann@example.com,A,2024-01-02,wish", header=kinds)
    deliver(home.inbox, "clean.csv", "bob,B,2024-01-02")
    nightly(home, date(2024, 1, 3))
    (home.inbox / "gone.csv").unlink()
    deliver(
        home.inbox, "new.csv", "ANN@example.com,B,2024-01-03", "ann@example.com,B,never", "bob,C,2024-01-03"
    )
    (home.inbox / "broken.csv.gz").write_bytes(b"\x1f\x8b")

    done = erase(home, [" ann@EXAMPLE.com"])
    assert (done.found, done.out_of_models_by) == ([True], None)
    assert list(raw_files(home, done)) == [
        f"inbox/{name}" for name in ("broken.csv.gz", "filtered.csv", "gone.csv", "new.csv")
    ]
    (home.inbox / "broken.csv.gz").unlink()
    nightly(home, date(2024, 1, 3))
    assert events(home) == ["bob A 01", "bob B 02", "bob C 03"]
    assert traces(home, resolve_user(home, "ann@example.com")) == traces(home, "example.com") == []
    assert query(home, "SELECT filtered_by_reason FROM files WHERE path = 'inbox/new.csv'") == [
        ({"erased shopper": 2},)
    ]


def test_an_id_that_passed_through_a_float_stays_out(home, monkeypatch):
    deliver(home.inbox, "a.csv", "11.0,A,2024-01-01", "12.0,A,2024-01-01", "13.0,A,2024-01-01")
    erase(home, ["11.0"])
    home = with_settings(home, "[[input.sources]]\nwhole_number_ids = true\n")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("12.0\r\n".encode("utf-8-sig"))))
    upkeep.erase(home=home.root)
    ingest(home)
    assert table(home, "events")["user_id"].to_pylist() == ["13"]


def test_the_weights_are_rid_of_a_shopper_in_four_weeks_despite_the_gate_and_a_rollback(trained):
    home, first = trained, trained.registry.load().current_training
    erase(home, [SHOPPER])
    warm = train(home, DAY)
    assert warm.line_began_at == first.trained_at

    let_pass(home, 14)
    bad = with_settings(home, '[train]\nrecipe = "paper"\n')
    assert train(bad, DAY).status == "refused"
    let_pass(home, 7)
    forced = train(bad, DAY)
    assert forced.status == "promoted" and "significantly worse" in forced.reason

    rollback(home, first.version)
    let_pass(home, 7)
    nightly(home, DAY)
    assert query(home, "SELECT DISTINCT model_version FROM recommendations") == [(forced.version,)]
    assert not any(home.registry.files(old.version) for old in (first, warm))
    with pytest.raises(NightfillError, match="deleted"):
        rollback(home, first.version)


def test_two_weeks_after_an_erasure_a_training_inherits_nothing(trained):
    erase(trained, [SHOPPER])
    let_pass(trained, 14)
    assert train(trained, DAY).inherits_from is None
