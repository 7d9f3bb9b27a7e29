"""The same first night on a disk and in a bucket.

The bucket is a MinIO's on loopback. Each step is the real command, started in a new, empty folder that is
also its HOME and TMPDIR, and the two homes take turns step by step. Both get the settings, the one log and
the bundles of a home that has already run, and publish to databases of one server.

Run: python -m benchmarks.bucket HOME
"""

import gzip
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import date
from pathlib import Path

import httpx
import psutil

from benchmarks.homes import ask, checksum_query, command, scratch
from benchmarks.measure import print_table
from benchmarks.s3_server import BUCKET, S3Server
from nightfill.database.cluster import Cluster
from nightfill.database.connection import connect
from nightfill.home import SETTINGS_FILE, Home
from nightfill.jobs.nightly.night import nightly
from nightfill.setup import create_home
from nightfill.storage.store import Store

STEPS = ("ingest", "sessionize", "enrich", "recommend", "publish")
VIEWS = "SELECT array_agg(viewname::text) FROM pg_views WHERE schemaname = 'nightfill'"
ABOUT_THE_RUN = {"files", "runs", "night"}  # they hold its times
LEFT_OUT, SHARE = 100, 20  # the log's last rows; the part of it that warms up


def main(source: Home) -> None:
    [log] = source.inbox.iterdir()
    header, *rows = gzip.decompress(log.read_bytes()).splitlines(keepends=True)
    past, day = rows[:-LEFT_OUT], source.lake.snapshot().night.day
    with scratch() as folder, S3Server(folder / "s3") as s3:
        server = create_home(folder / "server")
        disk, bucket, small = (
            _home(source, server, address, b"".join([header, *some]))
            for address, some in (
                (str(folder / "disk"), past),
                (f"s3://{BUCKET}/whole", past),
                (f"s3://{BUCKET}/small", past[-len(past) // SHARE :]),
            )
        )
        nightly(small, day)  # which also compiles the features, so that neither timed home pays for that
        table, minio = {}, psutil.Process(s3.process.pid)
        for step in STEPS:
            before = s3.requests()
            times = [seconds for home in (disk, bucket) for seconds in _timed(home, step, day, minio)]
            table[step] = [*times, s3.requests() - before]
        table["all"] = [sum(column) for column in zip(*table.values(), strict=True)]
        print_table(
            ["Step", "Disk, s", "Disk, CPU s", "Bucket, s", "Bucket, CPU s", "Requests"],
            ([step, *(round(value, 1) for value in row)] for step, row in table.items()),
        )
        views = sorted(set(ask(disk, VIEWS)[0]) - ABOUT_THE_RUN)
        differing = [
            v for v in views if len({ask(h, checksum_query(f"nightfill.{v}")) for h in (disk, bucket)}) > 1
        ]
        print(f"Of {len(views)} views, these differ: {differing}")
        [shopper] = ask(disk, "SELECT min(user_id) FROM nightfill.recommendations")
        answers = [_served(home, f"/users/{shopper}/recommendations") for home in (disk, bucket)]
        print(f"The API answers the same from both: {answers[0] == answers[1]}")
    sys.exit(bool(differing) or answers[0] != answers[1])


def _home(source: Home, server: Home, address: str, log: bytes) -> Home:
    name = address.rpartition("/")[2]
    with connect(server) as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(f"CREATE DATABASE {name}")
    url = Cluster(server.root).url().replace("@/nightfill?", f"@/{name}?")
    settings = (source.root / SETTINGS_FILE).read_text().replace("[database]", f'[database]\nurl = "{url}"')
    store = Store(address)
    store.write(SETTINGS_FILE, settings.encode())
    store.write("inbox/log.csv.gz", gzip.compress(log, 1, mtime=0))
    for file, info in source.store.list("bundles", recursive=True).items():
        if info.is_file:
            store.write(file, source.store.read(file))
    return Home.open(address)


def _timed(home: Home, step: str, day: date, store: psutil.Process) -> tuple[float, float]:
    """Seconds, and the CPU seconds of the command, of all that it starts and of the store."""
    arguments = command(home, step, *(["--day", day] if step == "sessionize" else []))
    with tempfile.TemporaryDirectory() as empty:
        variables = os.environ | {"HOME": empty, "TMPDIR": empty, "PYTHONPATH": str(Path.cwd())}
        began, used, before = time.monotonic(), {}, sum(store.cpu_times()[:2])
        with psutil.Popen(arguments, cwd=empty, env=variables) as started:
            while started.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    for process in (store, started, *started.children(recursive=True)):
                        used[process.pid] = sum(process.cpu_times()[:2])
                time.sleep(0.2)
        assert not started.returncode
        return time.monotonic() - began, sum(used.values()) - before


def _served(home: Home, path: str) -> object:
    with subprocess.Popen(command(home, "serve", "--port", 0), stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[2]
            return httpx.get(url + path, trust_env=False, timeout=60).raise_for_status().json()
        finally:
            server.terminate()


if __name__ == "__main__":
    main(Home.open(sys.argv[1]))
