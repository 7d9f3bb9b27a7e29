import subprocess
import sys
import threading
import time

import pytest

from nightfill.errors import NightfillError
from nightfill.jobs.steps import locked, step
from nightfill.storage.runs import Runs

SLEEPER = """
import pathlib, sys, time
from nightfill.home import Home
from nightfill.jobs.steps import step

@step
def sleeper(home):
    print("started", flush=True)
    time.sleep(60)

sleeper(Home.open(pathlib.Path(sys.argv[1])))
"""


@step
def double(home, number):
    return 2 * number


@step
def refuse(home):
    raise NightfillError("No.")


def outcomes(home):
    return [(run.step, run.status, run.error) for run in Runs.load(home.store).runs]


def test_steps_run_inside_a_held_lock_and_are_recorded(home):
    with locked(home, "both"):
        assert double(home, 2) == 4
        with pytest.raises(NightfillError):
            refuse(home)
    assert outcomes(home) == [("double", "succeeded", None), ("refuse", "failed", "No.")]


def test_a_step_says_whom_it_waits_for_and_does_not_wait_for_the_dead(home, caplog):
    waiter = threading.Thread(target=double, args=(home, 1))
    with subprocess.Popen([sys.executable, "-c", SLEEPER, home.root], stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        waiter.start()
        while waiter.is_alive() and not caplog.text:
            time.sleep(0.01)
        while_waiting = outcomes(home)
        other.kill()
    waiter.join()
    assert f"Waiting for sleeper (process {other.pid}" in caplog.text
    assert while_waiting == [("sleeper", "running", None)]
    assert outcomes(home) == [("sleeper", "interrupted", None), ("double", "succeeded", None)]
