"""One real `nightfill serve`, on tables that are filled by hand."""

import pytest

from nightfill.database.cluster import Cluster
from nightfill.setup import create_home
from tests.support.lists import publish_lists
from tests.support.serving import serving


@pytest.fixture(scope="package")
def shop(tmp_path_factory):
    made = create_home(tmp_path_factory.mktemp("shop"))
    yield made
    Cluster(made.root).stop()


@pytest.fixture(scope="package")
def before_any_night(shop):
    with serving(shop) as client:
        yield client, client.get("/health")


@pytest.fixture
def publish(shop):
    return lambda *arguments, **options: publish_lists(shop, *arguments, **options)


@pytest.fixture
def api(before_any_night, publish):
    publish({"ann": ["rye", "sold out", "tea"]})
    return before_any_night[0]
