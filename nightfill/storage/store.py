"""The files of a home, by names such as `lake/commit.json`. Nothing else reads or writes them."""

import fcntl
import logging
import os
import re
import socket
import stat
import threading
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from nightfill.errors import NightfillError
from nightfill.storage.address import Address, parse_address

SCRATCH = "scratch"
# Mounts on which a lock binds only the machine that takes it.
LOCAL_LOCKS = re.compile(
    r"\b(nolock|local_lock=(all|flock)|nobrl|gcsfuse|s3fs|mountpoint-s3|blobfuse2?|rclone|sshfs)\b"
)

log = logging.getLogger(__name__)
_held: set[tuple[int, str]] = set()


class Store:
    """A folder on a disk or, given a bucket's address, a BucketStore. Arrow reads it through `filesystem`."""

    def __new__(cls, address: str | Address) -> Store:
        if isinstance(parse_address(address), Path):
            return super().__new__(cls)
        from nightfill.storage.bucket.store import BucketStore

        return super().__new__(BucketStore)

    def __init__(self, address: str | Address) -> None:
        self.address: Address = Path(str(address)).absolute()
        self.filesystem, self.root = fs.FileSystem.from_uri(self.address)

    def __reduce__(self) -> tuple[type[Store], tuple[Address]]:
        """An executor gets the address alone, and finds its own credentials."""
        return Store, (self.address,)

    def path(self, name: str) -> str:
        """As `filesystem` knows it."""
        return f"{self.root}/{name}"

    def info(self, name: str) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path(name))

    def infos(self, names: Sequence[str]) -> Sequence[fs.FileInfo]:
        return [self.info(name) for name in names]

    def exists(self, name: str) -> bool:
        """In a bucket, only files do."""
        return bool(self.info(name).type != fs.FileType.NotFound)

    def list(self, folder: str, recursive: bool = False) -> dict[str, fs.FileInfo]:
        """The files and folders in it, sorted by name."""
        selector = fs.FileSelector(self.path(folder), allow_not_found=True, recursive=recursive)
        found = self.filesystem.get_file_info(selector)
        return dict(sorted((info.path.removeprefix(f"{self.root}/"), info) for info in found))

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""
        with suppress(FileNotFoundError), self.filesystem.open_input_file(self.path(name)) as file:
            return bytes(file.read())
        return None

    def checksum(self, name: str) -> int:
        checksum = 0
        with (self.address / name).open("rb") as file:
            while block := file.read(2**22):
                checksum = zlib.crc32(block, checksum)
        return checksum

    def write(self, name: str, content: bytes, mode: int = 0o660) -> None:
        with self.writing(name, mode) as file:
            file.write(content)

    @contextmanager
    def writing(self, name: str, mode: int = 0o660) -> Iterator[pa.NativeFile]:
        """The file appears whole or not at all."""
        folder, _, last = name.rpartition("/")
        draft = f"{folder}/.{last}.draft".lstrip("/")
        self.make_folder(folder)
        self._local(draft).unlink(missing_ok=True)
        self._local(draft).touch(mode)
        with self.filesystem.open_output_stream(self.path(draft), compression=None) as file:
            yield file
        self.sync(draft)
        self.filesystem.move(self.path(draft), self.path(name))
        self.sync(folder)

    def make_folder(self, name: str) -> str:
        if not self.exists(name):
            if name:
                self.make_folder(name.rpartition("/")[0])
            self._local(name).mkdir(0o770, parents=True, exist_ok=True)
        return name

    def delete(self, *names: str) -> None:
        """Files, or folders with all that they hold. They need not exist."""
        for name in names:
            with suppress(FileNotFoundError):
                is_folder = (
                    self.info(name).type == fs.FileType.Directory and not self._local(name).is_symlink()
                )
                (self.filesystem.delete_dir if is_folder else self.filesystem.delete_file)(self.path(name))

    def sync(self, *names: str) -> None:
        """Wait until these files or folders are on the disk."""
        for name in names:
            descriptor = os.open(self._local(name), os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def close_to_others(self, *names: str) -> None:
        """The group keeps its rights, and others may still drop files where the owner let them write."""
        for path in map(self._local, names):
            with suppress(FileNotFoundError, PermissionError):  # it may be a colleague's, in a shared home
                mode = path.stat().st_mode
                is_drop_box = stat.S_ISDIR(mode) and mode & stat.S_IWOTH
                if rights := mode & (stat.S_IROTH if is_drop_box else stat.S_IRWXO):
                    path.chmod(mode & ~rights)

    @contextmanager
    def lock(self, name: str, purpose: str | None = None) -> Iterator[None]:
        """A thread may take it again, and the system frees it when the process dies.

        Whoever has to wait is told the holder's `purpose`. A lock that is held for a moment needs none.
        """
        holder = (threading.get_ident(), self.path(name))
        if holder in _held:
            yield
            return
        descriptor = os.open(self._local(name), os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o660)
        try:
            if purpose and self.is_locked(name):
                log.warning("Waiting for %s to finish.", os.read(descriptor, 1000).decode() or "another run")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            _held.add(holder)
            if purpose:
                os.ftruncate(descriptor, 0)
                with suppress(OSError):  # a full disk must not keep out the run that will make room
                    os.write(descriptor, describe(purpose).encode())
            yield
        finally:
            _held.discard(holder)
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing alone would leave it with any forked child
            os.close(descriptor)

    def is_locked(self, name: str) -> bool:
        try:
            with suppress(FileNotFoundError), self._local(name).open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False

    def confirm_turn(self) -> None:
        """Raise if this thread has lost a lock that it took. On a disk, it cannot."""

    def check_locks(self) -> str:
        """Raise unless a lock keeps others out. Returns what was found."""
        import psutil

        with self.scratch() as folder:
            excludes = self.is_locked(f"{folder}.lock")
        mounts = [m for m in psutil.disk_partitions(all=True) if Path(self.root).is_relative_to(m.mountpoint)]
        mount = max(reversed(mounts), key=lambda m: len(m.mountpoint), default=None)
        local = mount and LOCAL_LOCKS.search(f"{mount.device} {mount.fstype} {mount.opts}")
        if local or not excludes:
            fault = f"does not reach other machines ({local[0]})" if local else "keeps nobody out"
            raise NightfillError(
                f"A lock in {self.root} {fault}, so two runs could write at once. Mount it with working "
                "locks, or take the home to a disk or a bucket with `nightfill move`."
            )
        return "a lock that is held cannot be taken again"

    @contextmanager
    def scratch(self) -> Iterator[str]:
        """A folder that is deleted after the block or, if the process dies, by `clear_dead_scratch`."""
        folder = f"{self.make_folder(SCRATCH)}/{uuid.uuid4().hex}"
        with self.lock(f"{folder}.lock"):
            try:
                yield self.make_folder(folder)
            finally:
                self.delete(folder, f"{folder}.lock")

    def clear_dead_scratch(self) -> None:
        for folder, info in self.list(SCRATCH).items():
            if not info.is_file and not self.is_locked(f"{folder}.lock"):
                self.delete(folder, f"{folder}.lock")

    def _local(self, name: str) -> Path:
        return Path(self.root, name)


def describe(purpose: str | None) -> str:
    """A lock's holder, for whoever has to wait."""
    return f"{purpose or 'a run'} (process {os.getpid()} on {socket.gethostname()})"
