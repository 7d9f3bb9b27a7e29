"""The doctor's task for a cluster: can an executor do what the steps will ask of it?"""

import os
from functools import partial
from importlib import metadata
from pathlib import Path

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.spark import run_tasks, session, task_slots, without_secrets
from nightfill.storage.store import Store


def check_executors(home: Home) -> str:
    spark, address = session(home), home.settings.spark.address
    with home.store.scratch() as folder:
        home.store.write(f"{folder}/asked", b"")
        try:
            [fault] = run_tasks(spark, partial(_fault, without_secrets(home), folder, _version()), 1)
        except Exception as error:
            said = [line.strip() for line in str(error).splitlines() if "Error: " in line or "error=" in line]
            fault = f"failed ({(said or [type(error).__name__])[-1]})"
    if fault:
        raise NightfillError(
            f"An executor of {address} {fault}. Each needs this Python and this Nightfill, "
            "and the home and the inbox at the same paths, or credentials for their buckets."
        )
    return f"{address} ran a task, and offers {task_slots(spark)} at once"


def _fault(home: Home, folder: str, version: str, _: int) -> str | None:
    if _version() != version:
        return f"has Nightfill {_version()}, not {version}"
    if not home.store.exists(f"{folder}/asked"):
        return "does not see the home"
    if isinstance(home.inbox, Path) and not os.access(home.inbox, os.R_OK | os.X_OK):
        return "cannot read the inbox"
    Store(home.inbox).exists("asked")  # in a bucket, it raises if the executor has no credentials
    home.store.write(f"{folder}/answered", b"")
    return None


def _version() -> str:
    return metadata.version("nightfill")
