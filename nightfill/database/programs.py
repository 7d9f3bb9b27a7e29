"""Finding Postgres's programs, and running them as someone other than root, which they refuse."""

import os
import pwd
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from nightfill.errors import NightfillError

# Root looks like an ordinary user in here, yet still owns its files, so any of its folders will do.
USER_NAMESPACE = ["unshare", "--map-user=1000", "--map-group=1000"]


def program(name: str) -> str:
    """The named program of the first installation that has a server."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: float(p.parent.name))
    folders = [*os.get_exec_path(), *map(str, reversed(debian)), f"{sys.prefix}/tools/bin"]
    initdb = shutil.which("initdb", path=os.pathsep.join(folders))
    if not initdb:
        raise NightfillError(
            "Postgres's server programs are not installed. "
            "Run `sudo apt-get install postgresql`, or set database.url."
        )
    return str(Path(initdb).resolve().with_name(name))


def server_account() -> int:
    """Who should own a new cluster: this user, or nobody where root may not make a user namespace."""
    if os.geteuid() != 0 or (shutil.which("unshare") and run_as(0, ["true"]).returncode == 0):
        return os.geteuid()
    return pwd.getpwnam("nobody").pw_uid


def run_as(
    account: int, command: list[str], folder: Path = Path("/"), script: str = "", keep: Sequence[int] = ()
) -> subprocess.CompletedProcess[str]:
    """Run in a session of its own and with none of our variables, so that a server outlives us cleanly."""
    switch = os.geteuid() == 0 and account != 0
    return subprocess.run(
        [*USER_NAMESPACE, *command] if account == 0 else command,
        cwd=folder,
        # Not as an argument: pg_ctl would hand the path to a shell.
        env={"PATH": os.environ.get("PATH", os.defpath), "PGDATA": str(folder / "data"), "LC_ALL": "C"},
        user=account if switch else None,
        group=pwd.getpwuid(account).pw_gid if switch else None,
        extra_groups=[] if switch else None,
        start_new_session=True,
        pass_fds=keep,
        input=script,
        capture_output=True,
        text=True,
        errors="replace",
    )
