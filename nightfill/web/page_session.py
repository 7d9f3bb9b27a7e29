"""A browser cannot send a bearer header, so a person gives the token once and gets a cookie for the page."""

import hashlib
import hmac

from itsdangerous import TimestampSigner
from starlette.requests import HTTPConnection

COOKIE, LASTS_SECONDS = "nightfill_session", 12 * 3600


class Sessions:
    """The cookie is a signed time. It does not hold the token, and a new token ends every session."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._signer = TimestampSigner(token, COOKIE, digest_method=hashlib.sha256, key_derivation="hmac")

    def begin(self, given: str) -> str | None:
        """The cookie's value, if that is the token."""
        is_right = hmac.compare_digest(given.strip().encode(), self._token.encode())
        return self._signer.sign("page").decode() if is_right else None

    def admits(self, request: HTTPConnection) -> bool:
        return self._signer.validate(request.cookies.get(COOKIE, ""), LASTS_SECONDS)
