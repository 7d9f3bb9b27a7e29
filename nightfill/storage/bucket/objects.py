"""Every request to object storage. The library finds the credentials, pages listings and retries."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from typing import IO, TYPE_CHECKING

import obstore
from obstore import exceptions
from obstore.store import from_url

from nightfill.errors import BucketError, Refused
from nightfill.storage.address import BucketPath

if TYPE_CHECKING:
    from obstore import GetOptions, ObjectMeta, UpdateVersion
    from obstore.store import ObjectStore

PATIENCE = "NIGHTFILL_PATIENCE_SECONDS"  # not a setting, since the settings may be in the bucket
TRIES = 3


class Changed(OSError):
    """The object is not the version that the request named."""


def patience() -> int:
    """For how many seconds a request is tried again, and a silent writer keeps its turn."""
    text = os.environ.get(PATIENCE) or "60"
    if not text.isdecimal() or not 3 <= int(text) <= 280:  # a signature is good for five minutes
        raise Refused(f"{PATIENCE} must be a whole number from 3 to 280.")
    return int(text)


def variables(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Those that say where a store is, how to reach it and who asks."""
    return {
        name: text
        for name, text in environment.items()
        if name.startswith(("AWS_", "GOOGLE_", "AZURE_", PATIENCE)) or name.upper().endswith("_PROXY")
    }


def head(path: BucketPath) -> ObjectMeta | None:
    with suppress(FileNotFoundError), _request(path) as client:
        return obstore.head(client, path.key)
    return None


def get(path: BucketPath, options: GetOptions | None = None) -> tuple[bytes, ObjectMeta]:
    with _request(path) as client:
        answer = obstore.get(client, path.key, options=options or {})
        meta = answer.meta
        return bytes(answer.bytes()), meta


def under(folder: BucketPath) -> list[ObjectMeta]:
    """The objects at any depth, but for the empty ones with which consoles mark a folder."""
    with _request(folder) as client:
        found: list[ObjectMeta] = list(obstore.list(client, folder.key or None).collect())
    paths = [meta["path"] for meta in found]
    return [
        meta
        for meta, following in zip(found, [*paths[1:], ""], strict=False)
        if meta["size"]
        or ("." in meta["path"].rpartition("/")[2] and not following.startswith(meta["path"] + "/"))
        if meta["path"] != folder.key
    ]


def put(path: BucketPath, content: IO[bytes] | bytes) -> None:
    with _request(path) as client:
        obstore.put(client, path.key, content)


def swap(path: BucketPath, content: bytes, expected: UpdateVersion | None) -> UpdateVersion:
    """Write only over that version, or with None only if there is no such object. Else raise Changed."""
    failure = BucketError(f"{path} cannot be written. Check that the bucket exists.")
    for _ in range(TRIES):
        try:
            with _request(path) as client:
                return version(obstore.put(client, path.key, content, mode=expected or "create"))
        except (Changed, FileNotFoundError, BucketError) as error:
            # The write may have landed and its answer been lost, so the library does not always retry it.
            found = None
            with suppress(FileNotFoundError):
                stored, meta = get(path)
                if stored == content:
                    return version(meta)
                found = version(meta)
            if (found and found["e_tag"]) != (expected and expected["e_tag"]):
                raise Changed(f"{path} has changed") from None
            failure = error if isinstance(error, BucketError) else failure
    raise failure


def version(meta: ObjectMeta | obstore.PutResult) -> UpdateVersion:
    """S3 and Azure compare the first of these, and GCS the second."""
    return {"e_tag": meta["e_tag"], "version": meta["version"] or ""}


def modified_ns(meta: ObjectMeta) -> int:
    """In whole seconds, since only a listing gives more."""
    return int(meta["last_modified"].timestamp()) * 10**9


def delete(folder: BucketPath, keys: Sequence[str]) -> None:
    with suppress(FileNotFoundError), _request(folder) as client:
        obstore.delete(client, keys)


@contextmanager
def _request(path: BucketPath) -> Iterator[ObjectStore]:
    """The library's messages quote the server, which may echo a key or a token. Only their codes pass."""
    try:
        yield _client(path.bucket, patience(), os.getpid(), *variables().items())
    except FileNotFoundError, exceptions.NotFoundError:
        raise FileNotFoundError(f"{path} is missing") from None
    except exceptions.PreconditionError, exceptions.AlreadyExistsError:
        raise Changed(f"{path} has changed") from None
    except exceptions.BaseError as error:
        raise BucketError(f"{path} {_cause(error)}") from None


def _cause(error: Exception) -> str:
    code = re.search(r"<Code>(\w+)</Code>|status code: (\d{3})(?!.*<Code>)", str(error), re.DOTALL)
    said = f" ({code[1] or code[2]})" if code else ""
    if "status code: 4" in str(error) or isinstance(
        error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError
    ):
        return f"was refused{said}. Check the bucket's name and region, the credentials and their rights."
    if isinstance(error, exceptions.InvalidPathError):
        return "holds a name with two slashes in a row, a dot for a folder or a control character. Rename it."
    return (
        f"cannot be reached{said}. Check the endpoint, the region and the credentials, "
        "and run the command again once the store answers."
    )


@cache
def _client(bucket: str, seconds: int, *_: object) -> ObjectStore:
    """A forked process needs its own connections, and a notebook may set new credentials."""
    wait = timedelta(seconds=seconds)
    return from_url(
        bucket,
        client_options={"allow_http": True, "timeout": 2 * wait},  # if the endpoint says http://
        retry_config={"max_retries": 1000, "retry_timeout": wait, "backoff": {"max_backoff": wait / 12}},
    )
