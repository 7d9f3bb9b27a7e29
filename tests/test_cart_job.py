"""The add-to-cart model in a home, on real Spark and Postgres."""

from dataclasses import replace
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from nightfill.cli.app import app
from nightfill.errors import NightfillError
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.panel import nights_products, pinned_histories
from nightfill.jobs.training import cart
from nightfill.jobs.upkeep.rollback import rollback_cart
from nightfill.models.cart.recipe import CART_RECIPES, CartRecipe
from nightfill.setup import create_home
from nightfill.simulation import Shop
from nightfill.web.cart_predictor import load_cart

LAST_DAY = date(2024, 6, 30)


def test_an_empty_home_has_no_cart_model_and_says_why(home):
    training = cart.train_cart(home)
    assert training.status == "skipped" and "no cart events" in training.reason
    assert load_cart(home) is None


@pytest.mark.spark
def test_training_serving_and_rolling_back(tmp_path, database_url, monkeypatch):
    monkeypatch.setitem(CART_RECIPES, "default", CartRecipe(max_examples=300, blend_prefixes=400))
    home = create_home(tmp_path)
    events = pa.concat_tables(Shop(shoppers=300, items=60, days=40, last_day=LAST_DAY).logs())
    pq.write_table(events, home.inbox / "log.parquet")
    ingest(home)
    first, second = (cart.train_cart(home, LAST_DAY - timedelta(days)) for days in (7, 0))
    assert (first.status, second.status) == ("promoted", "promoted")
    assert {"candidate", "cnn", "item_knn", "current"} <= {e.system for e in second.evaluations}

    predictor = load_cart(home)
    assert predictor.version == second.version
    assert replace(predictor, never_suggest={"item-0001"}).predict(["item-0001"], 3) == predictor.predict(
        [], 3
    )

    assert CliRunner().invoke(app, ["rollback", "--cart", "--home", str(tmp_path)]).exit_code == 0
    assert load_cart(home).version == first.version
    assert second.version in CliRunner().invoke(app, ["models", "--home", str(tmp_path)]).stdout
    (home.root / "cart_bundles" / second.version / "served.safetensors").write_bytes(b"")
    with pytest.raises(NightfillError, match="checksum"):
        rollback_cart(home, second.version)

    monkeypatch.setattr(cart, "MAX_EVENTS", 500)
    with pinned_histories(home, LAST_DAY) as lake:
        sample = cart._latest_events(lake, nights_products(lake), LAST_DAY)
    assert 100 < len(sample) <= 500 and 20 < len(pc.unique(sample["day"])) <= cart.MIN_DAYS
