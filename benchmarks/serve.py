"""The HTTP API's latency on loopback, at rest and while a whole night runs and publishes.

    python -m benchmarks.serve HOME

It works on a copy of HOME, which must have run a night on an old log, and leaves its database alone.
Requests leave at a fixed rate and are timed from when they were due, so a stall counts for all it delays.
"""

import argparse
import asyncio
import gc
import itertools
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote, urlsplit

import httpx
import numpy as np
import uvloop

from nightfill.database.cluster import Cluster
from nightfill.database.reader import reading
from nightfill.home import Home

CONNECTIONS = 64
RATES = {"lists": 1000, "named": 1000, "ranks": 20, "carts": 50}
SESSIONS = """
SELECT (array_agg(item_id ORDER BY position))[:1000] FROM observed_history
GROUP BY user_id, day ORDER BY md5(user_id || day) LIMIT 2000
"""


def requests(home: Home) -> dict[str, list[bytes]]:
    """Every shopper's list, and the beginnings of real sessions."""
    draw = random.Random(0)
    with reading(home) as connection:
        users = connection.exec_driver_sql("SELECT DISTINCT user_id FROM recommendations").scalars().all()
        sessions = connection.exec_driver_sql(SESSIONS).scalars().all()
        items = connection.exec_driver_sql("SELECT item_id FROM trending").scalars().all()
    get = "GET /users/{}/recommendations{} HTTP/1.1\r\nHost: localhost\r\n\r\n"
    users = [quote(user, safe="") for user in draw.sample(users, len(users))]

    def post(path: str, items: list[str]) -> bytes:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        body = json.dumps({"items": items})
        return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()

    return {
        "lists": [get.format(user, "").encode() for user in users],
        "named": [get.format(user, "?list=new_for_you").encode() for user in users],
        "ranks": [post(f"/users/{user}/rank", draw.sample(items, min(100, len(items)))) for user in users],
        "carts": [post("/sessions/cart", seen[: draw.randint(1, len(seen))]) for seen in sessions],
    }


async def load(port: int, sent: Iterator[bytes], rate: int, goes_on: Callable[[], bool]) -> list[object]:
    idle: asyncio.Queue[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = asyncio.Queue()
    for _ in range(min(CONNECTIONS, rate)):  # the server closes one that lies idle
        idle.put_nowait(await asyncio.open_connection("127.0.0.1", port))
    times, errors = [], []

    async def ask(request: bytes, due: float) -> None:
        reader, writer = await idle.get()
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        times.append(time.perf_counter() - due)
        if not head.startswith(b"HTTP/1.1 200") or b'"item_id"' not in body:
            errors.append(body)
        idle.put_nowait((reader, writer))

    started, count = time.perf_counter(), 0
    async with asyncio.TaskGroup() as asking:
        while goes_on():
            while (due := started + count / rate) <= time.perf_counter():
                asking.create_task(ask(next(sent), due))
                count += 1
            await asyncio.sleep(0.001)
    while not idle.empty():
        idle.get_nowait()[1].close()
    milliseconds = (f"{1000 * value:.1f}" for value in np.percentile(times, [50, 99, 100]))
    return [f"{count:,}", f"{count / (time.perf_counter() - started):,.0f}", *milliseconds, len(errors)]


def start(home: Home, *arguments: str) -> subprocess.Popen[str]:
    """In a session of its own, as a service would be."""
    command = [sys.executable, "-m", "nightfill", "--home", str(home.root), *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)


def measure(home: Home, port: int, rates: dict[str, int], seconds: int, at_rest: bool) -> None:
    # It is answered once the ranker has loaded.
    httpx.post(f"http://127.0.0.1:{port}/users/-/rank", json={"items": []}, timeout=300, trust_env=False)
    print(
        "| Requests | While | Sent | A second | p50 ms | p99 ms | Slowest ms | Errors |\n" + "|---" * 8 + "|"
    )
    for kind, prepared in requests(home).items():
        if not rates[kind]:
            continue
        gc.freeze()  # or this process's own pauses would count against the server
        sent, end = itertools.cycle(prepared), time.monotonic() + seconds
        row = uvloop.run(load(port, sent, rates[kind], lambda end=end: time.monotonic() < end))
        print("|", " | ".join(map(str, [kind, "at rest", *row])), "|", flush=True)
        if at_rest:
            continue
        day = home.lake.snapshot().night.day + timedelta(days=1)
        with start(home, "nightly", "--full", "--day", str(day)) as night:
            row = uvloop.run(load(port, sent, rates[kind], lambda: night.poll() is None))
        if night.returncode:
            sys.exit("The night failed.")
        print("|", " | ".join(map(str, [kind, "a night runs", *row])), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    for kind, rate in RATES.items():
        parser.add_argument(f"--{kind}", type=int, default=rate, help="requests a second; 0 skips them")
    parser.add_argument("--at-rest", action="store_true", help="run no night")
    parser.add_argument("--seconds", type=int, default=15, help="at rest")
    parser.add_argument("--workers", default="1")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        left_out = shutil.ignore_patterns("postgres", "airflow")
        home = Home.open(shutil.copytree(given.home, Path(scratch, "home"), ignore=left_out))
        if home.settings.database.url or home.settings.serve.token:
            sys.exit("Give a home that sets neither database.url nor serve.token.")
        try:
            start(home, "publish").communicate()
            with start(home, "serve", "--port", "0", "--workers", given.workers) as server:
                try:
                    port = urlsplit(server.stdout.readline().split()[2]).port
                    measure(home, port, vars(given), given.seconds, given.at_rest)
                finally:
                    server.terminate()
        finally:
            Cluster(home.root).stop()
    print(f"{os.cpu_count()} cores, shared by the server, Postgres, the night and this load generator")


if __name__ == "__main__":
    main()
