"""User ids that are email addresses."""

import hmac
import re

_EMAIL = re.compile(r"[^@]+@[^@\s]+\.[^@\s]+")


def is_email(user_id: str) -> bool:
    return _EMAIL.fullmatch(user_id) is not None


def stored_id(user_id: str, key: bytes | None) -> str:
    """An email in lower case or, given a key, its pseudonym. Any other id as it is."""
    if not is_email(user_id):
        return user_id
    email = user_id.lower()
    return hmac.digest(key, email.encode(errors="surrogateescape"), "sha256").hex()[:32] if key else email
