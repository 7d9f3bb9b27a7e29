"""Kill the pipeline at seeded random moments while a reader polls, and compare with an undisturbed home.

Two homes get the same nights of a small simulated shop. In one, a step of each night runs as the real
command and gets SIGKILL, Spark included. The night is then simply run again.

With --bucket that home is in a bucket of a MinIO on loopback, and there are two more faults. The store is
killed and comes back, before or after the step gives up. Or the step is paused, and wakes while the run that
has taken over from it is at work.

Run: python -m benchmarks.faults [--bucket] [FAULTS [STEP...]]
"""

import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.homes import ask, checksum_query, command, copy_of, scratch, trained_home
from benchmarks.s3_server import BUCKET, S3Server
from nightfill.database.cluster import Cluster
from nightfill.home import SETTINGS_FILE, Home, locate
from nightfill.jobs.nightly.enrich import enrich
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.nightly.recommend import recommend
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.jobs.steps import locked
from nightfill.jobs.upkeep.move import move
from nightfill.jobs.upkeep.repair import damage
from nightfill.simulation import Shop
from nightfill.storage.bucket.objects import PATIENCE
from nightfill.storage.runs import Runs

STEPS = ("ingest", "sessionize", "enrich", "recommend", "publish")
TARGETS = (*STEPS, "publish")  # the one that readers could notice gets two shares
SECONDS = 8  # for which a request to the bucket is retried, and a silent writer keeps its turn
START = date(2024, 6, 30)
FILES = "(SELECT path, rows_read, kept, duplicate FROM files)"
NIGHT = checksum_query("enriched_history", "recommendations", "items", "trending", "night", FILES)


@dataclass
class Tally:
    kills: Counter[str] = field(default_factory=Counter)  # by step, with the other faults
    endings: Counter[str] = field(default_factory=Counter)  # of the commands that were disturbed
    after_commit: int = 0  # kills that left the new night published
    nights: int = 0
    reads: int = 0
    torn_reads: int = 0  # neither the whole old night nor the whole new one
    wrong_nights: int = 0  # that ended unlike the undisturbed home's, or with damage


def fault_run(
    folder: Path, kills: int, targets: Sequence[str] = TARGETS, seed: int = 0, s3: S3Server | None = None
) -> Tally:
    days = [START + timedelta(days) for days in range(1, 4 * kills + 10)]  # a step may end before its kill
    events = pa.concat_tables(Shop(300, 100, 120 + len(days), days[-1]).logs())
    day_of = pc.field("timestamp").cast(pa.date32())
    calm = trained_home(folder / "calm", events.filter(day_of <= START), START)
    victim = copy_of(calm, folder / "victim")
    if s3:
        Cluster(victim.root).start()
        with (victim.root / SETTINGS_FILE).open("a") as settings:
            settings.write(f'[database]\nurl = "{Cluster(victim.root).url()}"\n')
        database, victim = victim.root, move(Home.open(victim.root), locate(f"s3://{BUCKET}/victim")).home
        Cluster(database).start()
    for home in (calm, victim):
        nightly(home, START)
    draw, tally, seconds = random.Random(seed), Tally(), {}
    while tally.kills.total() < kills:
        day, step = days[tally.nights], targets[tally.kills.total() % len(targets)]
        faults = (_kill, partial(_outage, s3), _pause) if s3 else (_kill,)
        fault = faults[tally.kills.total() // len(targets) % len(faults)]
        for home in (calm, victim):
            with home.store.writing(f"inbox/{day}.parquet") as file:
                pq.write_table(events.filter(day_of == day), file)
        old = ask(calm, NIGHT)
        if step not in seconds:
            with _step(calm, step, day) as process:
                assert not process.wait()
            run = Runs.load(calm.store).runs[-1]
            seconds[step] = (run.finished_at - run.started_at).total_seconds()
        nightly(calm, day)
        new = ask(calm, NIGHT)
        with _polling(victim) as seen:
            with _step(victim, step, day) as process:
                # The root leans toward the step's end: it spends its start loading, and writes last.
                time.sleep(seconds[step] * draw.random() ** 0.5)
                if Runs.load(victim.store).runs[-1].status == "running":
                    tally.kills[step] += 1
                    tally.endings[fault(process, victim, day, draw)] += 1
                    tally.after_commit += fault is _kill and ask(victim, NIGHT) == new
                else:
                    assert not process.wait()
                    seconds[step] *= 0.9
            if fault is not _pause or process.returncode == 0:  # what woke must have left that night whole
                nightly(victim, day)
        tally.nights += 1
        tally.reads += len(seen)
        tally.torn_reads += sum(read not in (old, new) for read in seen)
        tally.wrong_nights += ask(victim, NIGHT) != new or bool(damage(victim))
        print(f"{day}: {tally}", file=sys.stderr)
    return tally


@contextmanager
def _step(home: Home, step: str, day: date) -> Iterator[subprocess.Popen]:
    """The steps before it run here, and it runs as a command. The block starts once it has begun its work."""
    for earlier in (ingest, lambda home: sessionize(home, day), enrich, recommend)[: STEPS.index(step)]:
        earlier(home)
    previous = Runs.load(home.store).runs[-1]
    arguments = command(home, step, *(["--day", day] if step == "sessionize" else []))
    with (
        tempfile.TemporaryFile("w+") as said,
        subprocess.Popen(arguments, start_new_session=True, stdout=said, stderr=said) as process,
    ):
        process.said = said
        while Runs.load(home.store).runs[-1] == previous and process.poll() is None:
            time.sleep(0.05)
        yield process


def _kill(process: subprocess.Popen, *_: object) -> str:
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    return "killed"


def _outage(s3: S3Server, process: subprocess.Popen, _home: Home, _day: date, draw: random.Random) -> str:
    s3.stop()
    time.sleep(draw.choice([0.1, 3]) * SECONDS)
    s3.start()
    return f"outage, {_ending(process)}"


def _pause(process: subprocess.Popen, home: Home, day: date, draw: random.Random) -> str:
    wake = threading.Timer(4 * draw.random(), os.killpg, (process.pid, signal.SIGCONT))
    os.killpg(process.pid, signal.SIGSTOP)
    with locked(home, "the next run"):
        if Runs.load(home.store).runs[-1].step == "publish":  # its open transaction must not be in the way
            nightly(home, day)
            wake.start()
        else:
            wake.start()
            nightly(home, day)
    wake.join()
    return f"pause, {_ending(process)}"


def _ending(process: subprocess.Popen) -> str:
    """If it fails, it must say why in its last line."""
    if not process.wait():
        return "finished"
    process.said.seek(0)
    said = process.said.read()
    cause = re.search(
        r"^nightfill: .*(lost its turn|connection was lost|cannot be reached|could not be written)",
        said,
        re.M,
    )
    assert cause, said
    return cause[1]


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


def main(kills: int = 50, targets: Sequence[str] = TARGETS, in_bucket: bool = False) -> None:
    os.environ[PATIENCE] = str(SECONDS)
    with scratch() as folder, S3Server(folder / "s3") if in_bucket else nullcontext() as s3:
        tally = fault_run(folder, kills, targets, s3=s3)
    print(f"{tally.kills.total()} faults in {tally.nights} nights: {dict(tally.kills)}")
    print(f"How the commands ended: {dict(tally.endings)}")
    print(f"{tally.after_commit} of the kills fell after the night's commit")
    print(f"{tally.torn_reads} of {tally.reads:,} reads saw anything but a whole night")
    print(f"{tally.wrong_nights} nights ended unlike the undisturbed home's")
    sys.exit(bool(tally.torn_reads or tally.wrong_nights or not tally.reads))


if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if word != "--bucket"]
    main(*map(int, words[:1]), targets=words[1:] or TARGETS, in_bucket="--bucket" in sys.argv)
