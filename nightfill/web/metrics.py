"""Counting and timing requests, by route and never by path, which holds a shopper's id."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5)
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"


@contextmanager
def shared_metrics() -> Iterator[None]:
    """The workers that start within it count together."""
    with TemporaryDirectory(prefix="nightfill-metrics-") as os.environ[SHARED_FOLDER]:
        yield


def request_metrics(own: CollectorRegistry) -> bytes:
    """Of all the workers."""
    if SHARED_FOLDER in os.environ:
        return generate_latest(MultiProcessCollector(None))  # type: ignore[no-untyped-call]
    return generate_latest(own)


class Timed:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self.app = app
        self.seconds = Histogram(
            "nightfill_request_seconds",
            "Time until the answer began.",
            ["route", "status"],
            registry=registry,
            buckets=BUCKETS,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def timed_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = scope["route"].name if "route" in scope else "other"
                self.seconds.labels(route, message["status"]).observe(time.perf_counter() - started)
            await send(message)

        await self.app(scope, receive, timed_send)
