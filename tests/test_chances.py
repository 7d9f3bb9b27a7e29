"""Each gap's chance of a trip elsewhere, from the bundle to the views."""

import pyarrow as pa
import pytest

from nightfill.jobs.nightly.night import run_night
from nightfill.jobs.training.train import train
from tests.support.database import query
from tests.support.homes import SHOP, home_with, with_settings
from tests.support.recipes import small_recipes

pytestmark = pytest.mark.spark

GAPS = "SELECT gap_end - gap_start, chance_elsewhere FROM gaps ORDER BY user_id, gap_end"
FILLS = """
SELECT chance, chance_elsewhere * confidence, bought_here,
    (user_id, item_id) IN (SELECT user_id, item_id FROM observed_history WHERE event = 'purchase')
FROM fills JOIN gaps USING (user_id, gap_end)
"""


def test_chances_follow_the_setting_and_need_no_fill(tmp_path, database_url):
    home = home_with(tmp_path, pa.concat_tables(SHOP.logs()))

    def night(settings):
        run_night(with_settings(home, settings), SHOP.last_day)
        return query(home, GAPS)

    with small_recipes():
        train(home, SHOP.last_day)
    gaps = night("enrich.fills_per_gap = 2")
    assert {chance for days, chance in gaps if days == 1} == {0}
    assert all(0 < chance <= 1 for days, chance in gaps if days > 1)
    fills = query(home, FILLS)
    assert len(fills) == 2 * len(gaps) and {row[2] for row in fills} == {True, False}
    assert all(chance == product and said == bought for chance, product, said, bought in fills)

    for few in ("enrich.fills_per_gap = 0", "enrich.min_confidence = 1"):
        assert night(few) == gaps and not query(home, FILLS)
    more = night("enrich.share_elsewhere = 0.5")
    assert sum(chance for _, chance in more) > 1.5 * sum(chance for _, chance in gaps)
    assert query(home, "SELECT share_elsewhere FROM night") == [(0.5,)]
