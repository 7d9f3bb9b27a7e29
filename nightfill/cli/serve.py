"""The command that serves the HTTP API."""

from contextlib import suppress
from typing import Annotated

import typer

from nightfill.cli.common import HomeOption, open_home, show_log


def serve(
    home: HomeOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port. 0 takes a free one.")] = 8000,
    host: Annotated[
        str, typer.Option(help="The address. Beyond loopback it needs serve.token.")
    ] = "127.0.0.1",
    workers: Annotated[
        int, typer.Option(min=1, max=64, help="Processes, to use several cores. Each loads its own models.")
    ] = 1,
) -> None:
    """Serve the HTTP API, and a page to look at it all, until Ctrl-C."""
    from nightfill.web.server import listen, prepare, serve_on

    opened = open_home(home)
    with suppress(KeyboardInterrupt), listen(opened, host, port) as listener:
        config = prepare(opened, workers, show_log)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"Serving at {url} (the API is described at {url}/docs). Ctrl-C stops it.", flush=True)
        serve_on(listener, config)


COMMANDS = (serve,)
