"""Merging the small parts that each night adds to the tables of delivered rows."""

from nightfill.storage.lake import MAX_PARTS, Lake, State, size

SMALL_BYTES = 32 * 2**20  # a larger part is left alone, so a merge costs the same in a lake of any size


def merge_small_parts(lake: Lake, state: State, tolerated: int = MAX_PARTS) -> None:
    for table in ("events", "descriptions", "rejected"):
        # Merged with the others, events that the histories have yet to take in could not be told apart.
        settled = [part for part in lake.parts(table) if table != "events" or part.name in state.sessionized]
        small = [part for part in settled if size(part) < SMALL_BYTES]
        if len(small) > tolerated:
            lake.merge(state, small)
