import pyarrow as pa
import pytest

from nightfill.simulation import Shop
from tests.support.logs import make_interactions
from tests.support.recipes import train_quickly


@pytest.fixture(scope="session")
def simulated():
    shop = Shop(shoppers=800, items=120, days=40)
    titles = dict(zip(shop.catalog["item_id"].to_pylist(), shop.catalog["title"].to_pylist(), strict=True))
    return pa.concat_tables(shop.logs()), titles


@pytest.fixture(scope="session")
def data(simulated):
    return make_interactions(*simulated)


@pytest.fixture(scope="session")
def last_week(data):
    """The challenger of a training that ended a week before the log does."""
    return train_quickly(data.before(data.last_day - 6))
