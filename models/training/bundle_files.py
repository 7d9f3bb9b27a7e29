"""A bundle's files and their checksums. This module needs no PyTorch."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

CHECKSUMS = "checksums.json"


class BrokenBundle(Exception):
    pass


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def to_json(value: object) -> bytes:
    return json.dumps(value, indent=1).encode()


def sealed(files: dict[str, bytes]) -> dict[str, bytes]:
    """The files, and one more with their checksums."""
    return files | {CHECKSUMS: to_json({name: checksum(content) for name, content in files.items()})}


def verify(files: Mapping[str, bytes]) -> None:
    """Raises BrokenBundle if a file is missing, cut or changed."""
    with _refusing():
        try:
            checksums = json.loads(files[CHECKSUMS])
        except ValueError:
            raise BrokenBundle(f"{CHECKSUMS} is cut or changed") from None
        for name, expected in checksums.items():
            if checksum(files[name]) != expected:
                raise BrokenBundle(f"{name} does not match checksums.json")


@contextmanager
def opened(files: Mapping[str, bytes], newest_format: int) -> Iterator[dict[str, Any]]:
    """The settings of verified files. Whatever goes wrong while they are read is a BrokenBundle."""
    verify(files)
    with _refusing():
        settings = json.loads(files["settings.json"])
        if settings["format"] > newest_format:
            raise BrokenBundle("a newer Nightfill wrote it")
        yield settings


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise BrokenBundle(f"{error.args[0]} is missing") from error
    except (OSError, ValueError, TypeError, AttributeError, RuntimeError) as error:
        raise BrokenBundle(str(error).splitlines()[0]) from error
