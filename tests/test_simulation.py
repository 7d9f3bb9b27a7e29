from datetime import date, timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightfill import simulation
from nightfill.errors import NightfillError
from nightfill.simulation import Shop, write_shop


def written(folder, **options):
    write_shop(folder / "inbox", folder / "catalog", shoppers=50, **options)
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.parquet")}


def distinct(table, *columns):
    return set(zip(*(table[column].to_pylist() for column in columns), strict=True))


def with_days(tables):
    table = pa.concat_tables(tables)
    return table.append_column("day", table["timestamp"].cast(pa.date32()))


@pytest.fixture(scope="module")
def purchases():
    log = with_days(Shop().logs()).filter(pc.field("event") == "purchase")
    return log.join(Shop().catalog, "item_id")


def test_a_seed_fixes_the_bytes(tmp_path):
    assert written(tmp_path / "a") == written(tmp_path / "b") != written(tmp_path / "c", seed=1)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 40), st.integers(1, 250), st.integers(1, 60), st.integers(0, 99))
def test_any_size_gives_a_sound_log(shoppers, items, days, seed):
    shop = Shop(shoppers, items, days, date(2024, 3, 1), seed)
    log = with_days(shop.logs())
    assert len(distinct(log, "user_id")) == shoppers
    assert len(distinct(shop.catalog, "item_id")) == items
    assert distinct(log, "item_id") <= distinct(shop.catalog, "item_id")
    assert len(distinct(log, "user_id", "timestamp")) == len(log)
    assert all(timedelta(0) <= shop.last_day - day < timedelta(days) for day in log["day"].to_pylist())


def test_a_large_shop_is_written_in_chunks_of_whole_shoppers(tmp_path, monkeypatch):
    monkeypatch.setattr(simulation, "SHOPPER_DAYS_PER_CHUNK", 20 * simulation.DAYS)
    written(tmp_path)
    shoppers = [distinct(pq.read_table(path), "user_id") for path in sorted(tmp_path.glob("inbox/*"))]
    assert [len(chunk) for chunk in shoppers] == [20, 20, 10]
    assert len(set.union(*shoppers)) == 50


def test_the_log_omits_the_days_spent_elsewhere():
    shop = Shop(shoppers=200)
    seen, hidden = with_days(shop.logs()), with_days(shop.purchases_elsewhere())
    assert distinct(seen, "event") == {("view",), ("cart",), ("purchase",)}
    assert distinct(hidden, "event") == {("purchase",)}
    assert not distinct(seen, "user_id", "day") & distinct(hidden, "user_id", "day")


def test_shoppers_rebuy_and_keep_to_their_tastes(purchases):
    assert len(distinct(purchases, "user_id", "item_id")) < 0.9 * len(purchases)
    counts = purchases.group_by(["user_id", "category"]).aggregate([([], "count_all")])
    favourite = counts.group_by("user_id").aggregate([("count_all", "max")])
    assert pc.sum(favourite["count_all_max"]).as_py() > 0.4 * len(purchases)


def test_bestsellers_change_with_time(purchases):
    def bestsellers(month):
        sold = purchases.filter(pc.month(pc.field("day")) == month)
        counts = sold.group_by("item_id").aggregate([([], "count_all")])
        return distinct(counts.sort_by([("count_all", "descending")]).slice(0, 10), "item_id")

    assert len(bestsellers(2) & bestsellers(6)) <= 6


def test_an_empty_shop_is_refused():
    with pytest.raises(NightfillError, match="needs a shopper"):
        Shop(shoppers=0)
