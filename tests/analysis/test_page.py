import os
import re
import shutil
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect, sync_playwright

from nightfill.jobs.report import write_report
from nightfill.storage.erasures import Erasures
from nightfill.web.page_session import COOKIE, LASTS_SECONDS, Sessions
from tests.support.serving import serving

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
TOKEN, MARKUP = "s3cret & ü", '<script>document.title="run"</script><img src=x>'
BEARER = {"Authorization": f"Bearer {TOKEN}".encode()}


@pytest.fixture(scope="module")
def home(publish_shop):
    return publish_shop("page")


@pytest.fixture(scope="module")
def client(home):
    with serving(home, env=os.environ | {"NIGHTFILL_SERVE__TOKEN": TOKEN}) as opened:
        yield opened


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")
def test_a_person_signs_in_and_looks_around(home, client):
    base, requests, complaints = str(client.base_url), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))

        def send(field, text):
            with page.expect_navigation():
                page.fill(f"[name={field}]", text)
                page.keyboard.press("Enter")

        def look(selector, text):
            expect(page.locator(selector).first).to_contain_text(text)
            assert page.locator("script, img:not([src^=data])").count() == 0
            for width in (1280, 360):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") == width

        page.goto(f"{base}/page/shopper?id=ann")
        send("token", "a guess")
        look("[role=alert]", "not the token")
        send("token", TOKEN)
        look("[data-list=new_for_you]", MARKUP)
        assert page.locator("#lists h3 small").all_inner_texts() == ["for_you", "buy_again", "new_for_you"]
        look("[data-list=buy_again]", "it is liked Due 2024-04-03")
        assert (page.locator(".observed").count(), page.locator(".inferred").count()) == (5, 4)
        look(".inferred", "25.0% chance")

        page.locator(".observed a").first.click()
        look("[data-list=similar]", MARKUP)
        page.locator("[data-list=similar] a").click()
        look("h1", MARKUP)
        assert MARKUP in page.title()
        send("q", "JAM plum")
        look("#items", "4.00 EUR")
        assert page.locator("#items li").count() == 1
        send("q", f'">{MARKUP}')
        look("h1", MARKUP)
        send("q", "<b>")
        page.locator("#shoppers a").click()
        look("h1", "Shopper <b>bob")

        page.get_by_role("link", name="Report").click()
        look("h1", "No report yet")
        write_report(home)
        page.reload()
        look("#answers", "Do the lists make money?")
        page.go_back()
        assert page.request.get(f"{base}/users/ann/history").status == 401
        page.get_by_role("button", name="Sign out").click()
        look("h1", "Sign in")
    assert all(url.startswith((base, "data:")) for url in requests)
    assert [text for text in complaints if not re.search("status of 40[14]", text)] == []


def test_a_session_opens_only_the_page_and_only_for_a_while(client, monkeypatch):
    def status(path, session):
        return client.get(path, headers={"Cookie": f"{COOKIE}={session}"}).status_code

    answer = client.post(
        "/page/sign-in", data={"token": TOKEN, "then": "//x"}, headers={"Origin": "https://a"}
    )
    session = client.cookies.pop(COOKIE)
    assert answer.headers["location"] == ".///x" and "s3cret" not in session
    assert all(word in answer.headers["set-cookie"] for word in ("HttpOnly", "Secure", "SameSite=lax"))
    assert (status("/page/", session), status("/users/ann/history", session)) == (200, 401)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time(): now - LASTS_SECONDS - 5)  # noqa: B008
        expired = Sessions(TOKEN).begin(TOKEN)
    for wrong in ("", TOKEN[:6], expired, Sessions("other").begin("other")):
        assert {status(f"/page/{path}", wrong) for path in ("", "shopper?id=ann", "report")} == {401}


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.text() | st.sampled_from(["ann", "%s", "\0", "a" * 2000]), st.integers() | st.text(max_size=2))
def test_no_input_is_a_server_error(client, text, skip):
    for path in ("", "shopper", "item"):
        answer = client.get(f"/page/{path}", params={"q": text, "id": text, "skip": skip}, headers=BEARER)
        assert answer.status_code in {200, 404, 422} and answer.text.startswith("<!doctype html>")
    assert client.post("/page/sign-in", data={"token": text, "then": text}).status_code == 401


def test_an_erased_shopper_is_gone_before_the_tables_know(home, client):
    def found():
        paths = ("/page/?q=7", "/page/", "/page/shopper?id=7")
        return [
            ">7</bdi></" in client.get(path, headers=BEARER).text.split("Results for")[-1][20:]
            for path in paths
        ]

    assert found() == [True] * 3
    Erasures().add(home.store, ["7"])
    assert found() == [False] * 3
