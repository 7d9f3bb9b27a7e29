"""Where a file or a folder is: on a disk, or in a bucket."""

import posixpath
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import IO, Literal, Self

from nightfill.errors import Refused

SCHEMES = ("s3", "gs", "az")


@dataclass(frozen=True)
class BucketPath:
    """It has those of Path's methods that Nightfill needs of both. It never holds a credential."""

    bucket: str  # with its scheme
    key: str = ""

    def __str__(self) -> str:
        return f"{self.bucket}/{self.key}".removesuffix("/")

    def __truediv__(self, name: str | PurePath) -> Self:
        return replace(self, key=posixpath.normpath(posixpath.join("/", self.key, name)).lstrip("/"))

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return self / ".."

    def resolve(self) -> Self:
        return self

    absolute = resolve

    def is_file(self) -> bool:
        from nightfill.storage.bucket.objects import head

        return head(self) is not None

    def open(self, mode: Literal["rb"]) -> IO[bytes]:
        from nightfill.storage.bucket.files import open_object

        return open_object(self)


type Address = Path | BucketPath


def parse_address(text: str | Address) -> Address:
    """The refusals do not repeat the text, which may hold a secret."""
    if not isinstance(text, str):
        return text
    if not (url := re.fullmatch(r"([A-Za-z][A-Za-z0-9+]+)://([^/]*)(.*)", text, re.DOTALL)):
        return Path(text)
    scheme, bucket, key = url.groups()
    if scheme not in SCHEMES:
        raise Refused(f"{scheme}:// is no known kind of storage. Give a folder, or s3://, gs:// or az://.")
    if not re.fullmatch(r"[\w.-]+", bucket, re.ASCII) or re.search(r"\?.*=|[\0-\x1f]", key):
        raise Refused(f"Write the address as {scheme}://BUCKET/PATH. Credentials go in the environment.")
    return BucketPath(f"{scheme}://{bucket}") / key


def name_within(folder: Address, address: Address) -> str | None:
    """The path from the folder down to the address, which is empty for the folder itself. None if outside."""
    above, whole = str(folder).rstrip("/") + "/", f"{address}/"
    return whole.removeprefix(above).removesuffix("/") if whole.startswith(above) else None
