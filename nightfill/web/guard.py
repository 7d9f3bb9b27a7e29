"""Who may ask: whoever has the token or, where there is none, programs on this machine."""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from nightfill.web.page_html import PAGE, sign_in_form
from nightfill.web.page_session import Sessions

OPEN_PATHS = {"/health", "/docs", "/openapi.json"}
WAYS_IN = {"/", PAGE.removesuffix("/"), f"{PAGE}sign-in", f"{PAGE}sign-out"}  # they show nothing of the shop
HOST_AND_PORT = re.compile(r"(?:\[(.*)\]|([^:]*))(?::\d*)?")


def is_loopback(host: str) -> bool:
    """Names are not looked up: whoever owns one can point it anywhere."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token, self.sessions = app, token, Sessions(token) if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        path, headers = scope["path"], Headers(scope=scope)
        if self.token:
            if path in OPEN_PATHS or path in WAYS_IN or _has_token(headers, self.token):
                return None
            if self.sessions and path.startswith(PAGE):  # a session opens the page, never the API
                asked = f"{path.removeprefix(PAGE)}?{scope['query_string'].decode('latin-1')}".rstrip("?")
                return None if self.sessions.admits(HTTPConnection(scope)) else sign_in_form(asked)
            detail = "Send the header `Authorization: Bearer` with the setting serve.token."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        # A web page can make a visitor's browser call loopback, also under the page's own host name.
        host = HOST_AND_PORT.fullmatch(headers.get("host", ""))
        from_a_page = headers.get("sec-fetch-site") == "cross-site" and path not in OPEN_PATHS
        if host and is_loopback(host[1] or host[2] or "") and not from_a_page:
            return None
        detail = "With no serve.token, only requests for localhost are answered, and none from other sites."
        return JSONResponse({"detail": detail}, 403)


def _has_token(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
