"""A store in a bucket, which has no folders, no permissions and no renaming."""

import os
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import IO, TYPE_CHECKING

import pyarrow as pa
from pyarrow import fs

from nightfill.errors import NightfillError
from nightfill.storage.address import Address, BucketPath, parse_address
from nightfill.storage.bucket import objects
from nightfill.storage.bucket.files import ArrowFiles, Upload
from nightfill.storage.bucket.lease import SEEMS_DEAD, Lease, look
from nightfill.storage.store import SCRATCH, Store, describe

if TYPE_CHECKING:
    from obstore import ObjectMeta

_held: dict[tuple[int, BucketPath], Lease] = {}  # by thread and lock, in the order taken


class BucketStore(Store):
    """While a thread holds a lock, it can write and delete only as long as the turn is its own."""

    address: BucketPath

    def __init__(self, address: str | Address) -> None:
        parsed = parse_address(address)
        assert isinstance(parsed, BucketPath)
        self.address, self.root = parsed, str(parsed)
        self.filesystem = fs.PyFileSystem(ArrowFiles(parsed.bucket))

    def info(self, name: str) -> fs.FileInfo:
        return self._info(name, objects.head(self.address / name))

    def infos(self, names: Sequence[str]) -> Sequence[fs.FileInfo]:
        """One listing, where there would be a request for each."""
        folders = [name.rpartition("/")[0] for name in names]
        found = self.list(os.path.commonpath(folders), recursive=True) if names else {}
        return [found.get(name) or self._info(name, None) for name in names]

    def list(self, folder: str, recursive: bool = False) -> dict[str, fs.FileInfo]:
        found, depth = {}, folder.count("/") + bool(folder)
        for meta in objects.under(self.address / folder):
            steps = meta["path"].removeprefix(self.address.key).removeprefix("/").split("/")
            for length in range(depth + 1, (len(steps) if recursive else depth + 1) + 1):
                name = "/".join(steps[:length])
                is_file = length == len(steps)
                found[name] = (
                    self._info(name, meta) if is_file else fs.FileInfo(self.path(name), fs.FileType.Directory)
                )
        return dict(sorted(found.items()))

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return objects.get(self.address / name)[0]
        return None

    def write(self, name: str, content: bytes, mode: int = 0o660) -> None:
        if not (leases := self._leases()):
            return objects.put(self.address / name, content)
        for outer in leases[:-1]:
            outer.confirm()
        return leases[-1].write(name, content)

    @contextmanager
    def writing(self, name: str, mode: int = 0o660) -> Iterator[pa.NativeFile]:
        def send(file: IO[bytes]) -> None:
            self.confirm_turn()
            objects.put(self.address / name, file)

        with Upload(send) as upload:
            yield pa.PythonFile(upload, "w")

    def make_folder(self, name: str) -> str:
        return name

    def delete(self, *names: str) -> None:
        """They share a listing of the folder above them, so that many cost as much as one."""
        if not names:
            return
        found = self.list(os.path.commonpath(names), recursive=True)
        files = [name for name in names if name not in found and self.exists(name)]
        folders = tuple(f"{name}/" for name in names)
        files += [name for name, info in found.items() if info.is_file and f"{name}/".startswith(folders)]
        if files:
            self.confirm_turn()  # after the listing, so that none of these is a later holder's
            objects.delete(self.address, [(self.address / name).key for name in files])

    def sync(self, *names: str) -> None:
        """An upload has ended only once it is stored."""

    def close_to_others(self, *names: str) -> None:
        """That is for the bucket's policy."""

    @contextmanager
    def lock(self, name: str, purpose: str | None = None) -> Iterator[None]:
        holder = (threading.get_ident(), self.address / name)
        if holder in _held:
            yield
            return
        with Lease(self.address / name, describe(purpose)).held(bool(purpose)) as _held[holder]:
            try:
                yield
            finally:
                del _held[holder]

    @contextmanager
    def scratch(self) -> Iterator[str]:
        folder = f"{SCRATCH}/{uuid.uuid4().hex}"
        try:
            with self.lock(f"{folder}.lock"):
                yield folder
        finally:  # only now, or freeing the lock would write it again
            self.delete(folder, f"{folder}.lock")

    def clear_dead_scratch(self) -> None:
        """A process that dies before its first file leaves a lock with no folder."""
        folders = {name.removesuffix(".lock") for name in self.list(SCRATCH)}
        dead = [folder for folder in folders if not self.is_locked(f"{folder}.lock")]
        self.delete(*dead, *(f"{folder}.lock" for folder in dead))

    def is_locked(self, name: str) -> bool:
        return look(self.address / name)[2] < SEEMS_DEAD

    def confirm_turn(self) -> None:
        for lease in self._leases():
            lease.confirm()

    def check_locks(self) -> str:
        with self.scratch() as folder:
            probe = self.address / folder / "probe"
            first = objects.swap(probe, b"first", None)
            objects.swap(probe, b"second", first)
            for outdated in (None, first):
                with suppress(objects.Changed):
                    objects.swap(probe, b"third", outdated)
                    raise NightfillError(
                        f"{self.address.bucket} ignores conditional writes, so two runs could write at once. "
                        "Upgrade the server, or keep the home elsewhere."
                    )
            skew = abs((datetime.now(UTC) - objects.get(probe)[1]["last_modified"]).total_seconds())
        if skew > 2 + objects.patience() / 3:
            raise NightfillError(
                f"This machine's clock is {skew:.0f} seconds off the store's, so runs would take each "
                "other's turns. Set the clock."
            )
        return "the bucket refuses a write over an outdated version"

    def _leases(self) -> Sequence[Lease]:
        """This thread's, but for those of scratch folders, which guard nothing else."""
        return [
            lease
            for (thread, path), lease in _held.copy().items()
            if thread == threading.get_ident() and path.parent == self.address
        ]

    def _info(self, name: str, meta: ObjectMeta | None) -> fs.FileInfo:
        if not meta:
            return fs.FileInfo(self.path(name), fs.FileType.NotFound)
        return fs.FileInfo(
            self.path(name), fs.FileType.File, size=meta["size"], mtime_ns=objects.modified_ns(meta)
        )
