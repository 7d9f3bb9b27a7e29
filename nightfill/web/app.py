"""The routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import metadata
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.monitoring.status import status
from nightfill.jobs.monitoring.status_metrics import StatusMetrics
from nightfill.web.carts import Carts
from nightfill.web.guard import Guard
from nightfill.web.metrics import Timed, request_metrics
from nightfill.web.page import add_page
from nightfill.web.pool import Pool
from nightfill.web.reranking import Reranking
from nightfill.web.routes import add_history_route, add_list_routes
from nightfill.web.shapes import Health, Page, Problem, ShownList, Suggestions, UserId, Visit
from nightfill.web.shoppers import Shoppers

MAX_BODY_BYTES = 4_000_000  # room for the most items, with the longest ids, with every character escaped
REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"model": Problem, "description": "The request cannot be read.", "content": {"text/plain": {}}},
    413: {"description": "The body is too large."},
    **{
        code: {"model": Problem, "description": text}
        for code, text in {
            401: "The token is missing or wrong.",
            403: "There is no token, and the request is not for localhost.",
            422: "A value is wrong or past its limit.",
            503: "The database is down, or holds no night yet.",
        }.items()
    },
}


def create_app(home: Home, token: str | None) -> FastAPI:
    pool, registry = Pool(home), CollectorRegistry()
    shoppers, carts, reranking = Shoppers(home, pool), Carts(home, pool), Reranking(home, pool)
    carts.predictor.refresh()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        following = asyncio.gather(carts.predictor.follow(), reranking.process.follow())
        yield
        following.cancel()
        reranking.close()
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
    add_list_routes(app, home, pool, shoppers)
    add_history_route(app, pool, shoppers)
    add_page(app, home, pool, shoppers, token)

    @app.post("/sessions/cart", max_body_size=MAX_BODY_BYTES)
    async def cart(visit: Visit) -> Suggestions:
        """What a visitor who has viewed these items is likely to add to the cart."""
        return await carts.suggest(visit, visit.user_id and await shoppers.find(visit.user_id))

    @app.post("/users/{id:text}/rank", response_model=ShownList, max_body_size=MAX_BODY_BYTES)
    async def rank(id: UserId, page: Page) -> Response:
        """These items, each once, in the order that suits the shopper."""
        return Response(
            await reranking.rank(await shoppers.find(id), page.items), media_type="application/json"
        )

    @app.get("/health", openapi_extra={"security": []})
    async def health() -> Health:
        """Whether a night can be served. It needs no token."""
        return Health(**await pool.row("night"), cart_version=carts.version)

    @app.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> PlainTextResponse:
        """Prometheus text: request times, and the figures of `nightfill status`."""
        text = request_metrics(registry) + generate_latest(StatusMetrics(status(home)))
        return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    if token:
        _document_token(app.openapi())
    app.add_middleware(Guard, token)
    app.add_middleware(Timed, registry)
    return app


def _document_token(spec: dict[str, Any]) -> None:
    """The guard checks it, before any body is read."""
    spec["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    spec["security"] = [{"token": []}]


async def _unavailable(_: Request, error: NightfillError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "1"})


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    """Unlike FastAPI's own answer, it does not send the input back, which may be huge or not valid text."""
    first = error.errors()[0]
    return JSONResponse({"detail": f"{'.'.join(map(str, first['loc']))!a}: {first['msg']}."}, 422)
