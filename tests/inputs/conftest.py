from datetime import date

import pytest

from nightfill.layouts.input import Input
from nightfill.layouts.outcomes import Context
from nightfill.layouts.reader import Reading


@pytest.fixture
def read(tmp_path):
    """Read text, bytes or a path with a source's settings. Adds `rows`, `events` and `rejects`."""

    def read(content, name="log.csv", *, zone="UTC", **source):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        reading = Reading(path, Input(sources=[source]).sources[0], Context(zone, date(2025, 6, 1), None))
        batches = list(reading.batches())
        reading.rows = [row for good, _ in batches for row in good.to_pylist()]
        reading.rejects = [row for _, bad in batches if bad for row in bad.to_pylist()]
        reading.events = [
            (r["user_id"], r["item_id"], r["event"], r["occurred_at"].isoformat().removesuffix("+00:00"))
            for r in reading.rows
        ]
        return reading

    return read
