from datetime import date

import pytest

from nightfill.layouts.file_reader import FileReader
from nightfill.layouts.input import Input
from nightfill.layouts.row_checks import ReadOptions
from nightfill.storage.erasures import Erased


@pytest.fixture
def read(tmp_path):
    """Read text, bytes or a path with a source's settings. Adds `rows`, `events` and `rejects`."""

    def read(content, name="log.csv", *, zone="UTC", key=None, erased=(), facts=None, **source):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        reader = FileReader(
            path,
            Input(sources=[source]).sources[0],
            ReadOptions(zone, date(2025, 6, 1), key, Erased.of(erased, b"key"), facts or {}),
        )
        batches = list(reader.batches())
        reader.rows = [row for good, _ in batches for row in good.to_pylist()]
        reader.rejects = [row for _, bad in batches if bad for row in bad.to_pylist()]
        reader.events = [
            (
                r["user_id"] or r["anonymous_id"],
                r["item_id"],
                r["event"],
                r["occurred_at"].isoformat().removesuffix("+00:00"),
            )
            for r in reader.rows
        ]
        return reader

    return read
