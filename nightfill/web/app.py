"""The routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import metadata
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Path, Query, Request, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.status import status
from nightfill.jobs.status_metrics import StatusMetrics
from nightfill.web.carts import Carts
from nightfill.web.guard import Guard
from nightfill.web.metrics import Timed
from nightfill.web.pool import Pool
from nightfill.web.shapes import (
    MAX_ITEMS,
    MAX_K,
    MAX_PAGE,
    Category,
    Health,
    History,
    ItemId,
    Problem,
    Suggestions,
    UserId,
    Visit,
)
from nightfill.web.shoppers import Shoppers

MAX_BODY_BYTES = 4_000_000  # room for the most items, with the longest ids, with every character escaped
REFUSALS: dict[int | str, dict[str, Any]] = {
    413: {"description": "The body is too large."},
    **{
        code: {"model": Problem, "description": text}
        for code, text in {
            400: "The request cannot be read.",
            401: "The token is missing or wrong.",
            403: "There is no token, and the request is not for localhost.",
            422: "A value is wrong or past its limit.",
            503: "The database is down, or holds no night yet.",
        }.items()
    },
}

Shopper = Annotated[UserId, Path(description="The shopper's id or email, percent-encoded.")]


class AnyText(PathConvertor):
    regex = "(?s:.*)"  # an id may hold slashes and line breaks


register_url_convertor("text", AnyText())


def create_app(home: Home, token: str | None) -> FastAPI:
    pool, registry = Pool(home), CollectorRegistry()
    carts = Carts(home, pool)
    carts.refresh()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        following = asyncio.create_task(carts.follow())
        yield
        following.cancel()
        pool.close()

    app = FastAPI(
        title="Nightfill",
        version=metadata.version("nightfill"),
        lifespan=lifespan,
        responses=REFUSALS,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={NightfillError: _unavailable, RequestValidationError: _invalid},
        telemetry={"tracing": False, "metrics": False, "logs": False},  # paths hold shoppers' ids
    )
    # The guard checks the token before a body is read. This only tells the docs of it.
    security = [Security(HTTPBearer(auto_error=False))] if token else []
    app.include_router(_shopper_routes(home, pool, carts), dependencies=security)

    @app.get("/health")
    async def health() -> Health:
        """Whether a night can be served. It needs no token."""
        return Health(**await pool.row("night"), cart_version=carts.version)

    @app.get("/metrics", dependencies=security, response_class=PlainTextResponse)
    def metrics() -> PlainTextResponse:
        """Prometheus text: request times, and the figures of `nightfill status`."""
        text = generate_latest(registry) + generate_latest(StatusMetrics(status(home)))
        return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    app.add_middleware(RequestBodyLimitMiddleware, MAX_BODY_BYTES)
    app.add_middleware(Guard, token)
    app.add_middleware(Timed, registry)
    return app


def _shopper_routes(home: Home, pool: Pool, carts: Carts) -> APIRouter:
    routes, shoppers = APIRouter(), Shoppers(home)

    @routes.get("/users/{id:text}/recommendations")
    async def recommendations(
        id: Shopper,
        k: Annotated[int, Query(ge=1, le=MAX_K)] = home.settings.recommend.k,
        category: Annotated[Category | None, Query(description="Only items of this category.")] = None,
        exclude: Annotated[
            tuple[ItemId, ...], Query(max_length=MAX_ITEMS, description="Items to leave out.")
        ] = (),
    ) -> Suggestions:
        """The stored list, filled up to k with trending items. An unknown shopper gets only those."""
        excluded = [item.strip() for item in exclude]
        return Suggestions(**await pool.row("suggestions", shoppers.find(id), k, category or None, excluded))

    @routes.get("/users/{id:text}/history")
    async def history(
        id: Shopper,
        limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
        after: Annotated[int, Query(ge=0, lt=2**31, description="The position to start after.")] = 0,
    ) -> History:
        """A page of observed events and inferred purchases. It is empty for an unknown shopper."""
        found = await pool.row("history", shoppers.find(id), after, limit + 1)
        page, more = found["items"][:limit], found["items"][limit:]
        return History(items=page, day=found["day"], next_after=page[-1]["position"] if more else None)

    @routes.post("/sessions/cart")
    async def cart(visit: Visit) -> Suggestions:
        """What a visitor who has viewed these items is likely to add to the cart."""
        return await carts.suggest(visit)

    return routes


async def _unavailable(_: Request, error: NightfillError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "1"})


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    """Unlike FastAPI's own answer, it does not send the input back, which may be huge or not valid text."""
    first = error.errors()[0]
    return JSONResponse({"detail": f"{'.'.join(map(str, first['loc']))!a}: {first['msg']}."}, 422)
