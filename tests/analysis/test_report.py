import shutil

import pytest
from playwright.sync_api import sync_playwright

from nightfill.jobs.monitoring.status import status
from nightfill.jobs.report import answers, write_report
from nightfill.storage.erasures import Erasures
from nightfill.storage.registry import Trainings

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.mark.parametrize(
    ("scores", "better", "helps"),
    [
        ({"enrichment_lift": 0.03}, "Yes", "Yes"),
        ({"sasrec": 0.27, "enrichment_lift": 0.01}, "Partly", "Not measurably"),
        ({"sasrec": 0.29, "trending": 0.31, "enrichment_lift": -0.01}, "Too close to call", "Not measurably"),
        ({"sasrec": 0.4, "enrichment_lift": -0.03}, "No", "No, it hurts"),
    ],
)
def test_the_answers_go_by_the_intervals(training, scores, better, helps):
    bundle = training(**scores)
    assert (answers.accuracy(bundle).verdict, answers.enrichment(bundle).verdict) == (better, helps)


@pytest.mark.parametrize(
    ("facts", "verdict"),
    [({}, "Yes"), ({"problems": ["A file failed."]}, "Yes, with faults"), ({"stale": True}, "No")],
)
def test_fresh_means_what_status_means(shop, facts, verdict):
    healthy = {"stale": False, "problems": [], "missing_days": []}
    assert answers.freshness(status(shop).model_copy(update=healthy | facts)).verdict == verdict


def test_an_empty_home_has_a_report(home):
    page = write_report(home).read_text()
    assert "No night has been published" in page and page.count("Not known yet") == 4


def test_a_shop_with_no_bundle_has_a_report_that_names_nobody_erased(publish_shop):
    home = publish_shop("no_fills", fills=False)
    Erasures().add(home.store, ["ann"])
    page = write_report(home).read_text()
    assert "&lt;b&gt;bob" in page and ">ann<" not in page
    assert "the lists come from a simple rule" in page and "No gap has a fill" in page and "Green tea" in page


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")
def test_the_report_in_a_browser(shop, training):
    shop.registry.save(Trainings(current="v1", history=[training(), training("v2", candidate=0.1)]))
    address = write_report(shop).as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page, requests, complaints = browser.new_page(offline=True), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))  # such as a blocked request
        page.goto(address)

        assert [url for url in requests if not url.startswith("data:")] == [address] and not complaints
        assert page.locator(".verdict").all_inner_texts() == [
            *("Not known yet", "0% repeats", "Not measured"),
            *("No", "Yes", "Not measurably"),
        ]
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
        assert page.locator("script").count() == 0
        assert '<script>document.title="run"</script><img src=x>' in page.locator("#fills").inner_text()
        bob = page.locator(".shopper", has_text="Shopper <b>bob")
        assert bob.locator(".observed").count() == 2
        assert "12.5% chance" in bob.locator(".inferred").inner_text()
        assert "30% of all trips" in page.locator("#fills").inner_text()
        assert "1.50 EUR" in page.locator(".card", has_text="also buys here").inner_text()
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
