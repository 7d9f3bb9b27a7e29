import logging
import signal
from contextlib import suppress
from datetime import datetime
from typing import Annotated

import typer

from nightfill.cli.common import DayOption, HomeOption, open_home
from nightfill.cli.pipeline import FullOption
from nightfill.errors import Refused

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

log = logging.getLogger(__name__)


def airflow(
    home: HomeOption = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port of the web UI.")] = 8080,
    host: Annotated[str, typer.Option(help="The IPv4 address to listen on.")] = "127.0.0.1",
) -> None:
    """Run a local Airflow with the nightly and weekly DAGs, until Ctrl-C."""
    from nightfill.home import Home
    from nightfill.scheduler import LocalAirflow

    local = LocalAirflow(Home.open(home), port, host)
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop_once)
    with suppress(KeyboardInterrupt), local.running():
        print(f"Airflow is at {local.url}. The login is in {local.login_file}. Ctrl-C stops it.", flush=True)
        while True:
            local.watch()


def _stop_once(*_: object) -> None:
    """Further signals are ignored, since cutting the stop short would leave services running."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    log.info("Stopping Airflow.")
    raise KeyboardInterrupt


def task(
    name: Annotated[str, typer.Argument(help="The task, such as enrich.")],
    kind: Annotated[str, typer.Option(help="The type of the DAG's run, such as scheduled.")],
    run_after: Annotated[
        datetime, typer.Option(parser=datetime.fromisoformat, help="When the run fell due.")
    ],
    logical_date: Annotated[
        datetime | None, typer.Option(parser=datetime.fromisoformat, help="The run's.")
    ] = None,
    day: DayOption = None,
    full: FullOption = False,
    home: HomeOption = None,
) -> None:
    """Do one task of a DAG's run. Airflow calls this through schedule.command."""
    from nightfill.jobs.scheduled import DONE, OUTCOME, REFUSED, TASKS, DagRun

    if name not in TASKS:
        raise typer.BadParameter(
            f"There is no task {name!r}. Is this the version of Nightfill that Airflow has?"
        )
    try:
        outcome = TASKS[name](open_home(home), DagRun(kind, run_after, logical_date, day, full))
    except Refused:
        print(OUTCOME + REFUSED, flush=True)
        raise
    print(OUTCOME + (outcome or DONE))


COMMANDS = (airflow, task)
