"""The example queries, `show` and the notebook's entry point, on a shop small enough to count by hand."""

from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from nightfill.cli.show import show
from nightfill.database.schema import SQL
from nightfill.errors import NightfillError
from nightfill.notebook import Nightfill
from tests.support.database import query

ANSWERS = {
    "bought_elsewhere_by_item": {
        "item_id": ["jam", "odd", "tea"],
        "bought_here": [False, False, True],
        "expected_purchases": [0.75, 0.13, 0.25],
        "expected_spend": [3, None, 1.5],
        "currency": ["EUR", None, "EUR"],
    },
    "bought_elsewhere_by_category": {"fills": [3, 1, 1], "expected_spend": [3, None, 1.5]},
    "overdue_shoppers": {"user_id": ["ann"], "days_away": [22], "usual_gap_days": [2], "title": ["Plum jam"]},
    "shopper_timeline": {"origin": ["observed", "inferred", "observed"], "chance": [None, 0.125, None]},
    "changed_last_night": {
        **{
            "previous_night": [date(2024, 3, 30)],
            "files_loaded": [1],
            "rows_kept": [2],
            "rows_rejected": [1],
        },
        **{"new_events": [2], "new_sessions": [2], "new_shoppers": [1], "new_gaps": [1]},
    },
    "last_weeks_lists": {"hits": [1, 3, 4], "hit_percent": [12.5, 37.5, 25.0]},
    "most_recommended_items": {"item_id": ["jam"], "lists": [3]},
    "rows_left_out": {"reason": ["guest", "no item", "guest"], "row_count": [3, 1, 3]},
}


@pytest.mark.parametrize("name", sorted(file.name for file in (SQL / "queries").iterdir()))
def test_an_example_query_gives_the_answer(shop, name):
    text, expected = (SQL / "queries" / name).read_text(), ANSWERS[name.removesuffix(".sql")]
    assert Nightfill(shop.root).sql(text).select(list(expected)).to_pydict() == expected
    if "chance" in text:
        assert "enrich.share_elsewhere, which no log can tell" in text


def test_a_category_never_adds_up_two_currencies(publish_shop):
    home = publish_shop("currencies")
    change = "category = 'food', price = 800, currency = 'JPY'"
    query(home, f"UPDATE nightfill_data.items SET {change} WHERE item_id = 'odd'; COMMIT; SELECT 1")
    rows = Nightfill(home.root).sql((SQL / "queries/bought_elsewhere_by_category.sql").read_text())
    food = [(row["expected_spend"], row["currency"]) for row in rows.to_pylist() if row["category"] == "food"]
    assert food == [(3, "EUR"), (100, "JPY")]


def test_the_summary_keeps_apart_what_is_also_bought_here(shop):
    sums = query(
        shop, "SELECT item_id, expected_also_here, expected_never_here FROM inferred_items ORDER BY 1"
    )
    assert sums == [("jam", 0, 0.75), ("odd", 0, 0.125), ("tea", 0.25, 0)]


def test_show_keeps_guesses_apart_and_text_as_text(shop, capsys):
    show("<b>bob", home=shop.root)
    lines = capsys.readouterr().out.splitlines()
    assert lines[1:4] == [
        "2024-03-21 observed",
        "    12:00 purchase  tea  Green tea",
        "  ~ INFERRED between 2024-03-21 and 2024-03-31",
    ]
    assert all(part in lines[4] for part in ["12.5% chance", r"\x1b[2J", "never bought here"])
    assert any("30% of all trips" in line and "no log can tell" in line for line in lines)
    assert any("Plum jam" in line and "it is liked" in line for line in lines)


def test_a_brief_timeline_starts_at_a_session(shop, capsys):
    show("ann", brief=True, home=shop.root)
    assert capsys.readouterr().out.splitlines()[1:3] == ["(earlier sessions: 1)", "2024-03-03 observed"]
    with pytest.raises(NightfillError, match="No shopper 'nobody'"):
        show("nobody", home=shop.root)


def test_a_notebook_gets_typed_tables(shop):
    notebook = Nightfill(str(shop.root))
    first, fill, _ = notebook.histories("<b>bob").to_pylist()
    assert (first["occurred_at"], first["title"]) == (datetime(2024, 3, 21, 12, tzinfo=UTC), "Green tea")
    assert (fill["occurred_at"], fill["gap_end"], fill["confidence"]) == (None, date(2024, 3, 31), 0.25)
    assert notebook.histories().num_rows == 13
    assert notebook.recommendations([7, "ann", "' OR true --"])["user_id"].to_pylist() == ["7", "ann"]
    nobody = notebook.recommendations([])
    assert (nobody.num_rows, nobody.schema.field("rank").type) == (0, pa.int64())
    assert notebook.sql("SELECT %(text)s AS text", {"text": "it's 100%"}).to_pylist() == [
        {"text": "it's 100%"}
    ]
    assert notebook.status().published_day == date(2024, 3, 31)


@pytest.mark.spark
def test_a_notebook_runs_a_night(home, database_url):
    (home.inbox / "orders.csv").write_text("user_id,item_id,timestamp\nann@example.com,tea,2024-06-01\n")
    notebook = Nightfill(home.root)
    notebook.nightly(date(2024, 6, 1))
    assert notebook.histories("ann@example.com")["item_id"].to_pylist() == ["tea"]
    assert notebook.train().status == "skipped"
    assert "No shopper has come back yet" in notebook.report().read_text()
