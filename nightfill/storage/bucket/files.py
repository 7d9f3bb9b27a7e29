"""Objects as files, for Python's readers and for Arrow's."""

import io
import re
import tempfile
from collections.abc import Buffer, Callable
from functools import lru_cache
from typing import IO, TYPE_CHECKING, Any, NoReturn, Self

import pyarrow as pa
from pyarrow import fs

from nightfill.storage.address import BucketPath
from nightfill.storage.bucket import objects

if TYPE_CHECKING:
    from obstore import ObjectMeta

READ_AHEAD, FIRST_BYTES = 4 * 2**20, 2**19
NEVER_CHANGES = re.compile(r"/[0-9a-f]{32}/[^/]+\.parquet$")  # a file of a part


class Download(io.RawIOBase):
    """One version of an object, fetched in ranges."""

    def __init__(self, path: BucketPath, start: bytes, meta: ObjectMeta) -> None:
        self._path, self._start, self._meta, self._position = path, start, meta, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._meta["size"])[whence]
        if position < 0:
            raise OSError("the file is too short")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        first, end = self._position, self._meta["size"]
        stop = max(first, end if size is None or size < 0 else min(end, first + size))
        if stop <= len(self._start) or stop == first:
            content = self._start[first:stop]
        else:
            content, _ = objects.get(self._path, {"range": (first, stop), "if_match": self._meta["e_tag"]})
        self._position = stop
        return content

    readall = read

    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer)
        content = self.read(len(view))
        view[: len(content)] = content
        return len(content)


class Upload:
    """Gathers a file in a nameless local one, and sends it on `close` or after a block that ends well."""

    def __init__(self, send: Callable[[IO[bytes]], object]) -> None:
        self._send, self._draft = send, tempfile.TemporaryFile()  # noqa: SIM115
        self.write, self.tell, self.flush = self._draft.write, self._draft.tell, self._draft.flush
        self._in_block = False

    def __enter__(self) -> Self:
        self._in_block = True  # a writer may close its file while it gives up
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._in_block = False
        (self._draft if error else self).close()

    @property
    def closed(self) -> bool:
        return self._draft.closed

    def close(self) -> None:
        if not self.closed and not self._in_block:
            with self._draft:
                self._draft.seek(0)
                self._send(self._draft)


def open_object(path: BucketPath) -> IO[bytes]:
    if not (meta := objects.head(path)):
        raise FileNotFoundError(f"{path} is missing")
    return io.BufferedReader(Download(path, b"", meta), READ_AHEAD)


@lru_cache(maxsize=256)
def _start_of_part(path: BucketPath) -> tuple[bytes, ObjectMeta]:
    """All of a small file, which a night opens many times."""
    return objects.get(path, {"range": (0, FIRST_BYTES)})


class ArrowFiles(fs.FileSystemHandler):  # type: ignore[misc]
    """Lets Arrow read and write the files that it is given by name. The rest is the store's work."""

    def __init__(self, bucket: str) -> None:
        self.bucket = bucket

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ArrowFiles) and other.bucket == self.bucket

    def get_type_name(self) -> str:
        return "bucket"

    def normalize_path(self, path: str) -> str:
        return path

    def open_input_file(self, path: str) -> pa.NativeFile:
        if NEVER_CHANGES.search(path):
            return pa.PythonFile(Download(self._object(path), *_start_of_part(self._object(path))), "r")
        return pa.PythonFile(open_object(self._object(path)), "r")

    open_input_stream = open_input_file

    def open_output_stream(self, path: str, metadata: object) -> pa.NativeFile:
        return pa.PythonFile(Upload(lambda file: objects.put(self._object(path), file)), "w")

    def _object(self, path: str) -> BucketPath:
        return BucketPath(self.bucket, path.removeprefix(f"{self.bucket}/"))

    def _unused(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("Name the files, and use the store to list, move or delete them.")

    get_file_info = get_file_info_selector = create_dir = move = copy_file = open_append_stream = _unused
    delete_file = delete_dir = delete_dir_contents = delete_root_dir_contents = _unused
