"""The routes that answer from the stored rows of one shopper or item.

They check their parameters with a model of their own: FastAPI's way costs more than the query does.
"""

from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.convertors import PathConvertor, register_url_convertor

from nightfill.home import Home
from nightfill.list_names import BASES
from nightfill.web.pool import Pool
from nightfill.web.shapes import (
    History,
    ItemListQuery,
    PageQuery,
    Problem,
    ShopperListQuery,
    ShownList,
    Suggestions,
)
from nightfill.web.shoppers import Shoppers


class AnyText(PathConvertor):
    regex = "(?s:.*)"  # an id may hold slashes and line breaks


register_url_convertor("text", AnyText())


def add_list_routes(app: FastAPI, home: Home, pool: Pool, shoppers: Shoppers) -> None:
    names = [*BASES, *(own.name for own in home.settings.lists)]

    @app.get(
        "/users/{id:text}/recommendations",
        response_model=ShownList | Suggestions,
        responses={404: {"model": Problem, "description": "There is no list of that name."}},
        openapi_extra=_documented(ShopperListQuery),
    )
    async def recommendations(request: Request) -> Response:
        """The named list as it is stored. With no name, for_you, filled up to k with trending items."""
        asked = _checked(ShopperListQuery, request)
        user = await shoppers.find(asked.id)
        if asked.list is None:
            return _json(
                await pool.text("suggestions", user, asked.k or home.settings.recommend.k, *asked.narrowing)
            )
        if asked.list not in names:
            raise HTTPException(404, f"There is no list {asked.list}. The lists are {', '.join(names)}.")
        return _json(await pool.text("list", user, asked.list, asked.k, *asked.narrowing))

    def add_item_list(name: str, description: str) -> None:
        extra = _documented(ItemListQuery)

        @app.get(
            f"/items/{{id:text}}/{name}",
            name=name,
            description=description,
            response_model=ShownList,
            openapi_extra=extra,
        )
        async def item_list(request: Request) -> Response:
            asked = _checked(ItemListQuery, request)
            return _json(await pool.text("item_list", asked.id, name, asked.k, *asked.narrowing))

    add_item_list("bought_together", "What goes in the same order. It is empty for an unknown item.")
    add_item_list(
        "similar", "What its buyers also like, or would take instead. It is empty for an unknown item."
    )


def add_history_route(app: FastAPI, pool: Pool, shoppers: Shoppers) -> None:
    @app.get("/users/{id:text}/history", openapi_extra=_documented(PageQuery))
    async def history(request: Request) -> History:
        """A page of observed events and inferred purchases. It is empty for an unknown shopper."""
        asked = _checked(PageQuery, request)
        found = await pool.row("history", await shoppers.find(asked.id), asked.after, asked.limit + 1)
        page, more = found["items"][: asked.limit], found["items"][asked.limit :]
        return History(items=page, day=found["day"], next_after=page[-1]["position"] if more else None)


def _json(answer: str) -> Response:
    return Response(answer, media_type="application/json")


def _checked[Q: BaseModel](model: type[Q], request: Request) -> Q:
    query = request.query_params
    try:
        return model.model_validate({**query, "exclude": query.getlist("exclude"), **request.path_params})
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


def _documented(model: type[BaseModel]) -> dict[str, Any]:
    return {
        "parameters": [
            {
                "name": name,
                "in": "path" if name == "id" else "query",
                "required": name == "id",
                "description": schema.pop("description"),
                "schema": schema,
            }
            for name, schema in model.model_json_schema()["properties"].items()
        ]
    }
