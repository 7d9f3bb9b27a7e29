"""Can Nightfill run here? Each check returns what it found, or raises the cause and the fix."""

import os
import re
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nightfill.database.connection import address, connect
from nightfill.database.programs import program
from nightfill.database.source import Query, reading
from nightfill.errors import Damaged, NightfillError
from nightfill.home import SETTINGS_FILE, Home, locate
from nightfill.jobs.intake.changed_settings import refuse_changed_settings
from nightfill.jobs.intake.inbox import inbox_files
from nightfill.jobs.monitoring.executors import check_executors
from nightfill.jobs.monitoring.schedule import check_schedules
from nightfill.jobs.upkeep.repair import damage
from nightfill.settings import Settings, written_settings
from nightfill.spark_bucket import require_extra
from nightfill.spark_start import find_java
from nightfill.storage.address import Address

LEAST_JAVA, LEAST_POSTGRES = 17, 14
GB = 10**9
RIGHTS = """
SELECT current_setting('server_version_num')::int / 10000, pg_is_in_recovery(),
    has_database_privilege(current_database(), 'CREATE'), current_setting('server_encoding')
"""


class Finding(NamedTuple):
    subject: str
    ok: bool
    text: str


def doctor(folder: str | Address | None) -> Iterator[Finding]:
    """With no readable settings, the machine is checked for the default ones."""
    try:
        home = Home.open(folder)
    except (NightfillError, OSError) as error:
        home = Home(locate(folder), Settings())
        yield Finding("Settings", False, str(error))
    else:
        yield _examine("Settings", _settings, home)
        yield _examine("Store", _store, home)
        yield _examine("Lock", lambda home: home.store.check_locks(), home)
    checks = {"Java": _java, "Spark": _spark, "Postgres": _postgres, "GPU": _gpu, "Disk": _disk}
    checks |= {f"Source {name}": partial(_source, name) for name in home.settings.input.sql}
    for subject, check in checks.items():
        yield _examine(subject, check, home)


def _examine(subject: str, check: Callable[[Home], str], home: Home) -> Finding:
    try:
        return Finding(subject, True, check(home))
    except NightfillError as error:
        return Finding(subject, False, str(error))
    except OSError as error:
        return Finding(subject, False, f"{error}. Check that path, and this user's rights to it.")


def _settings(home: Home) -> str:
    check_schedules(home)
    with suppress(Damaged):  # which the next check reports
        if not (lake := home.lake.snapshot()).commit.format_1:
            refuse_changed_settings(home, lake)
    inbox_files(home)
    file = home.root / SETTINGS_FILE
    written = written_settings(file)
    databases = [written.get("database", {}), *written.get("input", {}).get("sql", {}).values()]
    addresses = [written.get("spark", {}).get("master", ""), *(each.get("url", "") for each in databases)]
    has_password = any(re.search(r"://[^/]*:[^/]*@|password=|token=", text) for text in addresses)
    is_open = (
        isinstance(file, Path)
        and file.stat().st_mode & stat.S_IROTH
        and file.parent.stat().st_mode & stat.S_IXOTH
    )
    if is_open and (has_password or written.get("serve", {}).get("token")):
        raise NightfillError(f"{file} holds a secret that every user can read. Run `chmod o-r` on it.")
    return f"{home.root}, preset {home.settings.input.preset}, {home.settings.shop.timezone}"


def _store(home: Home) -> str:
    if faults := damage(home):
        raise NightfillError(faults[0] + f" There are {len(faults) - 1} more faults." * (len(faults) > 1))
    if home.lake.snapshot().commit.format_1:
        return "in the previous release's format, which the next step upgrades"
    return "every record, part and bundle is as it was written"


def _java(home: Home) -> str:
    if home.settings.spark.is_connect:
        return "not needed with Spark Connect"
    find_java()
    folder = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=f"{folder}/bin" if folder else None)
    fix = f"Install Java {LEAST_JAVA} or newer (`sudo apt-get install default-jre-headless`)"
    if not java:
        raise NightfillError(f"There is no java in JAVA_HOME ({folder}). {fix}, and correct or unset that.")
    said = subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace").stderr
    version = re.search(r'version "((\d+)[^"]*)"', said)
    if not version or int(version[2]) < LEAST_JAVA:
        found = f"is version {version[1]}" if version else "does not run"
        raise NightfillError(f"{java} {found}. {fix}, or point JAVA_HOME at one.")
    return f"{version[1]} at {java}"


def _spark(home: Home) -> str:
    require_extra(home.root)
    return check_executors(home) if home.settings.spark.master else "local"


def _postgres(home: Home) -> str:
    if home.settings.database.url is None and not (home.root / SETTINGS_FILE).is_file():
        return f"programs in {Path(program('initdb')).parent}"
    with connect(home) as connection:
        version, is_standby, may_create, encoding = connection.exec_driver_sql(RIGHTS).one()
    if version < LEAST_POSTGRES:
        raise NightfillError(f"The server is version {version}. Upgrade it to {LEAST_POSTGRES} or newer.")
    if is_standby:
        raise NightfillError("The server is a read-only standby. Point database.url at the primary.")
    if not may_create:
        raise NightfillError("This role may not create schemas. GRANT CREATE ON DATABASE to it.")
    if encoding != "UTF8":
        raise NightfillError(f"The database's encoding is {encoding}. Create one with ENCODING 'UTF8'.")
    return f"{version} at {address(home)}"


def _source(name: str, home: Home) -> str:
    source = home.settings.input.sql[name]
    with reading(source) as connection:
        return "gives " + ", ".join(Query(connection, source, home.settings.input.sql_layout(name)).wanted)


def _gpu(home: Home) -> str:
    from nightfill.models.training.devices import check_device, choose_device, cuda_problem

    chosen = choose_device(home.settings.compute.device)
    try:
        name = check_device(chosen)
    except ValueError as error:
        raise NightfillError(str(error)) from None
    if chosen.type != "cpu":
        return f"{name} took a training step"
    unused = shutil.which("nvidia-smi") and cuda_problem()
    return "none in use; the CPU took a training step." + (f" {unused} to use the GPU." if unused else "")


def _disk(home: Home) -> str:
    if not isinstance(home.root, Path):
        return f"{shutil.disk_usage(tempfile.gettempdir()).free / GB:.1f} GB free for working files"
    folder = next(path for path in (home.root, *home.root.parents) if path.exists())
    if not os.access(folder, os.W_OK):
        raise NightfillError(f"{folder} cannot be written to. Run as its owner, or pass another --home.")
    # A full night writes the lake anew before it deletes the old one, and the database likewise.
    lake = sum(info.size for info in home.store.list("lake", recursive=True).values() if info.is_file)
    free, needed = shutil.disk_usage(folder).free, GB + lake * (2 if home.settings.database.url else 10)
    if free < needed:
        raise NightfillError(
            f"{free / GB:.1f} GB are free in {folder}, and a full night may take {needed / GB:.1f}. "
            "Run `nightfill prune`, or make room."
        )
    return f"{free / GB:.1f} GB free in {folder}"
