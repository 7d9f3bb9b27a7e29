import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.jobs.training.train import train
from nightfill.setup import create_home
from tests.support.homes import SHOP, WEEK, copy_of
from tests.support.recipes import small_recipes


@pytest.fixture
def home(tmp_path, database_url):
    return create_home(tmp_path / "home")


@pytest.fixture(scope="module", autouse=True)
def small():
    with small_recipes():
        yield


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory):
    home = create_home(tmp_path_factory.mktemp("trained"))
    pq.write_table(pa.concat_tables(SHOP.logs()), home.inbox / "log.parquet")
    ingest(home)
    sessionize(home, SHOP.last_day)
    with small_recipes():
        train(home, SHOP.last_day - 2 * WEEK)
    return home


@pytest.fixture
def trained(trained_once, tmp_path, database_url):
    """A simulated shop, sessionized, with a bundle that is two weeks old."""
    return copy_of(trained_once, tmp_path / "trained")
