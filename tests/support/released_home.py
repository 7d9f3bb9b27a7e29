"""Fills a home, with whichever Nightfill is on the path. The upgrade test runs it with the released one."""

import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from nightfill.home import Home
from nightfill.jobs.night import nightly
from nightfill.jobs.run import run
from nightfill.jobs.upkeep.erase import erase
from nightfill.jobs.upkeep.retract import retract
from nightfill.models.cart.recipe import CART_RECIPES, CartRecipe
from nightfill.models.recipe import RECIPES, Recipe
from nightfill.simulation import LAST_DAY, write_shop

RECIPES["default"] = replace(Recipe().with_networks(width=16, max_epochs=2), blend_queries=150)
CART_RECIPES["default"] = CartRecipe(max_examples=300, blend_prefixes=300)
LOGS = {
    "a.csv": ["ann@example.com,item-0001", "Carol@gmail,item-0002", "dan@gmail,item-0002", "twice,item-0003"],
    "b.csv": ["twice,item-0003", "guest,item-0004", "12.0,item-0005", "erased,item-0001"],
    "wrong.csv": ["nobody,item-0001"],
}

home, day = Home.open(Path(sys.argv[1])), LAST_DAY + timedelta(days=1)
write_shop(home.inbox, home.catalog, shoppers=400, items=80, days=45)
run(home, list(home.inbox.iterdir()))
for name, rows in LOGS.items():
    lines = ["user_id,item_id,timestamp", *(f"{row},{day}" for row in rows), "x,y,eve@example.com"]
    (home.inbox / name).write_text("\n".join(lines) + "\n")
(home.catalog / "sold-out.csv").write_text("item_id,available\nitem-0001,no\n")
nightly(home, day)
retract(home, Path("wrong.csv"))
erase(home, ["erased", "dan@gmail"])
nightly(home, day)
