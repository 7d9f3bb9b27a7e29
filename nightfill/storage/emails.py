"""Keeping email addresses out of what is stored: pseudonyms for user ids, and redaction for all else."""

import hmac
import re

import pyarrow as pa
import pyarrow.compute as pc

HIDDEN = "[email]"

_DOMAIN = r"(?:[\w-]{1,63}\.){1,8}(?!(?:png|jpe?g|gif|webp|avif|svg)\b)[^\W\d_]{2,63}"  # not logo@2x.png
_PROVIDER = r"(?:gmail|googlemail|hotmail|outlook|yahoo|icloud|aol|gmx|protonmail)\b"  # typed with no ending
_ADDRESS = re.compile(rf"\w[\w.%+'&=-]{{0,63}}@(?:{_DOMAIN}|{_PROVIDER})", re.IGNORECASE)


def is_email(user_id: str) -> bool:
    """Whether a user id is taken for an email. A mistyped address gives a shopper away as well."""
    return "@" in user_id


def stored_id(user_id: str, key: bytes | None) -> str:
    """An email in lower case or, given a key, its pseudonym. Any other id as it is."""
    if not is_email(user_id):
        return user_id
    email = user_id.lower()
    return hmac.digest(key, email.encode(errors="surrogateescape"), "sha256").hex()[:32] if key else email


def redact(text: str) -> str:
    """The text with `[email]` in place of each address. "Mug @ 2.50" and "A@1" hold none."""
    return _ADDRESS.sub(HIDDEN, text) if "@" in text else text


def redact_column(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    suspects = pc.unique(text.filter(pc.match_substring(text, "@")))
    if not suspects:
        return text
    redacted = pa.array(map(redact, suspects.to_pylist()), text.type)
    return pc.coalesce(pc.take(redacted, pc.index_in(text, suspects)), text)


def holds_email(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.not_equal(redact_column(text), text)
