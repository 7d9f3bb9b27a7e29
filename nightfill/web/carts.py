"""The current cart model, swapped for a newer one between requests."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from nightfill.errors import first_line
from nightfill.home import Home
from nightfill.web.pool import Pool
from nightfill.web.shapes import Suggestion, Suggestions, Visit

if TYPE_CHECKING:
    from nightfill.models.cart.model import ScoredItem
    from nightfill.web.cart_predictor import CartPredictor

LOOK_EVERY_SECONDS, RETRY_SECONDS = 1, 15
SPARE_PICKS = 100  # in place of those that may not be suggested

log = logging.getLogger(__name__)


class Carts:
    def __init__(self, home: Home, pool: Pool) -> None:
        self._home, self._pool = home, pool
        self._predictor: CartPredictor | None = None
        self._worker = ThreadPoolExecutor(1)  # more would only take turns, and crowd out the event loop
        self._trouble: str | None = None

    @property
    def version(self) -> str | None:
        return self._predictor.version if self._predictor else None

    async def suggest(self, visit: Visit) -> Suggestions:
        """The model's picks that may be suggested, then trending items if they are too few."""
        predictor = self._predictor
        picks: dict[str, ScoredItem] = {}  # by product
        if predictor:
            viewed = (await self._pool.row("products", items=visit.items))["items"]
            products = [viewed[item]["product_id"] for item in visit.items]
            own = {viewed[item]["product_id"]: item for item in visit.items if viewed[item]["on_sale"]}
            predicted = await asyncio.wrap_future(
                self._worker.submit(predictor.predict, products, visit.k + SPARE_PICKS)
            )
            night = await self._pool.row("products", items=[pick.item_id for pick in predicted])
            for pick in predicted:
                product, variant = (night["items"][pick.item_id][name] for name in ("product_id", "variant"))
                if variant:
                    picks.setdefault(product, pick._replace(item_id=own.get(product, variant)))
        items = [
            Suggestion.model_validate(pick, from_attributes=True) for pick in list(picks.values())[: visit.k]
        ]
        if len(items) < visit.k:
            taken = [item.item_id for item in items]
            night = await self._pool.row(
                "suggestions", user=None, k=visit.k - len(items), category=None, exclude=taken
            )
            items += map(Suggestion.model_validate, night["items"])
        return Suggestions(
            items=items, day=night["day"], model_version=predictor.version if predictor else None
        )

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(RETRY_SECONDS if self._trouble else LOOK_EVERY_SECONDS)
            await asyncio.to_thread(self.refresh)

    def refresh(self) -> None:
        """A bundle that cannot be loaded leaves the one before it serving."""
        try:
            if self._home.cart_registry.load().current != self.version:
                self._predictor = _load(self._home)
                log.info("The cart bundle is now %s.", self.version)
            self._trouble = None
        except Exception as error:  # or no later bundle would be picked up
            if first_line(error) != self._trouble:
                self._trouble = first_line(error)
                log.error("The cart bundle was not loaded. %s", self._trouble)


def _load(home: Home) -> CartPredictor | None:
    # Imported here, so that a shop with no carts never loads torch.
    import torch

    from nightfill.web.cart_predictor import load_cart

    torch.set_num_threads(1)
    predictor = load_cart(home)
    if predictor:
        predictor.predict([], 1)  # so that no visitor waits for what the first call sets up
    return predictor
