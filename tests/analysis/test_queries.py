"""The example queries, `show` and the notebook's entry point, on a shop small enough to count by hand."""

from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from nightfill.cli.show import show
from nightfill.database.schema import SQL
from nightfill.errors import NightfillError
from nightfill.notebook import Nightfill

ANSWERS = {
    "bought_elsewhere_by_item": {"item_id": ["jam", "odd"], "expected_if_shopped_elsewhere": [2.0, 0.3]},
    "bought_elsewhere_by_category": {"fills": [4, 1], "expected_if_shopped_elsewhere": [2.0, 0.3]},
    "overdue_shoppers": {"user_id": ["ann"], "days_away": [22], "usual_gap_days": [2], "title": ["Plum jam"]},
    "shopper_timeline": {"origin": ["observed", "inferred", "observed"], "confidence": [None, 0.25, None]},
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
    query, expected = (SQL / "queries" / name).read_text(), ANSWERS[name.removesuffix(".sql")]
    assert Nightfill(shop.root).sql(query).select(list(expected)).to_pydict() == expected
    if "elsewhere" in name:
        assert "assumes that a purchase elsewhere took place" in query


def test_show_keeps_guesses_apart_and_text_as_text(shop, capsys):
    show("<b>bob", home=shop.root)
    lines = capsys.readouterr().out.splitlines()
    assert lines[1:4] == [
        "2024-03-21 observed",
        "    12:00 purchase  tea  Green tea",
        "  ~ INFERRED between 2024-03-21 and 2024-03-31",
    ]
    assert all(part in lines[4] for part in ["25.0% chance", r"\x1b[2J", "never bought here"])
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
