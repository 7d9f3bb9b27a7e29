"""What a visitor is likely to add to the cart."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

from nightfill.home import Home
from nightfill.web.following import Following
from nightfill.web.pool import Pool
from nightfill.web.shapes import Suggestion, Suggestions, Visit

if TYPE_CHECKING:
    from nightfill.web.cart_predictor import CartPredictor

SPARE_PICKS = 100  # in place of those that may not be suggested
LATEST_ITEMS = 20  # of a visit, whose own lists are read


class Carts:
    def __init__(self, home: Home, pool: Pool) -> None:
        self._pool = pool
        self.predictor = Following(
            "cart bundle", lambda: home.cart_registry.load().current, partial(_load, home)
        )
        self._worker = ThreadPoolExecutor(1)  # more would only take turns, and crowd out the event loop

    @property
    def version(self) -> str | None:
        return self.predictor.current.version if self.predictor.current else None

    async def suggest(self, visit: Visit, user: str | None) -> Suggestions:
        """The cart model's picks, or with none what goes with the items. Then the shopper's usual list."""
        predictor, exclude = self.predictor.current, visit.exclude
        if predictor:
            day, items = await self._predicted(predictor, visit, user)
        else:
            exclude = exclude + visit.items  # in a shop with only orders, they are the cart itself
            latest = visit.items[-LATEST_ITEMS:]
            night = await self._pool.row("related", user, latest, visit.k, exclude)
            day, items = night["day"], list(map(Suggestion.model_validate, night["items"]))
        if len(items) < visit.k:
            exclude = exclude + [item.item_id for item in items]
            night = await self._pool.row("suggestions", user, visit.k - len(items), None, exclude)
            items += map(Suggestion.model_validate, night["items"])
        return Suggestions(items=items, day=day, model_version=predictor.version if predictor else None)

    async def _predicted(
        self, predictor: CartPredictor, visit: Visit, user: str | None
    ) -> tuple[date, list[Suggestion]]:
        """Those that may be suggested, each product once."""
        products = partial(self._pool.row, "products", user, visit.exclude)
        viewed = (await products(visit.items))["items"]
        own = {viewed[item]["product_id"]: item for item in visit.items if viewed[item]["on_sale"]}
        asked = (
            [viewed[item]["product_id"] for item in visit.items],
            visit.k + SPARE_PICKS + len(visit.exclude),
        )
        predicted = await asyncio.wrap_future(self._worker.submit(predictor.predict, *asked))
        night, picks = await products([pick.item_id for pick in predicted]), dict[str, object]()
        for pick in predicted:
            product, variant = (night["items"][pick.item_id][name] for name in ("product_id", "variant"))
            if variant:
                picks.setdefault(product, pick._replace(item_id=own.get(product, variant)))
        best = list(picks.values())[: visit.k]
        return night["day"], [Suggestion.model_validate(pick, from_attributes=True) for pick in best]


def _load(home: Home) -> CartPredictor | None:
    # Imported here, so that a shop with no carts never loads torch.
    import torch

    from nightfill.web.cart_predictor import load_cart

    torch.set_num_threads(1)
    predictor = load_cart(home)
    if predictor:
        predictor.predict([], 1)  # so that no visitor waits for what the first call sets up
    return predictor
