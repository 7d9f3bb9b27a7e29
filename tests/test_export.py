"""The enriched history as other recommenders' files, from a lake written by hand."""

import csv
import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nightfill.errors import NightfillError
from nightfill.jobs.export import rows
from nightfill.jobs.export.run import FORMATS, export
from nightfill.notebook import Nightfill
from nightfill.storage.erasures import Erasures
from nightfill.storage.schemas import ITEMS
from tests.support.lake import write_night

ODD = '007\t"a,b"\\茶'
SHOPPERS = {"ann": ["tea", ODD, "tea", "jam"], "bob": ["jam", "tea"], ODD: ["tea"]}
ITEM_ROWS = [
    {"item_id": "tea", "title": 'Green\n"tea"', "category": "a|b", "price": 2.5, "brand": "Leaf"},
    *({"item_id": item} for item in ("jam", "guess", ODD)),
]
FIRST, BETWEEN = datetime(2024, 3, 1, 9, tzinfo=UTC), datetime(2024, 3, 1, 21, tzinfo=UTC)


@pytest.fixture
def out(home, tmp_path):
    write_night(home, SHOPPERS)
    with home.lake.transaction() as lake:
        lake.replace("items", pa.Table.from_pylist(ITEM_ROWS, ITEMS))
    return tmp_path / "exports" / "out"


def read(file, **dialect):
    if file.suffix == ".parquet":
        return pq.read_table(file).to_pylist()
    with file.open(encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines, **dialect))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_plain_parquet_gives_a_fill_a_weight_but_no_time(home, out, monkeypatch):
    Nightfill(home.root).export("parquet", out, scale=0.5)
    found = read(out / "interactions.parquet")
    weights = [row["weight"] for row in found if row["user_id"] != ODD]
    assert weights == [1, 0.25, 1, 0.25, 1, 0.25, 1, 1, 0.5, 1]
    fills = [row for row in found if row["origin"] == "inferred"]
    assert len(fills) == 4 and not any(isinstance(value, datetime) for row in fills for value in row.values())
    monkeypatch.setattr(rows, "EVENTS_AT_ONCE", 0)
    export(home, "parquet", out, scale=0.5)
    assert read(out / "interactions.parquet") == found
    assert pq.ParquetFile(out / "interactions.parquet").num_row_groups == len(SHOPPERS)
    export(home, "parquet", out, fills=0)
    assert [row["origin"] for row in read(out / "interactions.parquet")] == ["observed"] * 7


def test_rectools_gets_a_marked_time_in_the_gap(home, out, cli):
    assert "7 events and 4 fills" in cli("export", "rectools", out, "--home", home.root).stderr
    found = [(r["datetime"].replace(tzinfo=UTC), r["origin"]) for r in read(out / "interactions.parquet")]
    assert found[1:3] == [(FIRST, "observed"), (BETWEEN, "inferred")]
    assert [row["value"] for row in read(out / "item_features.parquet")] == ["a|b", "Leaf"]


def test_recbole_gets_atomic_files(home, out):
    export(home, "recbole", out)
    odd, _, fill, *_ = read(out / "nightfill/nightfill.inter", delimiter="\t")
    assert odd["user_id:token"] == ODD
    assert list(fill.values()) == [
        "ann",
        "guess",
        f"{BETWEEN.timestamp():.0f}",
        "0.5",
        "inferred",
        "inferred",
    ]
    titles = [row["title:token_seq"] for row in read(out / "nightfill/nightfill.item", delimiter="\t")]
    assert titles[-2:] == ["jam", 'Green "tea"']


def test_personalize_gets_one_line_a_record_and_a_schema_that_matches(home, out, caplog):
    write_night(home, {"two\nlines": ["tea"], "w" * 257: ["tea"]})
    export(home, "personalize", out)
    assert "leaves out 2 rows" in caplog.text
    found = {}
    for name in ("interactions", "items"):
        found[name] = read(out / f"{name}.csv", escapechar="\\", doublequote=False)
        fields = json.loads((out / f"{name}.schema.json").read_text())["fields"]
        header, *lines = (out / f"{name}.csv").read_text().splitlines()
        assert header.split(",") == [field["name"] for field in fields] and len(lines) == len(found[name])
    odd, _, fill, *_ = found["interactions"]
    assert list(odd.values()) == [ODD, "tea", f"{FIRST.timestamp():.0f}", "Purchase", "1"]
    assert (fill["EVENT_TYPE"], fill["TIMESTAMP"]) == ("Inferred", f"{BETWEEN.timestamp():.0f}")
    assert list(found["items"][-1].values()) == ["tea", "2.5", "a/b", 'Green "tea"']


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_is_private_and_may_be_empty(home, tmp_path, format):
    write_night(home, {"ann": []})
    (out := tmp_path / "out").mkdir(0o755)
    export(home, format, out)
    files = [out / name for name in json.loads((out / "export.json").read_text())["files"]]
    assert files and {path.stat().st_mode & 0o77 for path in (out, *files)} == {0}


def test_an_erased_shopper_is_absent_even_if_the_erasure_was_cut_short(home, out, database_url):
    Erasures().add(home.store, ["ann"])
    export(home, "parquet", out)
    assert {row["user_id"] for row in read(out / "interactions.parquet")} == {"bob", ODD}


def test_a_failed_export_leaves_the_one_before(home, out, monkeypatch):
    export(home, "recbole", out)
    before = contents(out)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(rows, "fill_weights", lambda _: 1 / 0)
        export(home, "personalize", out)
    assert contents(out.parent) == before
    export(home, "parquet", out)
    assert sorted(contents(out.parent)) == ["export.json", "interactions.parquet", "items.parquet"]


def test_what_an_export_refuses(home, out, monkeypatch):
    export(home, "parquet", out)
    (out / "notes.txt").write_text("mine")
    monkeypatch.chdir(home.catalog.parent)
    before = contents(out)
    refusals = {out: "notes.txt", out / "notes.txt": "cannot be", home.root: "cannot be", home.inbox: "facts"}
    for folder, reason in refusals.items():
        with pytest.raises(NightfillError, match=reason):
            export(home, "parquet", folder)
    with pytest.raises(NightfillError, match="above zero"):
        export(home, "parquet", out, scale=float("nan"))
    write_night(home, {"cy": ["tea"]}, outputs=())
    with pytest.raises(NightfillError, match="enrich"):
        export(home, "parquet", out.parent / "new")
    assert contents(out.parent) == before
