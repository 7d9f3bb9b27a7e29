"""Build the image with buildah, and run each compose service's own command and health check from it.

It needs root, buildah and docker-compose, but no engine. The services share this machine's network, so
their host names become 127.0.0.1 and their ports free ones. This machine's Postgres stands in for that image.

Run: python -m benchmarks.image [--gpu] [--base IMAGE]
"""

import argparse
import json
import os
import re
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

import psutil

from benchmarks.cluster import kill
from benchmarks.homes import scratch
from nightfill.database.programs import program
from nightfill.simulation import write_shop

ROOT = Path(__file__).parents[1]
IMAGE, LOOPBACK, USER = "localhost/nightfill", "127.0.0.1", 1000
PORTS = ("5432", "7077", "8081", "8082", "8080", "8000")
IN_ORDER = ("spark-master", "spark-worker", "airflow", "api")
# Where a service takes its default port, this is added to its command.
PORT_OPTIONS = {"airflow": " --port 8080", "api": " --port 8000"}
RUNS = ["nightfill_nightly", "nightfill_weekly", "nightfill_nightly"]
# Triton compiles such a file for its driver, on first use.
COMPILES = """
include=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')
echo '#include <Python.h>' | gcc -shared -x c -I "$include" -o /tmp/driver.so -
"""


def output(*command: object, **options: Any) -> str:
    return subprocess.check_output(list(map(str, command)), text=True, cwd=ROOT, **options).strip()


def until(what: str, check: Callable[[], object], minutes: int = 15) -> None:
    deadline = time.monotonic() + 60 * minutes
    while not check():
        assert time.monotonic() < deadline, f"It took over {minutes} minutes until {what}."
        time.sleep(10)
    print(f"{what.capitalize()}.", flush=True)


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as free:
        return free.getsockname()[1]


class Stack:
    def __init__(self, folder: Path, gpu: bool) -> None:
        self.folder, self.ports = folder, {port: free_port() for port in PORTS}
        self.password, self.token = secrets.token_hex(), secrets.token_hex()
        given = {"POSTGRES_PASSWORD": self.password, "API_TOKEN": self.token, "INBOX": str(folder / "inbox")}
        # A zone where it is noon, so that the run stays in one day.
        given["TIMEZONE"] = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"
        files = ["--file=docker-compose.yml", *["--file=docker-compose.gpu.yml"] * gpu]
        compose = ["docker-compose", "--env-file=.env.example", *files, "config", "--format=json"]
        self.services = json.loads(output(*compose, env=os.environ | given))["services"]

    def build(self, base: str | None) -> None:
        given = self.services["airflow"]["build"].get("args", {}) | ({"BASE": base} if base else {})
        arguments = [f"--build-arg={name}={value}" for name, value in given.items()]
        build = ["buildah", "build", "--layers", "--isolation=chroot", "--pull=missing", f"--tag={IMAGE}"]
        subprocess.run([*build, *arguments, "."], cwd=ROOT, check=True)

    @contextmanager
    def postgres(self) -> Iterator[None]:
        folder, port = self.folder / "database", self.ports["5432"]
        folder.mkdir()
        (folder / "password").write_text(self.password)
        os.chown(folder, 65534, 65534)

        def run(name: str, *arguments: str) -> None:
            subprocess.run(
                [program(name), *arguments],
                **{"user": 65534, "cwd": folder, "check": True, "stdout": subprocess.DEVNULL},
                env={"PGDATA": str(folder / "data"), "PGPASSWORD": self.password},
            )

        run("initdb", "--username=nightfill", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8")
        run("pg_ctl", "start", "--log=log", f"--options=-h {LOOPBACK} -p {port} -k ''")
        try:
            run("createdb", f"--host={LOOPBACK}", f"--port={port}", "--username=nightfill", "nightfill")
            yield
        finally:
            run("pg_ctl", "stop", "--mode=immediate")

    @contextmanager
    def container(self, name: str) -> Iterator[list[str]]:
        """The words that run a command in it, with the service's variables and volumes."""
        service, container = self.services[name], output("buildah", "from", "--pull=never", IMAGE)
        variables = {key: self.local(value) for key, value in service["environment"].items()}
        variables |= {"SPARK_LOCAL_IP": LOOPBACK, "NIGHTFILL_TRAIN__MAX_EPOCHS": "1"}
        words = ["buildah", "run", "--isolation=chroot", *(f"--env={k}={v}" for k, v in variables.items())]
        for volume in service["volumes"]:
            mode = "ro" if volume.get("read_only") else "rw"
            words.append(f"--volume={self.folder / volume['source']}:{volume['target']}:{mode}")
        try:
            yield [*words, container, "--"]
        finally:
            output("buildah", "rm", container)

    @contextmanager
    def running(self, name: str, inside: list[str]) -> Iterator[psutil.Process]:
        service = self.services[name]
        *first, last = service["command"]
        option = PORT_OPTIONS.get(name, "")
        words = [*first, last.rstrip() + option] if first[0] == "sh" else [*first, last, *option.split()]
        check = [*inside, *map(self.local, service["healthcheck"]["test"][1:])]
        log = self.folder / f"{name}.log"

        def is_healthy() -> bool:
            assert process.poll() is None, log.read_text()
            return subprocess.run(check, capture_output=True).returncode == 0

        with (
            log.open("w") as file,
            psutil.Popen([*inside, *map(self.local, words)], stdout=file, stderr=file) as process,
        ):
            try:
                until(f"{name} is healthy", is_healthy)
                yield process
            finally:
                kill(process)

    def local(self, text: str) -> str:
        text = text.replace("$$", "$").replace("@postgres/", f"@{LOOPBACK}:5432/")
        text = re.sub(r"spark-master|spark-worker|0\.0\.0\.0", LOOPBACK, text)
        return re.sub(rf"\b({'|'.join(PORTS)})\b", lambda port: str(self.ports[port[0]]), text)

    def call(self, port: str, path: str, token: str = "", body: object = None) -> Any:
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
        url, data = f"http://{LOOPBACK}:{self.ports[port]}{path}", body and json.dumps(body).encode()
        with build_opener(ProxyHandler({})).open(Request(url, data, headers), timeout=120) as response:
            return json.load(response)

    def has_run_both_dags(self) -> bool:
        login = json.loads((self.folder / "home/airflow/login.json").read_text())
        user = {"username": "admin", "password": login["admin"]}
        token = self.call("8080", "/auth/token", body=user)["access_token"]
        for task in self.call("8080", "/api/v2/dags/~/dagRuns/~/taskInstances", token)["task_instances"]:
            if task["state"] in ("failed", "up_for_retry"):
                logs = self.folder.glob(f"home/airflow/logs/**/task_id={task['task_id']}/*.log")
                sys.exit("".join(log.read_text() for log in logs) + f"{task['task_id']} failed.")
        runs = self.call("8080", "/api/v2/dags/~/dagRuns?order_by=id", token)["dag_runs"]
        return [run["dag_id"] for run in runs if run["state"] == "success"] == RUNS


def check_processes(service: psutil.Process) -> None:
    """All but buildah's own run as the image's user, and none listens beyond loopback."""
    pids = set()
    for process in service.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            assert process.uids().real == USER or process.exe() == service.exe(), process.cmdline()
            pids.add(process.pid)
    hosts = {c.laddr.ip for c in psutil.net_connections() if c.pid in pids and c.status == "LISTEN"}
    assert hosts and all(host.endswith(LOOPBACK) for host in hosts), hosts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="build as docker-compose.gpu.yml does")
    parser.add_argument("--base", help="the base image, in place of the Dockerfile's")
    arguments = parser.parse_args()
    with scratch() as folder, ExitStack() as running:
        stack = Stack(folder, arguments.gpu)
        stack.build(arguments.base)
        (folder / "home").mkdir()
        os.chown(folder / "home", USER, USER)
        yesterday = datetime.now(UTC).date() - timedelta(days=1)
        write_shop(folder / "inbox", folder / "unused", shoppers=800, items=100, days=42, last_day=yesterday)
        running.enter_context(stack.postgres())
        inside = {name: running.enter_context(stack.container(name)) for name in IN_ORDER}
        services = [running.enter_context(stack.running(name, inside[name])) for name in IN_ORDER]
        until("both DAGs have run", stack.has_run_both_dags, minutes=60)
        for service in services:
            check_processes(service)

        applications = stack.call("8081", "/json/")["completedapps"]
        executors = stack.call("8082", "/json/")["finishedexecutors"]
        assert applications and executors
        print(f"The master ran {len(applications)} applications, and the worker {len(executors)} executors.")
        [user] = output(*inside["api"], "nightfill", "sql", "SELECT min(user_id) FROM fills").split()[1:]
        listed = stack.call("8000", f"/users/{user}/recommendations", stack.token)
        cart = stack.call("8000", "/sessions/cart", stack.token, {"items": [listed["items"][0]["item_id"]]})
        assert listed["model_version"] and cart["model_version"] and cart["items"]
        print(f"The API answers from the bundles {listed['model_version']} and {cart['model_version']}.")
        print(output(*inside["airflow"], "nightfill", "doctor"))
        if arguments.gpu:
            output(*inside["spark-worker"], "sh", "-ec", COMPILES)
            print("The image compiles a Python extension, as Triton must.")


if __name__ == "__main__":
    main()
