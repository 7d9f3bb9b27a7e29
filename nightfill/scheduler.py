"""A one-machine Airflow for a home. Unlike `airflow standalone`, it listens on one address only."""

import fcntl
import http.client
import json
import logging
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from nightfill import dags
from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.monitoring.schedule import check_schedules

LOOPBACK = "127.0.0.1"
SERVICES = (("api-server",), ("dag-processor",), ("scheduler", "--skip-serve-logs"))
CHATTY_LOGGERS = ("http.access", "airflow.models.dag", "airflow.serialization.definitions.dag")
START_SECONDS, STOP_SECONDS = 300, 15

log = logging.getLogger(__name__)


@dataclass
class LocalAirflow:
    home: Home
    port: int
    host: str = LOOPBACK
    _services: dict[str, subprocess.Popen[bytes]] = field(default_factory=dict, init=False)
    _token_key: str = field(default_factory=lambda: secrets.token_urlsafe(64), init=False, repr=False)

    @property
    def folder(self) -> Path:
        return self.home.local_folder / "airflow"

    @property
    def login_file(self) -> Path:
        return self.folder / "login.json"

    @property
    def url(self) -> str:
        return f"http://{self._address}:{self.port}"

    @contextmanager
    def running(self) -> Iterator[None]:
        """Start the services and wait until they are healthy. Stop them, and their tasks, on the way out."""
        check_schedules(self.home)
        self._check_port()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._only_one(), ExitStack() as stack:
            log.info("Starting Airflow. Its logs are in %s.", self.folder)
            self._create_login()
            with self._started("db", "migrate") as migration:
                if migration.wait():
                    raise NightfillError(f"Airflow could not set up its database. See {self._log('db')}.")
            for command in SERVICES:
                self._services[command[0]] = stack.enter_context(self._started(*command))
            deadline = time.monotonic() + START_SECONDS
            while not self._healthy():
                if time.monotonic() > deadline:
                    raise NightfillError(f"Airflow did not start in time. See the logs in {self.folder}.")
                self.watch()
            yield

    def watch(self) -> None:
        """Let a second pass, and raise if a service has ended."""
        time.sleep(1)
        for name, service in self._services.items():
            if service.poll() is not None:
                raise NightfillError(
                    f"Airflow's {name} ended with status {service.returncode}. See {self._log(name)}."
                )

    @property
    def _address(self) -> str:
        return LOOPBACK if self.host == "0.0.0.0" else self.host

    def _environment(self) -> dict[str, str]:
        # Variables meant for another Airflow are left out: they could have this one migrate its database.
        inherited = {name: text for name, text in os.environ.items() if not name.startswith("AIRFLOW_")}
        return inherited | {
            "NIGHTFILL_HOME": str(self.home.root),
            "no_proxy": f"{self._address},{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}",
            "AIRFLOW_HOME": str(self.folder),
            "AIRFLOW__API__HOST": self.host,
            "AIRFLOW__API__PORT": str(self.port),
            "AIRFLOW__API_AUTH__JWT_SECRET": self._token_key,  # Airflow warns that its own is too short
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "AIRFLOW__CORE__DAGS_FOLDER": str(Path(dags.__file__).parent),
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
            "AIRFLOW__CORE__DEFAULT_TIMEZONE": self.home.settings.shop.timezone,
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__PARALLELISM": "2",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(self.login_file),
            "AIRFLOW__DAG_PROCESSOR__PRINT_STATS_INTERVAL": "0",
            "AIRFLOW__LOGGING__NAMESPACE_LEVELS": " ".join(f"{name}=WARNING" for name in CHATTY_LOGGERS),
            "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "120",  # the steps keep this same machine busy
        }

    def _check_port(self) -> None:
        try:
            socket.create_server((self.host, self.port)).close()
        except OSError as error:
            raise NightfillError(
                f"Cannot listen on {self.host}:{self.port} ({error.strerror}). Choose another --port."
            ) from None

    @contextmanager
    def _only_one(self) -> Iterator[None]:
        with (self.folder / "lock").open("w") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise NightfillError(f"Airflow already runs for {self.home.root}. Stop it first.") from None
            yield

    def _create_login(self) -> None:
        """Left to itself, Airflow would generate a password and print it in its log."""
        if not self.login_file.exists():
            self.login_file.touch(mode=0o600)
            self.login_file.write_text(json.dumps({"admin": secrets.token_urlsafe(18)}) + "\n")

    def _log(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    @contextmanager
    def _started(self, *command: str) -> Iterator[subprocess.Popen[bytes]]:
        with self._log(command[0]).open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", "airflow", *command],
                cwd=self.folder,
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C reaches only us, and we stop the services in order
            )
        try:
            yield process
        finally:
            _stop(process)

    def _healthy(self) -> bool:
        with closing(http.client.HTTPConnection(self._address, self.port, timeout=10)) as connection:
            try:
                connection.request("GET", "/api/v2/monitor/health")
                health = json.load(connection.getresponse())
            except OSError:
                return False
        return all(health[part]["status"] == "healthy" for part in ("scheduler", "dag_processor"))


def _stop(service: subprocess.Popen[bytes]) -> None:
    """End a service and all that it started, also if it has died and left its workers behind."""
    family = set()
    for process in psutil.process_iter():
        with suppress(ProcessLookupError, PermissionError, psutil.NoSuchProcess):
            if os.getsid(process.pid) == service.pid:
                family |= {process, *process.children(recursive=True)}
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in family:
            with suppress(psutil.NoSuchProcess):
                end(process)
        deadline = time.monotonic() + STOP_SECONDS
        while any(map(_alive, family)) and time.monotonic() < deadline:
            time.sleep(0.1)
    service.wait()


def _alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(process.status() != psutil.STATUS_ZOMBIE)  # in a container, nobody may reap orphans
    return False
