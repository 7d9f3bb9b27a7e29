"""What a night keeps to while other runs come between its steps, and what its lists never hold."""

from datetime import date

import pytest

from nightfill.errors import NightfillError
from nightfill.jobs.nightly.enrich import enrich
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.nightly.publish import publish
from nightfill.jobs.nightly.recommend import recommend
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.jobs.upkeep.retract import retract
from nightfill.jobs.upkeep.rollback import rollback
from tests.support.database import query
from tests.support.homes import SHOP, WEEK, deliver, set_current, with_settings

pytestmark = pytest.mark.spark

DAY = SHOP.last_day
LISTED = "SELECT item_id FROM recommendations UNION ALL SELECT item_id FROM trending"
LENGTHS = "SELECT DISTINCT count(*) FROM recommendations GROUP BY user_id"


def test_a_night_keeps_its_bundle_and_its_files(trained):
    home, version = trained, trained.registry.load().current
    sessionize(home, DAY)
    set_current(home, None)
    enrich(home)
    deliver(home.catalog, "items.csv", "item-0001,false", header="item_id,available\n")
    ingest(home)
    recommend(home)
    publish(home)
    versions = "SELECT model_version FROM fills UNION SELECT model_version FROM recommendations"
    assert query(home, versions) == [(version,)]
    assert query(home, "SELECT every(available), (SELECT count(*) FROM files) FROM items") == [(True, 1)]

    night = sessionize(home, DAY - WEEK)  # another run's first step takes the catalog in
    assert (night.day, night.bundle, night.outputs) == (DAY, None, ())
    with pytest.raises(NightfillError, match="nightfill enrich"):
        publish(home)
    enrich(home)
    recommend(home)
    assert sessionize(home, DAY) == night.with_outputs("fills", "lists")  # and a third finds nothing new
    enrich(home)
    retract(home, home.inbox / "log.parquet")  # which waits for the next night
    publish(home)
    assert query(home, "SELECT count(*) > 1000, (SELECT count(*) FROM fills) FROM observed_history") == [
        (True, 0)
    ]


@pytest.mark.parametrize("source", ["model", "most_bought"])
def test_lists_hold_nothing_unavailable_or_ever_bought_and_stay_full(trained, source):
    home = with_settings(trained, '[recommend]\nrepeats = "never"\n')
    if source == "most_bought":
        set_current(home, None)
    nightly(home, DAY)
    favourites = query(home, "SELECT item_id FROM recommendations GROUP BY 1 ORDER BY count(*) DESC LIMIT 30")
    # A purchase of years ago, followed by more than a network can read.
    [(old,)] = query(
        home, "SELECT item_id FROM trending WHERE item_id NOT IN %s ORDER BY rank LIMIT 1", tuple(favourites)
    )
    since = [f"loyal,item-{n % 20:04},{date.fromordinal(DAY.toordinal() - n)}" for n in range(200)]
    deliver(home.inbox, "loyal.csv", f"loyal,{old},2019-01-01", *since)
    deliver(
        home.catalog, "out.csv", *(f"{item},false" for (item,) in favourites), header="item_id,available\n"
    )
    nightly(home, DAY)
    assert not set(favourites) & set(query(home, LISTED))
    assert query(home, LENGTHS) == [(10,)]
    bought = (
        "SELECT FROM recommendations JOIN observed_history USING (user_id, item_id) WHERE event = 'purchase'"
    )
    assert query(home, bought) == []
    assert query(home, "SELECT DISTINCT source FROM recommendations") == [(source,)]


def test_a_rollback_that_failed_is_finished_not_repeated(trained, monkeypatch):
    trainings = trained.registry.load()
    [real] = trainings.history
    older, newer = (real.model_copy(update={"version": name}) for name in ("older", "newer"))
    trained.registry.save(trainings.model_copy(update={"history": [older, real, newer], "current": "newer"}))
    with monkeypatch.context() as patch:
        patch.setenv("NIGHTFILL_DATABASE__URL", f"postgresql:///none?host={trained.root}")
        with pytest.raises(NightfillError, match="Cannot reach"):
            rollback(with_settings(trained, ""))
    assert rollback(trained).version == real.version
