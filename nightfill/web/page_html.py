"""The page's answers. Its links are all relative, so it also works under a proxy's prefix."""

import jinja2
from starlette.responses import HTMLResponse

from nightfill.jobs.report.rendering import templates as shared

PAGE = "/page/"
HEADERS = {"Content-Security-Policy": "frame-ancestors 'none'", "Referrer-Policy": "same-origin"}

assert shared.loader
templates = shared.overlay(loader=jinja2.ChoiceLoader([jinja2.PackageLoader("nightfill.web"), shared.loader]))


def html(template: str, status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(templates.get_template(f"{template}.html").render(values), status, HEADERS)


def sign_in_form(then: str, was_wrong: bool = False) -> HTMLResponse:
    """In place of the page that was asked for, to which it `then` leads."""
    response = html("sign_in", 401, then=then, was_wrong=was_wrong)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response
