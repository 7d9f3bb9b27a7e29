"""The ways in which one table is written, and the ways in which a file breaks."""

import csv
import gzip
import io
import json
import zipfile
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nightfill.layouts import blocks

HEADER = "user_id,item_id,timestamp\n"
CLEAN = (
    "user_id,item_id,timestamp,event,title\n"
    '007,A,2024-03-04 10:15:00,view,"Mug, ""large"""\n'
    "7,B,2024-03-15 11:00:00,purchase,Café\n"
    f"{'9' * 25},A,2024-04-05 12:00:30,cart,\n"
)
EVENTS = [
    ("007", "A", "view", "2024-03-04T10:15:00"),
    ("7", "B", "purchase", "2024-03-15T11:00:00"),
    ("9" * 25, "A", "cart", "2024-04-05T12:00:30"),
]
ROWS = list(csv.reader(io.StringIO(CLEAN)))
QUICK = settings(
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def written(rows, **options):
    out = io.StringIO()
    csv.writer(out, **options).writerows(rows)
    return out.getvalue()


def parquet(columns, **options):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out, **options)
    return out.getvalue()


def workbook(*sheets, stray=None, merged=None):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows, 1):
                sheet.write_row(number, 1, row)
        if stray:
            sheet.write(stray, "x")
        if merged:
            sheet.merge_range(*merged)
    return out.getvalue()


def archive(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    return out.getvalue()


RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
PARQUET = parquet({name: list(values) for name, *values in zip(*ROWS, strict=True)})
SAME = {
    "bom.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "mac.CSV": CLEAN.replace("\n", "\r"),
    "open-ended.csv": CLEAN.rstrip(),
    "semicolons.csv": written(ROWS, delimiter=";"),
    "comma-in-name.csv": written([[*ROWS[0], "Price, EUR"], *([*r, "1,5"] for r in ROWS[1:])], delimiter=";"),
    "wrapped-name.csv": written([["Unit\nprice", *ROWS[0]], *(["1", *row] for row in ROWS[1:])]),
    "tabs.txt": written(ROWS, delimiter="\t"),
    "tabs.tsv": written(ROWS, delimiter="\t"),
    "quoted.csv": written(ROWS, quoting=csv.QUOTE_ALL),
    "reversed.csv": written(row[::-1] for row in ROWS),
    "names.csv": written([[" User ID", "ITEM_ID ", "Timestamp", "Event", "title"], *ROWS[1:]]),
    "spaces.csv": CLEAN.replace(',"Mug', ', "Mug').replace(",B,", ", B ,"),
    "blank-rows.csv": CLEAN.replace("\n7", "\n\n  \n,,,,\n7") + "\n,,,,\n",
    "title.csv": 'Orders; "March", all shops\n\n' + CLEAN,
    "trailing-separator.csv": CLEAN.replace("\n", ",\n"),
    "decomposed.csv": CLEAN.replace("é", "e\u0301\0").replace("view", "VIEW"),
    "log.csv.gz": gzip.compress(CLEAN.encode()),
    "log.jsonl": JSON_LINES,
    "numbers.jsonl": JSON_LINES.replace('"7"', "7").replace(f'"{"9" * 25}"', "9" * 25),
    "mixed-names.jsonl": JSON_LINES.replace("user_id", "userId", 1),
    "array.json": json.dumps(RECORDS, indent=2),
    "one-line.json": json.dumps(RECORDS),
    "objects.json": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "envelope.json": json.dumps({"count": 3, "orders": RECORDS}),
    "escaped-quotes.csv": CLEAN.replace('""large""', '\\"large\\"'),
    "part-0000": CLEAN,
    "part-0001": JSON_LINES,
    "log.csv.zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "log.zip": archive(
        {
            "README.txt": "Hello",
            "__MACOSX/._a.csv": "\0",
            "a.csv": written(ROWS[:2]),
            "b/c.json": json.dumps(RECORDS[1:]),
        }
    ),
    "log.xlsx": workbook([["Notes"]], [["March"], [], *ROWS[:2]], [ROWS[0], *ROWS[2:]]),
    "log.parquet.zst": pa.compress(PARQUET, "zstd", asbytes=True),
    "log.parquet": PARQUET,
    "log.parquet.gz": gzip.compress(PARQUET),
}


@pytest.mark.parametrize("name", SAME)
def test_reads_as_the_clean_file_does(read, name):
    reader = read(SAME[name], name)
    assert (reader.error, reader.rows_read, reader.events) == (None, 3, EVENTS)
    assert [row["title"] for row in reader.rows] == ['Mug, "large"', "Café", None]


REFUSED = {
    "empty.csv": ("", "empty"),
    "empty.jsonl": ("", "no JSON objects"),
    "book.pdf": (b"%PDF", "`format`"),
    "cut.xlsx": (SAME["log.xlsx"][:-9], "cannot be read"),
    "cut.zip": (SAME["log.zip"][:-9], "cannot be read"),
    "cut.csv.zst": (SAME["log.csv.zst"][:-9], "cannot be read"),
    "sparse.xlsx": (workbook(ROWS, stray="XFD1048576"), "limit"),
    "crowded.zip": (archive({f"{n}.csv": CLEAN for n in range(1001)}), "limit"),
    "cut.json": (SAME["array.json"][:-9], "cut off"),
    "invalid.json": (SAME["array.json"].replace("},", "}", 1), "line 9"),
    "latin.csv": (CLEAN.encode("cp1252"), "`encoding = "),
    "wide.csv": (CLEAN.encode("utf-16"), "`encoding = "),
    "other.csv": ("customer,item_id,timestamp\n1,2,2024-01-01\n", "no column user_id"),
    "other.jsonl": (JSON_LINES.replace("user_id", "customer"), "no column user_id"),
    "twice.csv": ("user_id,item_id,timestamp,user_id\n", "2 columns named"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-12], "cut off"),
    "cut.csv": (CLEAN[:-15], "cut off"),
    "cut-in-time.csv": (HEADER + "1,A,2024-01-01\n2,A,2024-01-02\n3,A,2024-01", "cut off"),
    "cut-to-another-day.csv": (HEADER + "1,A,2024-01-20\n2,A,2024-01-21\n3,A,2024-01-2", "cut off"),
    "cut-among-forms.csv": (HEADER + "1,A,2024-01-20\n2,A,2024-01-21 10:00\n3,A,2024-0", "cut off"),
    "cut-epoch.csv": (HEADER + "1,A,1704103200\n2,A,1704103201\n3,A,170410320", "cut off"),
    "cut-to-a-purchase.csv": (
        f"{HEADER[:-1]},event\n" + "1,A,2024-01-01,view\n" * 2 + "2,A,2024-01-01,",
        "cut off",
    ),
    "no-mark.csv": (HEADER.encode("utf-16-le"), "`encoding = "),
    "cut.jsonl": (JSON_LINES[:-9], "cut off"),
    "cut.parquet": (PARQUET[:-9], "cannot be read"),
    "plain.csv.gz": (CLEAN, "cannot be read"),
    "swallowing.csv": (CLEAN.replace('"""', '""') + '1,A,2024-01-01,view,"Cup"\n', "line 2"),
    "dates.csv": (HEADER + "1,A,01/02/2024 10:00\n", "`date_order = "),
    "kinds.csv": ("user_id,item_id,timestamp,event\n1,A,2024-01-01,click\n", "'click'"),
    "long.csv": (CLEAN + "x" * 3 * blocks.MAX_RECORD, "limit"),
    "deep.jsonl": ('{"a":' * 101 + "1" + "}" * 101 + "\n", "limit"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(read, name):
    content, cause = REFUSED[name]
    error = read(content, name).error
    assert cause in error
    assert "\n" not in error


def test_the_settings_that_refusals_name_work(read):
    assert read(CLEAN.encode("cp1252"), encoding="cp1252").rows[1]["title"] == "Café"
    assert read(CLEAN, "export", format="csv").events == EVENTS
    assert read(written(ROWS[1:], delimiter="^"), separator="^", columns=ROWS[0]).events == EVENTS
    day_first = read(HEADER + "1,A,01/02/2024 10:00\n", time_format="%d/%m/%Y %H:%M")
    assert day_first.events == [("1", "A", "purchase", "2024-02-01T10:00:00")]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("1,,2024-01-01", "no item"),
        ("1,A,", "no time"),
        ("1,A,2024-02-30", "impossible"),
        ("1,A,453", "unreadable"),
        ("1,A,1989-12-31", "before 1990"),
        ("1,A,0001-01-01T00:00:00+01:00", "before 1990"),
        ("1,A,9999-12-31T23:59:59-05:00", "future"),
        ("1,A,2025-06-03", "future"),
        ("1\0,A,2024-01-01", "NUL in user_id"),
        (f"1,{'A' * 257},2024-01-01", "longer than 256"),
        ("1,1.23457E+12,2024-01-01", "rounded"),
        ("1,A,2024-01-01,secret", "number of fields"),
        ('1,"A"B,2024-01-01', "stray quote"),
    ],
)
def test_a_broken_row_is_rejected_and_the_rest_loads(read, row, reason):
    reader = read(f"{HEADER}1,A,2025-06-02\n{row}\n2,B,2024-01-01\n")
    (reject,) = reader.rejects
    assert (reader.error, reader.good, reader.rows_read, reject["record"]) == (None, 2, 3, 2)
    assert reason in reject["reason"]
    assert not any("secret" in text or "\0" in text for text in map(str, reject.values()))


def test_broken_json_records_are_rejected(read):
    nested = '{"user_id": {"id": 1}, "item_id": 1, "timestamp": 1700000000}\n'
    half_a_character = '{"user_id": 1, "item_id": 1, "timestamp": 1700000000, "title": "\\ud83d"}\n'
    reader = read(JSON_LINES + "oops\n" + nested + half_a_character, "log.jsonl")
    assert (reader.error, reader.good, [row["record"] for row in reader.rejects]) == (None, 4, [4, 5])


@pytest.mark.parametrize("time", ["2024-02-30", "soon"])
def test_a_bad_last_time_with_no_line_end_is_one_reject(read, time):
    reader = read(HEADER + f"1,A,2024-01-01\n2,A,2024-01-02\n3,A,{time}")
    assert (reader.error, reader.good, len(reader.rejects)) == (None, 2, 1)


def test_a_workbooks_numbers_dates_and_merged_cells(read):
    rows = [ROWS[0][:3], ["", 12, datetime(2024, 3, 4, 10, 15)], ["", 1.5, 45355], [8, 1e15 + 2, 45355]]
    reader = read(workbook([["Notes"]], rows, merged=("B3:B4", 7)), "log.xlsx")
    assert reader.events == [
        ("7", "12", "purchase", "2024-03-04T10:15:00"),
        ("7", "1.5", "purchase", "2024-03-04T00:00:00"),
    ]
    assert "rounded" in reader.rejects[0]["reason"]
    assert "Sheet1" in reader.warnings()[-1]


def test_values_that_stand_only_in_a_folders_name(read):
    file = parquet({"user_id": [1], "item_id": [2]})
    reader = read(file, "event=view/item_id=9/timestamp=2024-03-04 10%3A15/part-0.parquet")
    assert reader.events == [("1", "2", "view", "2024-03-04T10:15:00")]


@pytest.mark.parametrize(
    ("content", "name"), [(HEADER, "a.csv"), ("[]", "a.json"), (workbook(ROWS[:1]), "a.xlsx")], ids=range(3)
)
def test_a_file_with_no_rows_loads(read, content, name):
    reader = read(content, name)
    assert (reader.error, reader.rows_read) == (None, 0)


def test_format_applies_to_a_txt_file(read):
    assert read(JSON_LINES, "log.txt", format="jsonl").events == EVENTS


def test_ids_that_passed_through_a_float(read):
    text = HEADER + "12.0,'007,2024-01-01\n"
    assert read(text).events[0][:2] == ("12", "007")
    assert read(text, whole_number_ids=False).events[0][:2] == ("12.0", "'007")
    assert "'1,111'" in read(HEADER + '"1,234",A,2024-01-01\n').warnings()[0]
    floats = {"user_id": [12.0, 2.0**60, None], "item_id": [1, 2, 3], "timestamp": [1.7e12] * 3}
    reader = read(parquet(floats), "log.parquet")
    assert reader.events == [("12", "1", "purchase", "2023-11-14T22:13:20")]
    assert (reader.rejected.total(), reader.filtered.total()) == (1, 1)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize(
    ("zone", "int96", "hour"), [(None, False, 16), ("Asia/Tokyo", False, 12), ("UTC", True, 12)]
)
def test_parquet_times(read, unit, zone, int96, hour):
    times = pa.array([datetime(2024, 7, 1, 12)], pa.timestamp(unit, zone))
    file = parquet(
        {"user_id": [1], "item_id": [2], "timestamp": times}, use_deprecated_int96_timestamps=int96
    )
    assert read(file, "log.parquet", zone="America/New_York").events[0][3] == f"2024-07-01T{hour}:00:00"


@QUICK
@given(
    items=st.lists(st.text('ab,;" \n\\é', min_size=1, max_size=6).filter(str.strip), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_standard_csv_survives_any_chunk_boundary(read, monkeypatch, items, separator, quoting):
    monkeypatch.setattr(blocks, "MAX_RECORD", 50)
    rows = [ROWS[0][:3], *(["1", item, "2024-01-01"] for item in items)]
    reader = read(written(rows, delimiter=separator, quoting=quoting), split="")
    assert (reader.error, [event[1] for event in reader.events]) == (None, [item.strip() for item in items])


@QUICK
@given(
    name=st.sampled_from(sorted(SAME)),
    place=st.floats(0, 1),
    noise=st.binary(max_size=3),
    cut=st.integers(0, 9),
)
def test_damage_never_crashes_the_reader(read, name, place, noise, cut):
    content = SAME[name] if isinstance(SAME[name], bytes) else SAME[name].encode()
    at = int(place * len(content))
    reader = read(content[:at] + noise + content[at + cut :], name)
    assert (
        reader.error or reader.rows_read == len(reader.rows) + len(reader.rejects) + reader.filtered.total()
    )
