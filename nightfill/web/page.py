"""The page: a person's way to look at shoppers, items and the report. It has no scripts."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import Connection

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.report.page import latest_report
from nightfill.layouts.blocks import MAX_ID
from nightfill.web import page_queries
from nightfill.web.page_html import HEADERS, PAGE, html, sign_in_form
from nightfill.web.page_session import COOKIE, LASTS_SECONDS, Sessions
from nightfill.web.pool import Pool
from nightfill.web.shapes import NO_NUL
from nightfill.web.shoppers import Shoppers

AT_ONCE = 2  # of the pool's connections, so that people cannot hold up the storefront
MAX_FORM_BYTES = 64_000


class Asked(BaseModel):
    q: str = Field("", max_length=4 * MAX_ID, pattern=NO_NUL)
    id: str = Field("", max_length=4 * MAX_ID, pattern=NO_NUL)
    skip: int = Field(0, ge=0)  # the latest visits


class Page:
    def __init__(self, home: Home, pool: Pool, shoppers: Shoppers, has_token: bool) -> None:
        self._home, self._pool, self._shoppers, self._turns = home, pool, shoppers, asyncio.Semaphore(AT_ONCE)
        self._html = partial(html, shop=home.root.name, has_token=has_token)

    def route(self, show: Callable[[Asked], Awaitable[Response]]) -> Callable[[Request], Awaitable[Response]]:
        """Its refusals are pages too."""

        async def answer(request: Request) -> Response:
            try:
                async with self._turns:
                    return await show(Asked.model_validate(dict(request.query_params)))
            except ValidationError as error:
                return self._problem(422, "That cannot be looked up", f"{error.errors()[0]['msg']}.")
            except NightfillError as error:
                return self._problem(503, "The tables cannot be read", str(error))

        return answer

    async def search(self, asked: Asked) -> Response:
        text = asked.q.strip()
        found = await self._read(page_queries.search, text, await self._shoppers.find(text))
        found["shoppers"] = [user for user in found["shoppers"] if await self._shoppers.find(user)]
        return self._html("search", q=text, **found)

    async def shopper(self, asked: Asked) -> Response:
        found = await self._read(page_queries.shopper, await self._shoppers.find(asked.id), asked.skip)
        if "timeline" not in found:
            return self._problem(
                404, "No such shopper", "No published shopper has that id, guest id or email."
            )
        return await asyncio.to_thread(self._html, "shopper", **found)

    async def item(self, asked: Asked) -> Response:
        found = await self._read(page_queries.item, asked.id)
        if "item" not in found:
            return self._problem(404, "No such item", "No log or catalog has named that id.")
        return self._html("item", **found)

    async def report(self, _: Asked) -> Response:
        if report := await asyncio.to_thread(latest_report, self._home.store):
            return HTMLResponse(report, headers=HEADERS)
        return self._problem(404, "No report yet", "The weekly DAG writes one, as does `nightfill report`.")

    async def _read(self, query: Callable[..., dict[str, Any] | None], *values: object) -> dict[str, Any]:
        def read(connection: Connection) -> dict[str, Any] | None:
            night = connection.exec_driver_sql("SELECT day, model_version FROM night").first()
            return {"night": night, **(query(connection, *values) or {})} if night else None

        return await self._pool.read(read)

    def _problem(self, status: int, title: str, detail: str) -> Response:
        return self._html("problem", status, title=title, detail=detail)


def add_page(app: FastAPI, home: Home, pool: Pool, shoppers: Shoppers, token: str | None) -> None:
    page, router = Page(home, pool, shoppers, bool(token)), APIRouter(include_in_schema=False)
    for path, show in {
        "": page.search,
        "shopper": page.shopper,
        "item": page.item,
        "report": page.report,
    }.items():
        router.add_api_route(PAGE + path, page.route(show), name=f"page_{show.__name__}")

    @router.get("/")
    @router.get(PAGE.removesuffix("/"))
    async def to_page() -> Response:
        return RedirectResponse(f".{PAGE}", 303)

    if token:
        _add_signing_in(router, Sessions(token))
    app.include_router(router)


def _add_signing_in(router: APIRouter, sessions: Sessions) -> None:
    @router.post(f"{PAGE}sign-in", max_body_size=MAX_FORM_BYTES)
    async def sign_in(request: Request) -> Response:
        form = dict(parse_qsl((await request.body()).decode(errors="replace")))
        if not (session := sessions.begin(form.get("token", ""))):
            return sign_in_form(form.get("then", ""), was_wrong=True)
        response = RedirectResponse(f"./{form.get('then', '')}", 303)
        # Only the browser knows of a proxy's TLS. With no path, the cookie goes to the page's folder alone.
        is_secure = request.headers.get("origin", "").startswith("https:")
        response.set_cookie(COOKIE, session, LASTS_SECONDS, path=None, secure=is_secure, httponly=True)
        return response

    @router.post(f"{PAGE}sign-out")
    async def sign_out() -> Response:
        response = RedirectResponse("./", 303)
        response.set_cookie(COOKIE, "", max_age=0, path=None)
        return response

    @router.get(f"{PAGE}sign-in")
    async def signed_in() -> Response:
        return RedirectResponse("./", 303)
