import logging
import signal
from contextlib import suppress
from typing import Annotated

import typer

from nightfill.cli.common import HomeOption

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


COMMANDS = (airflow,)
