"""Returns, money, variants and logins, from the files to the views and the API."""

from datetime import date

import pytest

from nightfill.database.cluster import Cluster
from nightfill.errors import Refused
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.upkeep.erase import erase
from nightfill.setup import create_home
from tests.support.database import query, row_versions
from tests.support.homes import deliver, traces, with_settings
from tests.support.serving import serving

pytestmark = pytest.mark.spark

COLUMNS = "user_id,anonymous_id,item_id,timestamp,event,order_id,quantity,price,currency,status\n"
LOG = """
ann,,mug,2024-03-01 09:00,purchase,1,2,4,EUR,
ann,,mug,2024-03-01 09:00,purchase,1,2,4,EUR,
ann,,mug,2024-03-01 09:01,purchase,1,1,7,EUR,
ann,,tea,2024-03-01 09:00,purchase,1,1,3,EUR,
ann,,mug,2024-03-02 10:00,purchase,2,2,5,EUR,
ann,,mug,2024-03-03 10:00,purchase,C9,-3,5,EUR,
ann,,tea,2024-03-03 10:00,return,,5,,,
bob,,jam,2024-03-01 09:00,purchase,3,1,2,EUR,
bob,,jam,2024-03-01 09:00,purchase,3,1,2,EUR,Cancelled
bob,,rye,2024-03-01 09:00,purchase,4,1,2,EUR,
bob,,tea,2024-03-01 09:00,purchase,4,1,2,EUR,
,,,2024-03-02 09:00,refund,4,,,,
bob,,shirt-S,2024-03-02 09:00,view,,,,,
bob,,mug,2024-03-02 09:01,cart,,,,,
bob,,mug,2024-03-02 09:02,remove_from_cart,,,,,
,family-pc,ale,2024-03-01 08:00,view,,,,,
cyd,family-pc,shirt-M,2024-03-01 09:00,purchase,5,1,9,EUR,
,family-pc,fig,2024-03-02 08:00,view,,,,,
dee,family-pc,shirt-M,2024-03-02 09:00,purchase,6,1,9,USD,
,family-pc,oat,2024-03-02 10:00,view,,,,,
dee,dees-phone,shirt-L,2024-03-03 09:00,purchase,7,1,9,EUR,
,dees-phone,nut,2024-03-01 09:00,view,,,,,
,stranger,shirt-L,2024-03-03 09:00,purchase,8,1,9,EUR,
,stranger,jam,2024-03-03 09:00,purchase,8,1,2,EUR,
eve,,shirt-L,2024-03-03 09:00,purchase,9,1,9,EUR,
eve,,shirt,2024-03-03 09:00,view,,,,,
dee,eve,nut,2024-03-03 09:00,purchase,order-of-dee,2,,,
,,nut,2024-03-03 10:00,return,order-of-dee,1,,,
""".strip().splitlines()
DAY = date(2024, 3, 4)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The tests take it through three nights, in turn."""
    promotion = '[[lists]]\nname = "sale"\npromote = { items = "shirt-S", slots = [1] }'
    promotion += '\n[[lists]]\nname = "cheap"\nonly = { max_price = 2 }'
    home = with_settings(create_home(tmp_path_factory.mktemp("orders")), promotion)
    deliver(home.inbox, "log.csv", *LOG, header=COLUMNS)
    shirts = ("shirt-S,shirt,yes", "shirt-M,shirt,yes", "shirt-L,shirt,no")
    deliver(home.catalog, "items.csv", *shirts, header="item_id,product_id,available\n")
    nightly(home, DAY)
    yield home
    Cluster(home.root).stop()


def items(home, view, user):
    return sorted(item for (item,) in query(home, f"SELECT item_id FROM {view} WHERE user_id = %s", user))


def test_returns_take_from_the_newest_purchase_and_revenue_is_net(shop):
    lines = "SELECT item_id, order_id, quantity, price FROM observed_history WHERE user_id = 'ann'"
    assert query(shop, lines) == [("mug", "1", 2, 5)]
    assert query(shop, "SELECT user_id, item_id, quantity, matched_quantity FROM returns ORDER BY 1, 2") == [
        *[
            ("ann", "mug", 3, 3),
            ("ann", "tea", 5, 1),
            ("bob", "rye", 1, 1),
            ("bob", "tea", 1, 1),
            ("dee", "nut", 1, 1),
        ]
    ]
    assert items(shop, "observed_history", "bob") == ["shirt-S"]
    shoppers = (
        "SELECT user_id, sessions, net_revenue FROM shoppers WHERE user_id IN ('ann', 'dee') ORDER BY 1"
    )
    assert query(shop, shoppers) == [("ann", 1, 10), ("dee", 3, None)]
    assert query(shop, "SELECT net_revenue FROM daily_activity ORDER BY day") == [(19,), (9,), (29,)]


def test_a_list_holds_a_product_once_in_stock_and_nothing_that_was_given_up(shop):
    shirts = "SELECT item_id FROM trending WHERE product_id = 'shirt'"
    assert query(shop, shirts) == [("shirt-M",)]
    assert "shirt-M" in items(shop, "recommendations", "eve")
    offered = set(items(shop, "recommendations", "bob"))
    assert offered >= {"shirt-S", "mug"} and not offered & {"jam", "rye", "tea", "shirt-M", "shirt-L"}
    assert query(shop, "SELECT DISTINCT item_id FROM lists WHERE reason_code = 'promoted'") == [("shirt-S",)]
    assert query(shop, "SELECT DISTINCT item_id FROM lists WHERE list = 'cheap'") == [("jam",)]


def test_a_guest_row_joins_the_next_login_else_the_last(shop):
    assert items(shop, "observed_history", "cyd") == ["ale", "shirt-M"]
    assert items(shop, "observed_history", "dee") == ["fig", "nut", "nut", "oat", "shirt-L", "shirt-M"]
    assert items(shop, "observed_history", "stranger") == ["jam", "shirt-L"]
    assert query(shop, "SELECT count(*) FROM aliases") == [(4,)]


def test_the_command_and_the_api_take_any_id(shop, cli):
    assert "History of shopper dee" in cli("show", "dees-phone", "--home", shop.root).stdout
    with serving(shop) as api:
        for route in ("history", "recommendations"):
            assert (
                api.get(f"/users/dees-phone/{route}").json()["items"]
                == api.get(f"/users/dee/{route}").json()["items"]
                != []
            )
        padded = {item["item_id"] for item in api.get("/users/bob/recommendations?k=50").json()["items"]}
        assert not padded & {"jam", "rye", "tea", "shirt-M"}


def test_a_late_return_or_login_rewrites_only_its_shopper(shop):
    before = row_versions(shop, "history")
    late = (",,shirt-M,2024-03-02 12:00,return,5,1,,,", "fay,stranger,oat,2024-03-03 10:00,view,,,,,")
    deliver(shop.inbox, "late.csv", *late, header=COLUMNS)
    nightly(shop, DAY)
    after = row_versions(shop, "history")
    assert {user for user in before | after if before.get(user) != after.get(user)} == {
        "cyd",
        "stranger",
        "fay",
    }
    assert items(shop, "observed_history", "cyd") == ["ale"]
    assert items(shop, "observed_history", "fay") == ["jam", "oat", "shirt-L"]


def test_erasure_covers_every_alias_and_spares_another_login(shop):
    with pytest.raises(Refused, match="device of 2 shoppers"):
        erase(shop, ["family-pc"])
    assert erase(shop, ["dees-phone"]).found == [True]
    assert (
        traces(shop, "dees-phone")
        == traces(shop, "order-of-dee")
        == items(shop, "observed_history", "dee")
        == []
    )
    assert items(shop, "observed_history", "eve") == [
        "shirt",
        "shirt-L",
    ]  # her id is also one of dee's devices
    again = (
        *LOG,
        ",dees-phone,ale,2024-03-04 09:00,view,,,,,",
        ",dees-tablet,ale,2024-03-04 09:00,view,,,,,",
        "dee,dees-tablet,ale,2024-03-04 10:00,view,,,,,",
        "cyd,family-pc,rye,2024-03-04 09:00,view,,,,,",
    )
    deliver(shop.inbox, "again.csv", *again, header=COLUMNS)
    nightly(shop, DAY)
    assert traces(shop, "dees-") == []
    assert query(shop, "SELECT user_id FROM observed_history WHERE item_id IN ('fig', 'nut')") == []
    assert items(shop, "observed_history", "cyd") == ["ale", "oat", "rye"]  # theirs is now the next login
