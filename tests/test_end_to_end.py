"""A small shop's life, on real Spark, models and Postgres."""

import csv
import io
from datetime import date, timedelta

import pytest

from nightfill.cli.summary import print_summary
from nightfill.errors import NightfillError
from nightfill.jobs.monitoring.status import status
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.run import demo, run
from nightfill.setup import create_home
from nightfill.simulation import write_shop
from tests.support.database import query, row_versions
from tests.support.homes import HEADER

pytestmark = pytest.mark.spark

LAST_DAY = date(2024, 6, 30)


@pytest.fixture
def home(tmp_path, database_url, monkeypatch):
    monkeypatch.setenv("NIGHTFILL_TRAIN__MAX_EPOCHS", "1")
    return create_home(tmp_path / "home")


def test_a_shop_from_its_first_run_through_later_nights(home, tmp_path, cli, capsys):
    write_shop(tmp_path / "logs", tmp_path / "items", shoppers=300, items=100, days=120, last_day=LAST_DAY)
    files = list((tmp_path / "logs").iterdir()), list((tmp_path / "items").iterdir())
    training = run(home, *files)
    print_summary(home, training)

    summary = capsys.readouterr().out
    assert all(word in summary for word in ["observed", "INFERRED", "HR@10", "Recommendations", "psql"])
    assert query(home, "SELECT day, model_version FROM night") == [(LAST_DAY, training.version)]
    assert query(home, "SELECT count(*) FROM observed_history") == query(
        home, "SELECT sum(kept) FROM files WHERE NOT is_catalog"
    )
    gaps = query(home, "SELECT user_id, gap_start, gap_end FROM gaps ORDER BY 1, 2")
    assert gaps and gaps == query(home, "SELECT user_id, gap_start, gap_end FROM fills ORDER BY 1, 2")
    histories, lists = row_versions(home, "history"), row_versions(home, "recommendations")
    assert lists.keys() == histories.keys()
    sizes = "SELECT DISTINCT count(*) FROM lists WHERE list <> 'buy_again' GROUP BY list, user_id"
    assert query(home, sizes) == [(10,)]

    # Doing it again, by either command, rewrites nothing.
    assert run(home, *files) == training
    nightly(home, LAST_DAY - timedelta(days=5))
    assert (row_versions(home, "history"), row_versions(home, "recommendations")) == (histories, lists)

    # The next file has a returning shopper, a new one, and a late event in the middle of a gap.
    late, start, end = next(gap for gap in gaps if (gap[2] - gap[1]).days > 1)
    returning, middle, next_day = gaps[-1][0], start + timedelta(days=1), LAST_DAY + timedelta(days=1)
    [(item,)] = query(home, "SELECT min(item_id) FROM observed_history")
    (home.inbox / "next.csv").write_text(
        f"{HEADER}{returning},{item},{next_day}\nnewcomer,novelty,{next_day}\n{late},{item},{middle}\n"
    )
    nightly(home, next_day)
    after = row_versions(home, "history")
    assert {user for user in after if after[user] != histories.get(user)} == {returning, "newcomer", late}
    fills = query(home, "SELECT gap_start, gap_end FROM fills WHERE user_id = %s", late)
    assert {(start, middle), (middle, end)} <= set(fills) and (start, end) not in fills
    assert query(home, "SELECT day, count(*) FROM recommendations GROUP BY 1") == [
        (next_day, 10 * len(after))
    ]

    assert "INFERRED" in cli("show", late, "--home", home.root).stdout
    piped = cli("--home", home.root, "sql", "SELECT item_id FROM observed_history WHERE user_id = 'newcomer'")
    assert list(csv.DictReader(io.StringIO(piped.stdout))) == [{"item_id": "novelty"}]
    with pytest.raises(NightfillError, match="holds other data"):
        demo(home)


def test_too_little_data_gives_trending_lists_and_a_bad_file_fails_one_night(home, tmp_path, capsys):
    logs = {
        "north": "ann,tea,2024-06-01\nann,jam,2024-06-03\n",
        "south": "bob,bun,2024-06-02\nbob,tea,soon\n",
    }
    for shop, rows in logs.items():
        (tmp_path / shop).mkdir()
        (tmp_path / shop / "orders.csv").write_text(HEADER + rows)
    print_summary(home, run(home, [tmp_path / shop / "orders.csv" for shop in logs]))

    assert "trending items" in capsys.readouterr().out
    assert query(home, "SELECT DISTINCT user_id, source FROM recommendations ORDER BY 1") == [
        ("ann", "trending"),
        ("bob", "trending"),
    ]
    assert query(home, "SELECT DISTINCT origin FROM enriched_history") == [("observed",)]
    assert query(home, "SELECT user_id, timestamp FROM rejected_rows") == [("bob", "soon")]

    (home.inbox / "bad.csv").write_text("colour,size\nred,9\n")
    (home.inbox / "good.csv").write_text(HEADER + "cy,tea,2024-06-04\n")
    with pytest.raises(NightfillError, match=r"bad\.csv"):
        nightly(home, date(2024, 6, 4))
    assert query(home, "SELECT item_id FROM observed_history WHERE user_id = 'cy'") == [("tea",)]
    assert query(home, "SELECT error IS NOT NULL FROM files WHERE status = 'failed'") == [(True,)]

    nightly(home, date(2024, 6, 4))
    found = status(home)
    assert found.published_day == date(2024, 6, 4)
    assert [file.path.endswith("bad.csv") for file in found.failed_files] == [True]
