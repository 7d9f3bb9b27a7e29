"""A folder that is replaced whole, and only ever holds an export."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from nightfill.errors import NightfillError
from nightfill.storage.store import Store

MANIFEST = "export.json"


@contextmanager
def replacing(folder: Path, facts: Mapping[str, object]) -> Iterator[Path]:
    """Gives a draft to fill. The folder stays as it was until that is whole, and is then private."""
    _require_replaceable(folder)
    draft, old = (folder.with_name(f".{folder.name}.nightfill-{role}") for role in ("draft", "old"))
    try:
        _remove(draft)  # left by a run that was killed
        draft.mkdir(0o700, parents=True)
        yield draft
        (draft / MANIFEST).write_text(
            json.dumps({**facts, "files": _files(draft)}, indent=2, default=str) + "\n"
        )
        for name in _files(draft):
            (draft / name).chmod(0o600)
        Store(draft).sync(*_files(draft), ".")
        _require_replaceable(folder)
        _remove(old)
        with suppress(FileNotFoundError):
            folder.rename(old)
        draft.rename(folder)
        _remove(old)
    finally:
        _remove(draft)


def _require_replaceable(folder: Path) -> None:
    if folder.is_file() or folder.is_mount() or Path.cwd().is_relative_to(folder):
        raise NightfillError(f"An export replaces its folder, which {folder} cannot be. Name a new folder.")
    ours = set()
    with suppress(OSError, ValueError, LookupError, TypeError):
        ours = {MANIFEST, *json.loads((folder / MANIFEST).read_bytes())["files"]}
    if others := sorted(set(_files(folder)) - ours):
        raise NightfillError(
            f"{folder} holds {others[0]}, which no export wrote. Name a new or empty folder."
        )


def _files(folder: Path) -> list[str]:
    paths = (parent / name for parent, _, names in folder.walk() for name in names)
    return sorted(str(path.relative_to(folder)) for path in paths)


def _remove(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)
