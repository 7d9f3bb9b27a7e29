"""A folder that is replaced whole, and only ever holds an export."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from nightfill.errors import NightfillError
from nightfill.storage.address import Address
from nightfill.storage.store import Store
from nightfill.storage.temporary import temporary_store

MANIFEST = "export.json"


def replacing(folder: Address, facts: Mapping[str, object]) -> AbstractContextManager[Path]:
    """Gives a draft to fill. The folder stays as it was until that is whole."""
    return _on_disk(folder, facts) if isinstance(folder, Path) else _in_bucket(Store(folder), facts)


@contextmanager
def _in_bucket(store: Store, facts: Mapping[str, object]) -> Iterator[Path]:
    """Nothing replaces several objects at once, so meanwhile the manifest says that they are not whole."""
    _earlier_export(store)
    with temporary_store().scratch() as scratch:
        draft = Path(temporary_store().path(scratch))
        yield draft
        old, new = _earlier_export(store), _files(draft)
        store.write(MANIFEST, _manifest({"unfinished": True}, sorted({*old, *new})))
        for name in new:
            with (draft / name).open("rb") as original, store.writing(name) as copy:
                shutil.copyfileobj(original, copy)
        store.delete(*{*old} - {*new})
        store.write(MANIFEST, _manifest(facts, new))


@contextmanager
def _on_disk(folder: Path, facts: Mapping[str, object]) -> Iterator[Path]:
    _require_replaceable(folder)
    draft, old = (folder.with_name(f".{folder.name}.nightfill-{role}") for role in ("draft", "old"))
    try:
        _remove(draft)  # left by a run that was killed
        draft.mkdir(0o700, parents=True)
        yield draft
        (draft / MANIFEST).write_bytes(_manifest(facts, _files(draft)))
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
    _refuse_others(Store(folder), _files(folder))


def _earlier_export(store: Store) -> list[str]:
    files = [name for name, info in store.list("", recursive=True).items() if info.is_file]
    _refuse_others(store, files)
    return [name for name in files if name != MANIFEST]


def _refuse_others(store: Store, files: list[str]) -> None:
    ours = set()
    with suppress(OSError, ValueError, LookupError, TypeError):
        ours = {MANIFEST, *json.loads(store.read(MANIFEST) or b"")["files"]}
    if others := sorted(set(files) - ours):
        raise NightfillError(
            f"{store.root} holds {others[0]}, which no export wrote. Name a new or empty folder."
        )


def _manifest(facts: Mapping[str, object], files: list[str]) -> bytes:
    return (json.dumps({**facts, "files": files}, indent=2, default=str) + "\n").encode()


def _files(folder: Path) -> list[str]:
    paths = (parent / name for parent, _, names in folder.walk() for name in names)
    return sorted(str(path.relative_to(folder)) for path in paths)


def _remove(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)
