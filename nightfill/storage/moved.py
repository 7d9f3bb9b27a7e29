"""What a home leaves behind when it moves, so that nothing starts afresh there by mistake."""

import json

from nightfill.errors import Refused
from nightfill.storage.address import Address
from nightfill.storage.store import Store

MOVED = "moved.json"


def note_move(store: Store, destination: Address) -> None:
    store.write(MOVED, json.dumps({"format": 1, "to": str(destination)}).encode())


def moved_to(store: Store) -> str | None:
    note = store.read(MOVED)
    return json.loads(note)["to"] if note else None


def refuse_if_moved(store: Store) -> None:
    if destination := moved_to(store):
        raise Refused(
            f"This home has moved to {destination}. Give that as --home or, if the move was cut short, "
            "run it again."
        )
