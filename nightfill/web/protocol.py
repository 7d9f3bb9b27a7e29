"""What one client may take of the server: Uvicorn alone would wait on it for ever, and store all it sends."""

import asyncio
import resource
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

MAX_HEAD_BYTES = 64_000
MAX_PIPELINED = 100
TIMEOUT_SECONDS = 5  # to begin a request, to send all of it, and to take the answer
SHARE_OF_FILES = 0.75  # the rest of the file limit is for the database, the home and the bundles


class BoundedHttp(HttpToolsProtocol):
    timers: ClassVar[dict[BoundedHttp, asyncio.TimerHandle]] = {}  # of every connection, the oldest first
    head_bytes: int | None = 0  # None: within a body
    current: RequestResponseCycle | None = None  # the request whose turn it is; later ones queue behind it

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._restart_timer()
        if len(self.timers) > SHARE_OF_FILES * resource.getrlimit(resource.RLIMIT_NOFILE)[0]:
            next(each for each in self.timers if each._waits_on_client())._drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        if self.current:  # Uvicorn tells only the last in the queue
            self.current.disconnected = True
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        if self.head_bytes is not None:
            self.head_bytes += len(data)
        super().data_received(data)
        if len(self.pipeline) > MAX_PIPELINED:
            self._drop()
        elif (self.head_bytes or 0) > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The path and headers are longer than {MAX_HEAD_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        self._restart_timer()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self.head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self.head_bytes = 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if self in self.timers:
            self._restart_timer()
        super().on_response_complete()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self.current = cycle
        super()._start_asgi_task(cycle, app)

    def _waits_on_client(self) -> bool:
        answering = self.current and not (self.current.more_body or self.current.response_complete)
        return not answering or self.transport.get_write_buffer_size() > 0

    def _restart_timer(self) -> None:
        self._stop_timer()
        self.timers[self] = self.loop.call_later(TIMEOUT_SECONDS, self._time_out)

    def _stop_timer(self) -> None:
        if timer := self.timers.pop(self, None):
            timer.cancel()

    def _time_out(self) -> None:
        if self._waits_on_client():
            self._drop()
        else:
            self._restart_timer()

    def _drop(self) -> None:
        self._stop_timer()
        self.transport.abort()  # closing would wait until the client has read everything
