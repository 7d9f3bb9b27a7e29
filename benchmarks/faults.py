"""Kill the pipeline at seeded random moments while a reader polls, and compare with an undisturbed home.

Two homes get the same nights of a small simulated shop. In one, a step of each night runs as the real
command and gets SIGKILL, Spark included. The night is then simply run again.

Run: python -m benchmarks.faults [KILLS [STEP...]]
"""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.homes import ask, checksum_query, command, copy_of, scratch, trained_home
from nightfill.home import Home
from nightfill.jobs.nightly.enrich import enrich
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.nightly.recommend import recommend
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.simulation import Shop
from nightfill.storage.runs import Run, Runs

STEPS = ("ingest", "sessionize", "enrich", "recommend", "publish")
TARGETS = (*STEPS, "publish")  # the one that readers could notice gets two shares
START = date(2024, 6, 30)
FILES = "(SELECT path, rows_read, kept, duplicate FROM files)"
NIGHT = checksum_query("enriched_history", "recommendations", "items", "trending", "night", FILES)


@dataclass
class Tally:
    kills: Counter[str] = field(default_factory=Counter)
    after_commit: int = 0  # kills that left the new night published
    nights: int = 0
    reads: int = 0
    torn_reads: int = 0  # neither the whole old night nor the whole new one
    wrong_nights: int = 0  # that ended unlike the undisturbed home's


def fault_run(folder: Path, kills: int, targets: Sequence[str] = TARGETS, seed: int = 0) -> Tally:
    days = [START + timedelta(days) for days in range(1, 4 * kills + 10)]  # a step may end before its kill
    events = pa.concat_tables(Shop(300, 100, 120 + len(days), days[-1]).logs())
    day_of = pc.field("timestamp").cast(pa.date32())
    calm = trained_home(folder / "calm", events.filter(day_of <= START), START)
    victim = copy_of(calm, folder / "victim")
    for home in (calm, victim):
        nightly(home, START)
    draw, tally, seconds = random.Random(seed), Tally(), {}
    while tally.kills.total() < kills:
        day, step = days[tally.nights], targets[tally.kills.total() % len(targets)]
        for home in (calm, victim):
            pq.write_table(events.filter(day_of == day), home.inbox / f"{day}.parquet")
        old = ask(calm, NIGHT)
        if step not in seconds:
            run = _run_step(calm, step, day)
            seconds[step] = (run.finished_at - run.started_at).total_seconds()
        nightly(calm, day)
        new = ask(calm, NIGHT)
        with _polling(victim) as seen:
            # The root leans toward the step's end: it spends its start loading, and writes last.
            if _run_step(victim, step, day, seconds[step] * draw.random() ** 0.5).status == "running":
                tally.kills[step] += 1
                tally.after_commit += ask(victim, NIGHT) == new
            else:
                seconds[step] *= 0.9
            nightly(victim, day)
        tally.nights += 1
        tally.reads += len(seen)
        tally.torn_reads += sum(read not in (old, new) for read in seen)
        tally.wrong_nights += ask(victim, NIGHT) != new
        print(f"{day}: {tally}", file=sys.stderr)
    return tally


def _run_step(home: Home, step: str, day: date, kill_after: float | None = None) -> Run:
    """The steps before it run here, and it runs as a command. Returns the record that it left."""
    for earlier in (ingest, lambda home: sessionize(home, day), enrich, recommend)[: STEPS.index(step)]:
        earlier(home)
    previous = Runs.load(home.store).runs[-1]
    arguments = command(home, step, *(["--day", day] if step == "sessionize" else []))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(arguments, start_new_session=True, **quiet) as process:
        if kill_after is not None:
            while Runs.load(home.store).runs[-1] == previous and process.poll() is None:
                time.sleep(0.01)
            try:
                process.wait(kill_after)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode not in (0, -signal.SIGKILL):
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return Runs.load(home.store).runs[-1]


@contextmanager
def _polling(home: Home) -> Iterator[list[object]]:
    """What a reader sees meanwhile. An error counts as a read too."""
    seen: list[object] = []
    done = threading.Event()

    def poll() -> None:
        while not done.wait(0.05):
            try:
                seen.append(ask(home, NIGHT))
            except Exception as error:
                seen.append(error)

    reader = threading.Thread(target=poll)
    reader.start()
    try:
        yield seen
    finally:
        done.set()
        reader.join()


def main(kills: int = 50, targets: Sequence[str] = TARGETS) -> None:
    with scratch() as folder:
        tally = fault_run(folder, kills, targets)
    print(f"{tally.kills.total()} kills in {tally.nights} nights: {dict(tally.kills)}")
    print(f"{tally.after_commit} of them fell after the night's commit")
    print(f"{tally.torn_reads} of {tally.reads:,} reads saw anything but a whole night")
    print(f"{tally.wrong_nights} nights ended unlike the undisturbed home's")
    sys.exit(bool(tally.torn_reads or tally.wrong_nights or not tally.reads))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), targets=sys.argv[2:] or TARGETS)
