"""Each refusal's advice is followed to the letter, and the file then loads."""

import json
import re

import pytest

from nightfill.cli.init import init
from nightfill.cli.validate import validate
from nightfill.errors import NightfillError
from nightfill.home import SETTINGS_FILE, Home
from nightfill.jobs.intake import validate as job

HEADER, DAY = "user_id,item_id,timestamp", "2025-03-14"
BOUGHT = [("u1", "mug", "purchase"), ("u2", "tea", "purchase")]
CLEAN = f"{HEADER}\nu1,mug,{DAY}\nu2,tea,{DAY}\n"
ORDERS = [{"customer": {"id": u}, "created_at": DAY, "lines": [{"sku": item}]} for u, item, _ in BOUGHT]
FILES = {
    "names.csv": (CLEAN.replace(HEADER, "Orders of March\n\nCustomer,Product,Sold"), BOUGHT),
    "nested.json": (json.dumps(ORDERS), BOUGHT),
    "0000_part_00": (f"u1|mug|{DAY}\nu2|tea|{DAY}\n", BOUGHT),
    f"day={DAY}/part-0.csv": ("user_id,item_id\nu1,mug\nu2,tea\n", BOUGHT),
    "utf16.txt": (CLEAN.encode("utf-16"), BOUGHT),
    "latin.csv": (f"Café\n{CLEAN}".encode("cp1252"), BOUGHT),
    "kinds.csv": (
        f"{HEADER},Event Type\nu1,mug,{DAY},pv\nu2,tea,{DAY},buy\n",
        [("u1", "mug", "view"), ("u2", "tea", "purchase")],
    ),
    "events.csv": (f"{HEADER},event\nu1,mug,{DAY},Ordered\nu2,tea,{DAY},Ordered\n", BOUGHT),
    "baskets.csv": (
        f"{HEADER}\nu1,mug,{DAY}\nu2,tea; mug,{DAY}\nu3,mug;pot;,{DAY}\n",
        [*BOUGHT, ("u2", "mug", "purchase"), ("u3", "mug", "purchase"), ("u3", "pot", "purchase")],
    ),
    "no-sku.csv": (f"{HEADER},title\nu1,,{DAY},mug\nu2,,{DAY},tea\n", BOUGHT),
}


def deliver(folder, name, content):
    file = folder / name
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file


def add_settings(home, text):
    with (home.root / SETTINGS_FILE).open("a") as settings:
        print(text, file=settings)
    return Home.open(home.root)


def events(home, file):
    found = job.validate(home, file)
    assert found.reader.error is None
    assert {str(day) for day in found.rows["day"]} == {DAY}
    return [tuple(row.values()) for row in found.rows.select(["user_id", "item_id", "event"]).to_pylist()]


def settings_in(error):
    return "\n".join(re.findall("`(.*?)`", re.search(r"Set (.*?) under", error)[1]))


def pasted_block(home, file, capsys):
    with pytest.raises(NightfillError, match="would not load"):
        validate(file, home=home.root)
    return re.search(r"(?ms)^# (Add|Set) .*", capsys.readouterr().out)[0]


@pytest.mark.parametrize("name", FILES)
def test_the_settings_in_the_error_work(home, name):
    file = deliver(home.inbox, name, FILES[name][0])
    error = job.validate(home, file).reader.error
    assert events(add_settings(home, f"[[input.sources]]\n{settings_in(error)}"), file) == FILES[name][1]


@pytest.mark.parametrize("existing", ["", "[[input.sources]]\nlines_without_item = 'filter'"])
@pytest.mark.parametrize("name", FILES)
def test_the_block_that_validate_prints_works(home, capsys, name, existing):
    home = add_settings(home, existing)
    file = deliver(home.inbox, name, FILES[name][0])
    assert events(add_settings(home, pasted_block(home, file, capsys)), file) == FILES[name][1]


@pytest.mark.parametrize("name", FILES)
def test_init_works_the_settings_out(tmp_path, capsys, name):
    file = deliver(tmp_path, name, FILES[name][0])
    for _ in range(2):
        init(example=file, home=tmp_path / "home")
    assert "mug" in capsys.readouterr().out
    assert events(Home.open(tmp_path / "home"), file) == FILES[name][1]


def test_init_finds_the_preset_and_what_it_lacks(tmp_path):
    content = f"Name,Email,Created at,Lineitem name,Lineitem sku\n#1,u1,{DAY},mug,\n#2,u2,{DAY},tea,\n"
    init(example=(file := deliver(tmp_path, "orders.csv", content)), home=tmp_path / "home")
    home = Home.open(tmp_path / "home")
    assert (home.settings.input.preset, events(home, file)) == ("shopify", BOUGHT)


def test_init_writes_down_the_order_of_dates_and_never_guesses_it(tmp_path):
    init(example=deliver(tmp_path, "a.csv", f"{HEADER}\n1,A,14/03/2025\n"), home=tmp_path / "a")
    unclear = deliver(tmp_path, "b.csv", f"{HEADER}\n1,A,04/03/2025\n")
    with pytest.raises(NightfillError, match="--date-order day-first"):
        init(example=unclear, home=tmp_path / "b")
    init(example=unclear, date_order="day-first", home=tmp_path / "b")
    for name in "ab":
        assert str(job.validate(Home.open(tmp_path / name), unclear).rows["day"][0]) == "2025-03-04"


def test_a_format_in_the_wrong_order_is_refused_with_the_right_one(read):
    content = f"{HEADER}\n1,A,01/03/2025\n1,A,04/03/2025\n1,A,25/03/2025\n"
    advice = read(content, time_format="%m/%d/%Y").advice
    assert [event[3][:7] for event in read(content, **advice).events] == ["2025-03"] * 3


def test_a_catalogs_columns_are_proposed(home, capsys):
    file = deliver(home.catalog, "items.csv", "Code,Name,Stock\nmug,Red Mug,0\n")
    (row,) = job.validate(add_settings(home, pasted_block(home, file, capsys)), file).rows.to_pylist()
    assert (row["item_id"], row["title"], row["available"]) == ("mug", "Red Mug", False)


def test_refusals_that_no_setting_mends(read):
    assert "join them" in read("order_id,sku\no1,mug\n").error
    assert "Its columns are: a, b, c." in read("a,b,c\n1,2,3\n").error
    assert "u1" not in read(FILES["0000_part_00"][0]).error


def test_a_column_named_under_input_is_sent_to_a_source(home, monkeypatch):
    monkeypatch.setenv("NIGHTFILL_INPUT__USER_ID", "Customer")
    with pytest.raises(NightfillError, match=r"`user_id` belongs in a \[\[input.sources"):
        Home.open(home.root)


@pytest.mark.parametrize(("prefix", "warnings"), [("", 0), ("sku-", 1)])
def test_validate_says_when_purchases_and_views_share_few_items(tmp_path, prefix, warnings):
    rows = "".join(f"1,{n},{DAY},view\n1,{prefix}{n},{DAY},purchase\n" for n in range(30))
    found = job.validate(None, deliver(tmp_path, "a.csv", f"{HEADER},event\n{rows}")).warnings()
    assert ["30 items bought, 0 are also viewed" in warning for warning in found] == [True] * warnings
