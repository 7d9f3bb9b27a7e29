"""The files of a home, by names such as `lake/commit.json`. Nothing else reads or writes them."""

import fcntl
import logging
import os
import socket
import stat
import threading
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

SCRATCH = "scratch"

log = logging.getLogger(__name__)
_held: set[tuple[int, str]] = set()


class Store:
    """Only locks, permissions and syncing need a local disk. The rest goes through `filesystem`."""

    def __init__(self, address: Path) -> None:
        self.filesystem, self.root = fs.FileSystem.from_uri(address)

    def path(self, name: str) -> str:
        """As `filesystem` knows it."""
        return f"{self.root}/{name}"

    def info(self, name: str) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path(name))

    def exists(self, name: str) -> bool:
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
        with self.filesystem.open_input_file(self.path(name)) as file:
            while block := file.read_buffer(2**22):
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
            self.make_folder(name.rpartition("/")[0])
            self._local(name).mkdir(0o770, exist_ok=True)
        return name

    def delete(self, name: str) -> None:
        """A file, or a folder with all that it holds. It need not exist."""
        with suppress(FileNotFoundError):
            is_folder = self.info(name).type == fs.FileType.Directory and not self._local(name).is_symlink()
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
                    os.write(
                        descriptor, f"{purpose} (process {os.getpid()} on {socket.gethostname()})".encode()
                    )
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

    @contextmanager
    def scratch(self) -> Iterator[str]:
        """A folder that is deleted after the block or, if the process dies, by `clear_dead_scratch`."""
        folder = f"{self.make_folder(SCRATCH)}/{uuid.uuid4().hex}"
        with self.lock(f"{folder}.lock"):
            try:
                yield self.make_folder(folder)
            finally:
                self.delete(folder)
                self.delete(f"{folder}.lock")

    def clear_dead_scratch(self) -> None:
        for folder, info in self.list(SCRATCH).items():
            if not info.is_file and not self.is_locked(f"{folder}.lock"):
                self.delete(folder)
                self.delete(f"{folder}.lock")

    def _local(self, name: str) -> Path:
        return Path(self.root, name)
