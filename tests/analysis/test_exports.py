import csv
import json
import stat
from dataclasses import replace
from datetime import date

import pyarrow.parquet as pq
import pytest

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.monitoring.status import status
from nightfill.jobs.nightly.exports import write_exports
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.upkeep.erase import erase
from nightfill.settings import validate_settings
from tests.support.database import events
from tests.support.homes import deliver


def exporting(home, *exports):
    chosen = validate_settings({"exports": exports}).exports
    return replace(home, settings=home.settings.model_copy(update={"exports": chosen}))


def rows(file):
    return list(csv.DictReader(file.read_text("utf-8-sig").splitlines()))


def test_lists_and_queries_become_private_files_in_which_text_stays_text(shop, tmp_path):
    write_exports(
        exporting(
            shop,
            {"to": "mail/new.csv", "list": "new_for_you"},
            {"to": "wide.json", "list": "new_for_you", "per_row": 2},
            {"to": "similar.txt", "list": "similar", "format": "csv"},
            {"to": f"{tmp_path}/tea.parquet", "query": "SELECT item_id FROM items WHERE title LIKE '%tea'"},
        )
    )
    folder = shop.root / "exports"
    listed = rows(folder / "mail/new.csv")
    assert [(row["user_id"], row["rank"], row["title"][:5]) for row in listed] == [
        ("ann", "1", "'=1+1"),
        ("ann", "2", "Plum "),
    ]
    [wide] = json.loads((folder / "wide.json").read_text())
    assert (wide["user_id"], wide["item_id_1"], wide["price_2"]) == ("ann", "odd", 4)
    [similar] = rows(folder / "similar.txt")
    assert (similar["item_id"], similar["related_item_id"], similar["title"][:4]) == ("tea", "odd", "=1+1")
    assert pq.read_table(tmp_path / "tea.parquet").to_pydict() == {"item_id": ["tea"]}
    assert not any(path.stat().st_mode & stat.S_IRWXO for path in [*folder.rglob("*"), *tmp_path.iterdir()])


def test_one_that_fails_leaves_its_file_and_holds_back_no_other(publish_shop, tmp_path):
    home, file = publish_shop("failing_exports"), tmp_path / "late.csv"
    file.write_text("as it was")
    bad = {
        str(file): "SELECT 1 / (15000 - n) FROM generate_series(1, 20000) AS n",
        "deleting.csv": "DELETE FROM nightfill_data.items RETURNING *",
        f"{tmp_path}/unmounted/night.csv": "TABLE night",
        f"{home.inbox}/night.csv": "TABLE night",
    }
    exports = [{"to": to, "query": text} for to, text in (bad | {"good.csv": "TABLE night"}).items()]
    with pytest.raises(NightfillError) as caught:
        write_exports(exporting(home, *exports))
    assert all(f"{to} was not written" in str(caught.value) for to in bad)
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "as it was"
    assert [path.name for path in home.root.glob("exports/*")] == ["good.csv"]
    assert [run.step for run in status(home).failed_runs] == ["write_exports"]


@pytest.mark.spark
def test_one_that_fails_holds_back_no_night_alarm_or_erasure(home, database_url, tmp_path, caplog):
    exports = ({"to": to, "list": "for_you"} for to in (f"{tmp_path}/unmounted/picks.csv", "picks.csv"))
    home, day = exporting(Home.open(home.root), *exports), date(2024, 3, 1)
    deliver(home.inbox, "log.csv", f"ann,tea,{day}", f"bob,jam,{day}")
    deliver(home.inbox, "bad.csv", "1,2", header="a,b\n")
    with pytest.raises(NightfillError, match=r"bad\.csv was not loaded"):
        nightly(home, day)
    assert events(home) == ["ann tea 01", "bob jam 01"]
    assert [run.step for run in status(home).failed_runs] == ["write_exports"]
    assert erase(home, ["bob"]).found == [True] and "may still hold them" in caplog.text
    assert {row["user_id"] for row in rows(home.root / "exports/picks.csv")} == {"ann"}


@pytest.mark.parametrize(
    ("exports", "fault"),
    [
        ([{"to": "a.csv"}], "either a list or a query"),
        ([{"to": "a.csv", "list": "emial"}], "emial"),
        ([{"to": "a.xlsx", "list": "for_you"}], "needs a format"),
        ([{"to": "../lake/a.csv", "list": "for_you"}], "must name a file"),
        ([{"to": "a.csv", "query": "TABLE night", "per_row": 2}], "for a list"),
        ([{"to": to, "list": "similar"} for to in ("a.csv", "./a.csv")], "two of them"),
    ],
)
def test_a_wrong_export_is_refused_with_its_name(exports, fault):
    with pytest.raises(NightfillError, match=fault) as caught:
        validate_settings({"exports": exports})
    assert exports[0]["to"] in str(caught.value)


@pytest.mark.parametrize("inbox", ["exports", "."])
def test_an_export_may_not_land_in_the_inbox(inbox):
    with pytest.raises(NightfillError, match="the next night would load"):
        validate_settings({"input": {"inbox": inbox}, "exports": [{"to": "a.csv", "list": "for_you"}]})
