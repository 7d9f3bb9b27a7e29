"""The private Postgres cluster of a home. It has no port, only a socket in a folder closed to others."""

import fcntl
import hashlib
import logging
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from nightfill.database.programs import program, run_as, server_account
from nightfill.errors import NightfillError
from nightfill.storage.address import Address

OWNER, ANALYST, DATABASE = "nightfill", "nightfill_analyst", "nightfill"
SERVER_OPTIONS = (
    "-c listen_addresses= -c shared_buffers=256MB -c work_mem=32MB -c maintenance_work_mem=256MB "
    "-c unix_socket_permissions=0700 "
    "-c max_wal_size=1GB -c min_wal_size=32MB -c jit=off -c log_checkpoints=off "
    "-c log_min_error_statement=panic -c log_error_verbosity=terse"  # keeps queries and rows out of the log
)
FIRST_STATEMENTS = f"""\
CREATE DATABASE {DATABASE}
CREATE ROLE {ANALYST} LOGIN IN ROLE pg_read_all_data
ALTER DATABASE {DATABASE} SET search_path = public, nightfill
"""
# A socket's path has about 100 bytes, and this one also passes through a shell and a URL.
FITS_A_SOCKET = re.compile(r"[A-Za-z0-9_./-]{1,85}")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cluster:
    root: Address  # of the home

    @property
    def home(self) -> Path:
        if not isinstance(self.root, Path):
            raise NightfillError("A home in a bucket has no embedded Postgres. Set database.url.")
        return self.root

    @property
    def folder(self) -> Path:
        return (self.home / "postgres").resolve()

    @property
    def socket_folder(self) -> Path:
        if FITS_A_SOCKET.fullmatch(str(self.folder)):
            return self.folder
        return Path("/tmp") / f"nightfill-{hashlib.sha256(bytes(self.folder)).hexdigest()[:16]}"

    def url(self, role: str = OWNER) -> str:
        return f"postgresql://{role}@/{DATABASE}?host={self.socket_folder}&port=5432"

    def start(self) -> None:
        """Create the cluster if there is none, and start it if it is down."""
        with self._turn(), self._open_server_lock() as lock:
            if not _take(lock):
                return
            if not (self.folder / "data").exists():
                self._create()
            self._claim(self.socket_folder, self._account)
            # After a reboot, or in a copy of a home, these name a process that is not our server.
            (self.folder / "data/postmaster.pid").unlink(missing_ok=True)
            (self.socket_folder / ".s.PGSQL.5432.lock").unlink(missing_ok=True)
            options = f"{SERVER_OPTIONS} -k {self.socket_folder}"
            self._run("pg_ctl", "start", "-t", "600", "-l", "server.log", "-o", options, keep=[lock.fileno()])
            log.info("Started the embedded Postgres. `nightfill db stop` stops it.")

    def stop(self) -> bool:
        """Whether there was a server to stop."""
        with self._turn(), self._open_server_lock() as lock:
            if _take(lock):
                return False
            self._run("pg_ctl", "stop", "-t", "600", "--mode=fast")
            fcntl.flock(lock, fcntl.LOCK_EX)
            if self.socket_folder != self.folder:
                shutil.rmtree(self.socket_folder, ignore_errors=True)
            return True

    def is_up(self) -> bool:
        with self._turn(), self._open_server_lock() as lock:
            return not _take(lock)

    @property
    def _account(self) -> int:
        return self.folder.stat().st_uid

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Not the home's lock: a query must be able to start the server while a training holds that."""
        with (self.home / ".postgres-turn.lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def _open_server_lock(self) -> TextIO:
        """The server inherits this lock, so it is held exactly while the server lives. A pid can mislead."""
        return (self.home / ".postgres-server.lock").open("a")

    def _create(self) -> None:
        account = server_account()
        if not self.folder.exists() and run_as(account, ["test", "-x", str(self.home)]).returncode:
            outside = Path(tempfile.mkdtemp(prefix="nightfill-", dir="/var/tmp"))
            os.chown(outside, account, -1)
            (self.home / "postgres").unlink(missing_ok=True)
            (self.home / "postgres").symlink_to(outside)
            log.warning(
                "Postgres runs as nobody, who cannot enter the home, so its files are in %s.", outside
            )
        self._claim(self.folder, account)
        # Built under another name, so that a cluster that exists is a whole one.
        draft = self.folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        self._run("initdb", "-D", "draft", "-U", OWNER, "--auth=trust", "--encoding=UTF8", "--locale=C")
        self._run(
            "postgres",
            "--single",
            "-D",
            "draft",
            "-c",
            "exit_on_error=on",
            "postgres",
            script=FIRST_STATEMENTS,
        )
        draft.rename(self.folder / "data")

    def _claim(self, folder: Path, account: int) -> None:
        """Whoever can enter the folder can connect, so it must be the server's alone."""
        if not os.path.lexists(folder):
            folder.mkdir(0o700)
            os.chown(folder, account, -1)
        found = folder.lstat()
        if found.st_uid != account or not stat.S_ISDIR(found.st_mode):
            raise NightfillError(f"{folder} belongs to another user. Remove it, or set database.url.")
        folder.chmod(0o700)

    def _run(self, name: str, *arguments: str, script: str = "", keep: Sequence[int] = ()) -> None:
        done = run_as(self._account, [program(name), *arguments], self.folder, script, keep)
        if done.returncode:
            cause = done.stderr.strip().partition("\n")[0]
            raise NightfillError(f"The embedded Postgres failed ({cause}). See {self.folder}/server.log.")


def _take(lock: TextIO) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
