"""Listening."""

import gc
import logging
import socket
import sys
from collections.abc import Callable
from functools import partial

import uvicorn
from fastapi import FastAPI
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from nightfill.database.cluster import Cluster
from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.web.app import create_app
from nightfill.web.guard import is_loopback
from nightfill.web.metrics import shared_metrics
from nightfill.web.processes import end_with_parent
from nightfill.web.protocol import BoundedHttp


def check_host(home: Home, host: str) -> None:
    if not (is_loopback(host) or _token(home)):
        raise NightfillError(
            f"Listening on {host!r} would show shoppers' histories to the network. "
            "Set serve.token (or NIGHTFILL_SERVE__TOKEN) first, or leave --host out."
        )


def listen(home: Home, host: str, port: int) -> socket.socket:
    check_host(home, host)
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise NightfillError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port or --host."
        ) from None


def prepare(home: Home, workers: int, show_log: Callable[[], None]) -> uvicorn.Config:
    """One worker is made here and now. Several are made as they start, and each calls `show_log`."""
    if home.settings.database.url is None:
        Cluster(home.root).start()
    config = uvicorn.Config(
        partial(_worker_app, home, show_log),
        factory=True,
        workers=workers,
        http=BoundedHttp,
        ws="none",
        headers=[("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")],
        server_header=False,
        proxy_headers=False,
        access_log=False,  # paths hold shoppers' ids and emails
        log_level=logging.WARNING,
        timeout_graceful_shutdown=5,
        timeout_worker_healthcheck=60,  # a busy machine starts one slowly
    )
    if workers == 1:
        config.load()
    return config


def serve_on(listener: socket.socket, config: uvicorn.Config) -> None:
    """Until a signal ends it."""
    if config.workers == 1:
        uvicorn.Server(config).run([listener])
    else:
        with shared_metrics():
            (supervisor := Multiprocess(config, [listener])).run()
        if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
            raise NightfillError("A worker could not start.")


def _worker_app(home: Home, show_log: Callable[[], None]) -> FastAPI:
    show_log()
    end_with_parent()
    try:
        app = create_app(home, _token(home))
    except NightfillError as error:
        logging.getLogger(__name__).error("%s", error)
        sys.exit(STARTUP_FAILURE)  # with any other code it would be started again for ever
    gc.freeze()  # or each full collection would stop all requests to walk through every imported module
    sys.setswitchinterval(0.0005)  # a prediction's thread would hold up each step of a request for 5 ms
    return app


def _token(home: Home) -> str | None:
    token = home.settings.serve.token
    return token.get_secret_value().strip() if token else None
