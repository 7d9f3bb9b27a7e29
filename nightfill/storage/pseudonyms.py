"""The home's secret key, with which emails become ids and erased shoppers are recognised."""

import hashlib
import secrets
from typing import TYPE_CHECKING

from nightfill.errors import NightfillError
from nightfill.storage.emails import is_email, stored_id
from nightfill.storage.store import Store

if TYPE_CHECKING:
    from nightfill.home import Home

KEY_FILE = "pseudonym.key"
IN_THE_CLEAR = "none"


def pseudonym_key(home: Home) -> bytes | None:
    """The key, made on first use; None if emails stay readable. It must be the one behind the lake's ids."""
    used = home.lake.snapshot().commit.email_key
    if used and home.settings.input.pseudonymise == (used == IN_THE_CLEAR):
        raise NightfillError(
            "input.pseudonymise has changed since emails were loaded, which would split each history in two. "
            "Set it back, or load the files into a new home."
        )
    return secret_key(home.store, used) if home.settings.input.pseudonymise else None


def secret_key(store: Store, used: str | None) -> bytes:
    """`used` is the fingerprint that the key must have, once something depends on it."""
    if not used and not store.exists(KEY_FILE):
        with store.lock("key.lock"):
            if not store.exists(KEY_FILE):
                store.write(KEY_FILE, f"{secrets.token_hex(32)}\n".encode(), mode=0o600)
    key = (store.read(KEY_FILE) or b"").strip()
    if not key or (used and fingerprint(key) != used):
        raise NightfillError(
            f"The pseudonym key {store.path(KEY_FILE)} is missing or has changed, so emails would get new "
            "ids and erased shoppers would return. Restore it from a backup."
        )
    return key


def fingerprint(key: bytes | None) -> str:
    return hashlib.sha256(key).hexdigest()[:16] if key else IN_THE_CLEAR


def resolve_user(home: Home, text: str) -> str:
    """The id under which a shopper is stored, given that id or their email."""
    return resolve_users(home, [text])[0]


def resolve_users(home: Home, texts: list[str]) -> list[str]:
    users = [home.settings.input.id_as_read(text.strip()) for text in texts]
    key = pseudonym_key(home) if any(map(is_email, users)) else None
    return [stored_id(user, key) for user in users]
