"""Damage is never read as emptiness."""

import shutil
from datetime import timedelta

import pytest

from nightfill.errors import NightfillError
from nightfill.jobs.monitoring.doctor import doctor
from nightfill.jobs.nightly.enrich import enrich
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.nightly.publish import publish
from nightfill.jobs.nightly.recommend import recommend
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.jobs.upkeep.erase import erase
from nightfill.jobs.upkeep.prune import prune
from nightfill.jobs.upkeep.repair import damage, repair
from nightfill.storage import lake
from nightfill.storage.schemas import SCHEMAS
from tests.support.database import published
from tests.support.homes import SHOP, deliver
from tests.support.lake import write_night

DAY = SHOP.last_day + timedelta(days=1)
STEPS = (ingest, lambda home: sessionize(home, DAY), enrich, recommend, publish, prune)
HARM = {
    "deleted": lambda file, content: file.unlink(),
    "emptied": lambda file, content: file.write_bytes(b""),
    "cut": lambda file, content: file.write_bytes(content[: len(content) // 2]),
    "changed": lambda file, content: file.write_bytes(content.replace(b"1", b"2", 1)),
}


@pytest.fixture
def shop(trained):
    """With every kind of stored file."""
    nightly(trained, SHOP.last_day)
    deliver(trained.inbox, "next.csv", f"ann@example.com,item-0001,{DAY}", f"bob,A,{DAY}", f"cy,,{DAY}")
    erase(trained, ["shopper-0007"])
    nightly(trained, DAY)
    return trained


def live_files(home):
    """One of each kind."""
    snapshot = home.lake.snapshot()
    tables = [
        home.root / snapshot.files(table)[0] for table in snapshot.commit.parts if snapshot.files(table)
    ]
    # But for the holdout's four, a large shop's recent panel, and the changes that wait for a night.
    assert len(tables) == len(SCHEMAS) - 6
    records = [*home.root.glob("*.json"), *home.root.glob("bundles/**/*.*"), home.root / "lake/commit.json"]
    return [*tables, *records, home.root / "pseudonym.key"]


@pytest.mark.spark
def test_every_step_refuses_or_is_right_and_nothing_is_lost(shop):
    tables = published(shop)
    for number in range(len(live_files(shop))):
        for name, harm in HARM.items():
            file = live_files(shop)[number]  # anew, since a step that is right may replace a part
            content, refusals = file.read_bytes(), []
            harm(file, content)
            assert damage(shop), (file, name)
            for step in STEPS[: 4 if "bundles" in file.parts[-3:-2] or file.suffix == ".key" else None]:
                try:
                    step(shop)
                except NightfillError as error:
                    refusals.append(str(error))
                    if file.suffix == ".key":
                        break
            assert refusals and all(file.name in line and "\n" not in line for line in refusals), (file, name)
            file.write_bytes(content)
        assert published(shop) == tables
    nightly(shop, DAY)
    assert published(shop) == tables and not damage(shop)


@pytest.mark.spark
def test_repair_rebuilds_what_it_can_and_names_the_rest(shop):
    enrich(shop, full=True)
    nightly(shop, DAY)
    tables = published(shop)

    def lose(*tables):
        for table in tables:
            (shop.root / shop.lake.snapshot().files(table)[0]).unlink()

    lose("histories", "recommendations")
    for record in ("lake/commit.json", "bundles/registry.json", "erasures.json", "runs.json"):
        (shop.root / record).write_bytes(b"")
    assert len(list(repair(shop))) == 5 and published(shop) == tables

    lose("events")
    (shop.inbox / "next.csv").rename(shop.root / "next.csv")
    with pytest.raises(NightfillError, match=r"Only a backup.*next\.csv"):
        list(repair(shop))
    (shop.root / "next.csv").rename(shop.inbox / "renamed.csv")
    assert "read again" in next(mended := repair(shop)) and list(mended)
    assert published(shop)["enriched_history"] == tables["enriched_history"] and not damage(shop)

    next(shop.root.glob("bundles/*/served.safetensors")).unlink()
    assert [finding.subject for finding in doctor(shop.root) if not finding.ok] == ["Store"]
    with pytest.raises(NightfillError, match=r"served\.safetensors.*Only a backup.*nightfill train"):
        list(repair(shop))


def test_a_lost_lake_and_an_older_commit_are_damage_too(home, tmp_path):
    write_night(home, {"ann": ["tea"]})
    older = (home.root / "lake/commit.json").read_bytes()
    write_night(home, {"bob": ["tea"]})
    (home.root / "lake/commit.json").write_bytes(older)
    with pytest.raises(NightfillError, match="older than the rest"):
        prune(home)
    shutil.move(home.root / "lake", tmp_path)
    with pytest.raises(NightfillError, match=r"commit\.json is missing"):
        prune(home)


def test_replaced_parts_stay_for_the_grace_period_or_until_a_later_night(home, monkeypatch):
    def lists():
        return len(list(home.root.glob("lake/recommendations/*")))

    for item in ("tea", "jam", "ale"):
        write_night(home, {"ann": [item]})
    assert lists() == 3
    with home.lake.transaction() as later:
        later.commit.night = later.night.model_copy(update={"day": DAY})
    assert lists() == 1
    monkeypatch.setattr(lake, "GRACE", timedelta(0))
    for item in ("tea", "jam", "ale"):
        write_night(home, {"ann": [item]})
    assert lists() == 2  # what the previous commit names always stays
