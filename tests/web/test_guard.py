import pytest
from fastapi.testclient import TestClient

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.web.app import create_app
from nightfill.web.guard import is_loopback
from nightfill.web.server import check_host


@pytest.mark.parametrize("token", [None, " "])
@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "shop.example", "127.0.0.1.example"])
def test_beyond_loopback_is_refused_without_a_token(shop, host, token, monkeypatch):
    if token:
        monkeypatch.setenv("NIGHTFILL_SERVE__TOKEN", token)
    with pytest.raises(NightfillError, match=r"serve\.token"):
        check_host(Home.open(shop.root), host)


def test_loopback_has_several_names():
    assert all(map(is_loopback, ["127.0.0.1", "127.0.0.2", "::1", "localhost"]))


def test_without_a_token_other_sites_pages_are_refused(api):
    def status(**headers):
        return api.get("/users/ann/history", headers=headers).status_code

    assert {status(Host=host) for host in ["localhost:8000", "127.0.0.1", "[::1]:80"]} == {200}
    assert {status(Host=host) for host in ["shop.example", "localhost.shop.example:8000", "[x]"]} == {403}
    assert status(**{"Sec-Fetch-Site": "cross-site"}) == 403


def test_with_a_token_all_but_health_and_the_docs_ask_for_it(api, shop):
    with TestClient(create_app(shop, "s3cret"), base_url="http://shop.example") as client:
        for path in ["/users/ann/history", "/users/ann/recommendations", "/metrics"]:
            assert client.get(path).status_code == 401
            for wrong in [b"Bearer s3cre", b"Basic s3cret", b"Bearer", b"Bearer \xff"]:
                assert client.get(path, headers={"Authorization": wrong}).status_code == 401
            assert client.get(path, headers={"Authorization": "Bearer s3cret"}).status_code == 200
        assert client.post("/sessions/cart", json={"items": []}).status_code == 401
        assert {client.get(path).status_code for path in ["/health", "/docs", "/openapi.json"]} == {200}
        assert client.get("/openapi.json").json()["security"] == [{"token": []}]
