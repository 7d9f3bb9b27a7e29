"""A folder outside the home for working files, such as Spark's, which hold shoppers' data."""

import os
import tempfile
from pathlib import Path

from nightfill.errors import NightfillError
from nightfill.storage.store import Store


def temporary_store() -> Store:
    base = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0] or tempfile.gettempdir()
    folder = Path(base, f"nightfill-temporary-{os.geteuid()}").absolute()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if folder.is_symlink() or folder.stat().st_uid != os.geteuid():
        raise NightfillError(f"{folder} belongs to another user. Remove it, or set TMPDIR.")
    return Store(folder)
