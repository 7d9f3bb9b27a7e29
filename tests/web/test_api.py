import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from urllib.parse import quote

import schemathesis
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from nightfill.database.cluster import Cluster
from nightfill.database.connection import connect
from nightfill.storage.erasures import Erasures
from nightfill.storage.pseudonyms import resolve_user
from nightfill.web.pool import BATCH_CALLS, Pool
from tests.support.serving import serving

TRENDING = ["tea", "jam", "milk", "rye", "ale"]
ODD_IDS = ["a/b", "/", "a//b/../c", "x/history", "100%", "%2F", "two words", "a+b", "?k=1#", "line\nbreak"]
ODD_IDS += ["客户", "مشتری", "🛒" * 256, "'; DROP TABLE items; --", "%s", "\\", "007"]


def path(user, what="recommendations"):
    return f"/users/{quote(user, safe='')}/{what}"


def listed(api, user, **query):
    return [item["item_id"] for item in api.get(path(user), params=query).raise_for_status().json()["items"]]


def test_with_no_night_it_says_what_to_run(before_any_night):
    answer = before_any_night[1]
    assert answer.status_code == 503 and "nightfill nightly" in answer.json()["detail"]


def test_a_list_drops_what_may_not_be_suggested_and_is_filled_with_trending_items_not_yet_bought(api):
    assert api.get(path("ann"), params={"k": 3}).json() == {
        "day": "2024-03-01",
        "model_version": "v1",
        "items": [
            {"item_id": "rye", "score": 0.5, "source": "model", "reason": None},
            {"item_id": "tea", "score": 0.5, "source": "model", "reason": None},
            {"item_id": "jam", "score": 0.1, "source": "trending", "reason": "popular"},
        ],
    }
    assert listed(api, "ann") == ["rye", "tea", "jam", "ale"]
    assert listed(api, "ann", category="drinks") == ["tea", "ale"]
    assert listed(api, "ann", k=2, exclude=["rye", "jam"]) == ["tea", "ale"]
    assert listed(api, "stranger") == TRENDING
    assert listed(api, "stranger", category="food") == ["jam", "rye"]
    assert listed(api, "stranger", category="toys") == []


def test_a_history_comes_in_pages_and_marks_its_guesses(api):
    first = api.get(path("ann", "history"), params={"limit": 2}).json()
    last = api.get(path("ann", "history"), params={"limit": 1, "after": first["next_after"]}).json()
    assert [
        (row["position"], row["origin"], row["occurred_at"]) for row in first["items"] + last["items"]
    ] == [
        (1, "observed", "2024-02-01T09:00:00Z"),
        (2, "inferred", None),
        (3, "observed", "2024-02-01T09:00:00Z"),
    ]
    assert last["next_after"] is None


def test_a_new_night_is_served_at_once_whatever_its_ids(api, publish, shop):
    lists = {user: [f"for {user}"[:256]] for user in [*ODD_IDS, "..", resolve_user(shop, "bo@example.com")]}
    publish(lists, date(2024, 3, 2), items={items[0]: None for items in lists.values()})
    assert api.get("/health").json()["day"] == "2024-03-02"
    for given_id, (stored, items) in zip([*ODD_IDS, " ..", "Bo@Example.com"], lists.items(), strict=True):
        assert listed(api, given_id, k=1) == items, stored
        assert len(api.get(path(given_id, "history")).json()["items"]) == 3


def test_an_erased_shopper_is_a_stranger_even_before_the_tables_know(api, publish, shop):
    publish({"gone": ["ale"]})
    assert listed(api, "gone", k=1) == ["ale"]
    Erasures.load(shop.store).add(shop.store, ["gone"])
    assert listed(api, "gone") == TRENDING
    assert api.get(path("gone", "history")).json()["items"] == []


def test_with_no_cart_model_a_visit_gets_trending_items(api):
    answer = api.post("/sessions/cart", json={"items": ["x"] * 1000, "k": 2}).json()
    assert [(item["item_id"], item["source"]) for item in answer["items"]] == [
        ("tea", "trending"),
        ("jam", "trending"),
    ]


def test_calls_that_share_a_statement_each_get_their_own_answer(api, shop):
    ids = [f"o'{number}%s" for number in range(2 * BATCH_CALLS + 1)]

    async def ask_at_once(pool):
        calls = [asyncio.create_task(pool.row("shopper", each)) for each in ids]
        await asyncio.sleep(0)
        calls[0].cancel()  # as when a client goes away
        return await asyncio.gather(*calls[1:])

    with closing(Pool(shop)) as pool:
        assert [answer["user_id"] for answer in asyncio.run(ask_at_once(pool))] == ids[1:]


def test_several_workers_answer_alike_and_count_together(api, shop):
    path, anew = "/users/ann/recommendations", {"Connection": "close"}
    with serving(shop, "--workers", "2") as several, ThreadPoolExecutor(8) as callers:
        answers = list(callers.map(lambda _: several.get(path, headers=anew).json(), range(40)))
        assert answers == [api.get(path).json()] * 40
        assert '_count{route="recommendations",status="200"} 40.0' in several.get("/metrics").text


def test_of_the_cart_models_picks_only_those_in_trending_may_be_suggested(api, shop):
    with closing(Pool(shop)) as pool:
        night = asyncio.run(pool.row("products", None, [], ["sold out", "jam", "never seen"]))
    assert {item: about["variant"] for item, about in night["items"].items()} == {
        "sold out": None,
        "jam": "jam",
        "never seen": None,
    }


def test_what_is_too_large_or_unreadable_is_refused(api):
    def post(content):
        return api.post("/sessions/cart", content=content, headers={"Content-Type": "application/json"})

    assert api.post("/sessions/cart", json={"items": ["x"] * 1001}).status_code == 422
    assert post(b" " * 4_000_001).status_code == 413
    assert post(iter([b" " * 1_000_000] * 5)).status_code == 413
    for body in [b'{"items": ["\\ud800"]}', b'{"items": [], "\\ud800": NaN}', b"[" * 100_000, b"\xff"]:
        assert post(body).status_code in {400, 422}
    assert api.get(path("a\0b")).status_code == 422
    assert api.get("/health", headers={"X-Long": "x" * 600_000}).status_code == 400


def test_metrics_count_by_route_and_name_no_shopper(api):
    listed(api, "ann-the-shopper")
    text = api.get("/metrics").text
    assert 'nightfill_request_seconds_count{route="recommendations",status="200"}' in text
    assert "nightfill_stale 1.0" in text and "ann-the-shopper" not in text


def test_requests_generated_from_the_spec_get_documented_answers_and_no_server_error(api):
    spec = schemathesis.openapi.from_dict(api.get("/openapi.json").json())
    operations = [result.ok() for result in spec.get_all_operations()]
    assert len(operations) == 8

    @seed(0)
    @settings(max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.one_of(operation.as_strategy() for operation in operations))
    def ask(case):
        checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
        case.call_and_validate(base_url=str(api.base_url), checks=checks, proxies={"http": ""})

    ask()


def test_a_stopped_database_is_a_503_and_a_restarted_one_is_served_again(api, shop):
    cluster = Cluster(shop.root)
    listed(api, "ann")
    cluster.stop()
    try:
        answers = [api.get(each) for each in ("/health", path("ann"), path("ann", "history"))]
        answers.append(api.post("/sessions/cart", json={"items": []}))
        assert {answer.status_code for answer in answers} == {503}
        assert not cluster.is_up()
    finally:
        cluster.start()
    assert listed(api, "ann", k=1) == ["rye"]
    cluster.stop()
    cluster.start()
    assert listed(api, "ann", k=1) == ["rye"]


def test_a_database_that_does_not_answer_is_a_503_too(api, shop):
    with connect(shop) as connection:
        connection.exec_driver_sql("LOCK nightfill_data.night")
        assert api.get(path("ann")).status_code == 503
    assert listed(api, "ann", k=1) == ["rye"]
