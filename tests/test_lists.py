"""Every kind of list, from the settings to the views, the API and the command."""

import csv
from collections import Counter
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nightfill.database.cluster import Cluster
from nightfill.errors import NightfillError
from nightfill.jobs.lists.audience import audience
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.training.train import train
from nightfill.jobs.upkeep.erase import erase
from nightfill.settings import validate_settings
from nightfill.setup import create_home
from nightfill.simulation import Shop
from tests.support.database import query
from tests.support.homes import traces, with_settings
from tests.support.recipes import small_recipes
from tests.support.serving import serving

LAST_DAY = date(2024, 6, 30)
SHOP = Shop(shoppers=500, items=120, days=60, last_day=LAST_DAY)
IDS = SHOP.catalog["item_id"].to_pylist()
SETTINGS = f"""
[[lists]]
name = "email"
base = "new_for_you"
k = 6
only = {{ category = "kitchen_*", min_price = 5 }}
never = {{ brand = "Acme", items = ["{IDS[12]}"] }}
max_per_category = 2
promote = {{ items = {IDS[1:4]}, slots = [5, 2] }}

[[lists]]
name = "short"
k = 3

[[lists]]
name = "dear"
revenue_weight = 1
pause_days = 60
"""
DESCRIBED = "SELECT * FROM lists JOIN items USING (item_id) WHERE list = %s"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    home = with_settings(create_home(tmp_path_factory.mktemp("lists")), SETTINGS)
    catalog = {
        "item_id": IDS,
        "title": SHOP.catalog["title"],
        "category": [f"Kitchen_{n // 2 % 4}" if n % 2 == 0 else "KitchenX" for n in range(120)],
        "brand": ["Acme" if n % 7 == 0 else None for n in range(120)],
        "price": [1.0 + n % 23 for n in range(120)],
        "url": [f"https://shop.example/{item}" for item in IDS],
        "available": [n != 20 for n in range(120)],
    }
    pq.write_table(pa.table(catalog), home.catalog / "items.parquet")
    pq.write_table(pa.concat_tables(SHOP.logs()), home.inbox / "log.parquet")
    nightly(home, LAST_DAY)
    with small_recipes():
        assert train(home, LAST_DAY).status == "promoted"
    nightly(home, LAST_DAY)
    yield home
    Cluster(home.root).stop()


@pytest.fixture(scope="module")
def api(shop):
    with serving(shop) as client:
        yield client


def lists(shop, name, columns="item_id"):
    statement = f"SELECT user_id, {columns} FROM ({DESCRIBED}) AS listed ORDER BY user_id, rank"
    found = {}
    for user, *values in query(shop, statement, name):
        found.setdefault(user, []).append(values if len(values) > 1 else values[0])
    return found


def bought(shop):
    days = "SELECT DISTINCT user_id, item_id, day FROM observed_history WHERE event = 'purchase'"
    return Counter((user, item) for user, item, _ in query(shop, days))


def ids(answer):
    return [item["item_id"] for item in answer.raise_for_status().json()["items"]]


@pytest.mark.parametrize(
    ("rule", "named"),
    [
        ({"base": "nothing"}, "lists.email.base"),
        ({"only": {"colour": "red"}}, "lists.email.only.colour is unknown"),
        ({"never": {"min_price": 5, "max_price": 2}}, "lists.email.never"),
        ({"promote": {"slots": [1]}}, "lists.email.promote"),
        ({"k": 3, "promote": {"items": 7, "slots": [4]}}, "lists.email is wrong .*slots"),
        ({"name": "for_you"}, "for_you is taken"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_name(rule, named):
    with pytest.raises(NightfillError, match=named):
        validate_settings({"lists": [{"name": "email"} | rule]})


@pytest.mark.spark
def test_the_built_in_lists_hold_what_they_say(shop):
    times, for_you = bought(shop), lists(shop, "for_you")
    assert query(shop, "SELECT count(*) FROM recommendations") == [(10 * len(for_you),)]
    assert {times[user, item] for user, items in lists(shop, "new_for_you").items() for item in items} == {0}
    again = lists(shop, "buy_again", "item_id, due_on")
    assert again and all(
        times[user, item] > 1 and due > LAST_DAY for user in again for item, due in again[user]
    )
    wrong = "count(*) FILTER (WHERE related_item_id IN (item_id, %s))"
    sizes = f"SELECT count(*), {wrong} FROM item_lists GROUP BY list, item_id"
    assert Counter(query(shop, sizes, IDS[20])) == {(10, 0): 240}
    scored = "SELECT DISTINCT system FROM evaluations WHERE protocol = 'lists'"
    assert {name for (name,) in query(shop, scored)} == {
        "for_you",
        "buy_again",
        "new_for_you",
        "short",  # the others read prices, which this log lacks
    }


@pytest.mark.spark
def test_a_shops_own_lists_keep_their_rules(shop):
    times, emails = bought(shop), lists(shop, "email", "item_id, category, price, brand, reason_code")
    assert emails.keys() == lists(shop, "for_you").keys()
    for user, rows in emails.items():
        new = [item for item in IDS[1:4] if not times[user, item]]
        assert [rank for rank, row in enumerate(rows, 1) if row[-1] == "promoted"] == [2, 5][: len(new)]
        assert len(rows) == 6 and max(Counter(row[1] for row in rows if row[0] not in new).values()) <= 2
        for item, category, price, brand, code in rows:
            assert item in new if code == "promoted" else category.startswith("Kitchen_") and price >= 5
            assert not times[user, item] and brand != "Acme" and item not in (IDS[12], IDS[20])
    assert not any(times[user, item] for user, items in lists(shop, "dear").items() for item in items)
    dear, usual = (sum(map(sum, lists(shop, name, "price").values())) for name in ("dear", "new_for_you"))
    assert dear / usual > 1.1


@pytest.mark.spark
def test_the_api_gives_the_stored_lists_ready_for_a_page(shop, api):
    user, email = next(iter(lists(shop, "email").items()))
    answer = api.get(f"/users/{user}/recommendations", params={"list": "email"})
    assert ids(answer) == email and answer.json()["items"][0]["url"] == f"https://shop.example/{email[0]}"
    narrowed = {"list": "email", "k": 2, "exclude": email[0]}
    assert ids(api.get(f"/users/{user}/recommendations", params=narrowed)) == email[1:3]
    assert ids(api.get("/users/stranger/recommendations?list=email")) == []
    assert api.get(f"/users/{user}/recommendations?list=typo").status_code == 404
    for name in ("similar", "bought_together"):
        stored = "SELECT related_item_id FROM item_lists WHERE (list, item_id) = (%s, %s) ORDER BY rank"
        assert ids(api.get(f"/items/{IDS[5]}/{name}")) == [
            item for (item,) in query(shop, stored, name, IDS[5])
        ]


@pytest.mark.spark
def test_with_no_cart_model_a_cart_gets_what_goes_with_it(shop, api):
    def cart(**visit):
        return ids(api.post("/sessions/cart", json=visit))

    together, other = ids(api.get(f"/items/{IDS[5]}/bought_together")), cart(items=[IDS[6]])
    assert cart(items=[IDS[5]])[0] in together[:3] and cart(items=[IDS[5]]) != other
    assert {IDS[6], other[0]}.isdisjoint(cart(items=[IDS[6]], exclude=other[:1], k=150))
    user, own = next(iter(lists(shop, "for_you").items()))
    assert cart(items=[], user_id=user) == own


@pytest.mark.spark
def test_a_page_is_ranked_for_any_shopper_and_any_item(shop, api):
    page = ["unknown", IDS[20], *IDS[::-1], *(f"x{n}" for n in range(378))]
    for user, own in list(lists(shop, "for_you").items())[:5]:
        answer = api.post(f"/users/{user}/rank", json={"items": page})
        assert sorted(ids(answer)) == sorted(set(page)) and own[0] in ids(answer)[:2]
        assert (
            ids(answer)[119:121] == ["unknown", IDS[20]] and answer.json()["items"][50]["source"] == "model"
        )
    trending = [item for (item,) in query(shop, "SELECT item_id FROM trending ORDER BY rank")]
    assert ids(api.post("/users/stranger/rank", json={"items": page}))[:119] == trending
    assert api.post("/users/stranger/rank", json={"items": [*page, "more"]}).status_code == 422


@pytest.mark.spark
def test_an_audience_is_piped_and_an_erased_shopper_leaves_every_list(shop, api, cli):
    (_, item), _ = bought(shop).most_common(1)[0]
    result = cli("audience", item, "--size", 20, "--home", shop.root)
    header, *rows = csv.reader(result.stdout.splitlines())
    chances, user = [float(chance) for _, chance in rows], rows[0][0]
    assert header == ["user_id", "chance"] and len(rows) == 20 and chances == sorted(chances, reverse=True)
    assert 0 < chances[-1] < chances[0] <= 1
    buyers = {buyer for buyer, product in bought(shop) if product == item}
    assert len(buyers & {row[0] for row in rows}) / 20 > len(buyers) / 500

    erase(shop, [user])
    assert traces(shop, user) == []
    assert ids(api.get(f"/users/{user}/recommendations?list=email")) == []
    assert user not in audience(shop, [item], "kitchen_1", 1000)["user_id"].to_pylist()
    with pytest.raises(NightfillError, match="no item 'typo'"):
        audience(shop, ["typo"], None, 1)
