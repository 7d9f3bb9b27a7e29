"""The routes that answer for one shopper.

They check their parameters with a model of their own: FastAPI's way costs more than the query does.
"""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.convertors import PathConvertor, register_url_convertor

from nightfill.home import Home
from nightfill.web.pool import Pool
from nightfill.web.shapes import History, ListQuery, PageQuery, Suggestions
from nightfill.web.shoppers import Shoppers


class AnyText(PathConvertor):
    regex = "(?s:.*)"  # an id may hold slashes and line breaks


register_url_convertor("text", AnyText())


def add_shopper_routes(app: FastAPI, home: Home, pool: Pool) -> None:
    shoppers = Shoppers(home, pool)

    @app.get(
        "/users/{id:text}/recommendations", response_model=Suggestions, openapi_extra=_documented(ListQuery)
    )
    async def recommendations(request: Request) -> Response:
        """The stored list, filled up to k with trending items. An unknown shopper gets only those."""
        asked = _checked(ListQuery, request)
        user, k = await shoppers.find(asked.id), asked.k or home.settings.recommend.k
        answer = await pool.text(
            "suggestions", user=user, k=k, category=asked.category or None, exclude=asked.exclude
        )
        return Response(answer, media_type="application/json")

    @app.get("/users/{id:text}/history", openapi_extra=_documented(PageQuery))
    async def history(request: Request) -> History:
        """A page of observed events and inferred purchases. It is empty for an unknown shopper."""
        asked = _checked(PageQuery, request)
        found = await pool.row(
            "history", user=await shoppers.find(asked.id), after=asked.after, limit=asked.limit + 1
        )
        page, more = found["items"][: asked.limit], found["items"][asked.limit :]
        return History(items=page, day=found["day"], next_after=page[-1]["position"] if more else None)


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
