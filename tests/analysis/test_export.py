import csv
import io
import json
from datetime import UTC, date, datetime

import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nightfill.cli.database import sql
from nightfill.database.export import write_json, write_spreadsheet
from nightfill.database.reader import Column
from nightfill.errors import NightfillError

QUERY = """
SELECT '=1+1' AS "@title", -7 AS change, 9007199254740993 AS big, 0.1::real AS share,
    '-infinity'::float AS low, true AS yes, NULL::int AS nothing, date '2024-03-01' AS day,
    timestamptz '2024-03-01 09:00Z' AS at, '{"a": [1]}'::jsonb AS facts
"""
SHARED = {"@title": "=1+1", "change": -7, "big": 2**53 + 1, "share": 0.1, "yes": True, "nothing": None}
TEXTS = st.lists(st.text(st.sampled_from("=+-@\t\r\n ,;\"'\\a1茶")), max_size=5)


@pytest.fixture
def export(shop, tmp_path):
    def write(name, query=QUERY, format=None):
        sql(query, tmp_path / name, format, shop.root)
        return tmp_path / name

    return write


def test_parquet_and_json_keep_types(export):
    assert pq.read_table(export("out.parquet")).to_pylist() == [
        SHARED
        | {"low": float("-inf"), "day": date(2024, 3, 1), "at": datetime(2024, 3, 1, 9, tzinfo=UTC)}
        | {"facts": '{"a": [1]}'}
    ]
    assert json.loads(export("out.json").read_bytes()) == [
        SHARED
        | {"low": "-Infinity", "day": "2024-03-01", "at": "2024-03-01T09:00:00+00:00", "facts": {"a": [1]}}
    ]
    assert pq.read_table(export("none.parquet", "SELECT 1 AS n WHERE false")).to_pydict() == {"n": []}


def test_a_csv_file_is_safe_for_spreadsheets_unless_exact_values_are_asked_for(export):
    header, row = export("out.csv").read_text(encoding="utf-8-sig").splitlines()
    assert header.startswith('"\'@title",') and row.startswith('"\'=1+1",-7,')
    assert export("out.csv", format="csv").read_text().splitlines()[1].startswith("=1+1,-7,")


@pytest.mark.parametrize(
    ("name", "query", "says"),
    [
        ("out.xlsx", "SELECT 1", "--format"),
        ("out.json", "SELECT 1 AS n, 2 AS n", "two columns named n"),
        ("out.parquet", "SELECT 'infinity'::date AS day", "Cast the column"),
        ("out.csv", "SELECT 1 / (10500 - n) FROM generate_series(1, 11000) AS n", "division by zero"),
    ],
)
def test_a_failed_export_leaves_the_file_alone(export, tmp_path, name, query, says):
    (tmp_path / name).write_text("before")
    with pytest.raises(NightfillError, match=says):
        export(name, query)
    assert (tmp_path / name).read_text() == "before"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(TEXTS)
@example([" =1", "\t1", "a,=1", 'a",=1'])
def test_any_text_stays_text(texts):
    spreadsheet, document = io.BytesIO(), io.BytesIO()
    write_spreadsheet([Column("title", "text")], zip(texts), spreadsheet)
    write_json([Column("title", "text")], zip(texts), document)
    _, *rows = csv.reader(io.StringIO(spreadsheet.getvalue().decode("utf-8-sig"), newline=""))
    for (cell,), text in zip(rows, texts, strict=True):
        assert cell in (text, f"'{text}") and not cell.lstrip().startswith(("=", "+", "-", "@"))
    assert [row["title"] for row in json.loads(document.getvalue())] == texts
