"""Running a task through `schedule.command`: in another environment, or in a container."""

import logging
from collections.abc import Sequence
from subprocess import DEVNULL, PIPE, STDOUT, Popen, TimeoutExpired

from nightfill.errors import NightfillError, Refused
from nightfill.jobs.scheduled import DONE, OUTCOME, REFUSED, DagRun

STOP_SECONDS = 30

log = logging.getLogger(__name__)


def run_task(command: Sequence[str], name: str, run: DagRun) -> str | None:
    """Its output becomes the task's log, and its last words the cause of a failure."""
    arguments = [*command, "task", name, "--kind", run.kind, "--run-after", run.run_after.isoformat()]
    arguments += ["--logical-date", run.logical_date.isoformat()] if run.logical_date else []
    arguments += ["--day", str(run.day)] if run.day else []
    arguments += ["--full"] if run.full else []
    outcome, cause, last = None, None, "It said nothing."
    # One stream for both, since a container's terminal does not keep them apart either.
    with Popen(arguments, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, errors="replace", text=True) as process:
        try:
            for line in map(str.rstrip, process.stdout or ()):
                log.info("%s", line)
                last = line
                outcome = line.removeprefix(OUTCOME) if line.startswith(OUTCOME) else outcome
                cause = line.removeprefix("nightfill: ") if line.startswith("nightfill: ") else cause
            process.wait()
        finally:
            _stop(process)
    if process.returncode or outcome is None:
        error = Refused if outcome == REFUSED else NightfillError
        raise error(cause or f"schedule.command ended with status {process.returncode}. {last}")
    return None if outcome == DONE else outcome


def _stop(process: Popen[str]) -> None:
    """After a timeout. It is asked first, since a killed `docker run` would leave its container running."""
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except TimeoutExpired:
        process.kill()
