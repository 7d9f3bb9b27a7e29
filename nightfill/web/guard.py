"""Who may ask: whoever has the token or, where there is none, programs on this machine."""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

OPEN_PATHS = {"/health", "/docs", "/openapi.json"}
HOST_AND_PORT = re.compile(r"(?:\[(.*)\]|([^:]*))(?::\d*)?")


def is_loopback(host: str) -> bool:
    """Names are not looked up: whoever owns one can point it anywhere."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope["path"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, path: str, headers: Headers) -> Response | None:
        if self.token:
            if path in OPEN_PATHS or _has_token(headers, self.token):
                return None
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
