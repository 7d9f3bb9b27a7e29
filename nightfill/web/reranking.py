"""Ranking a page's items with the night's bundle.

The ranker has a process of its own, so that loading a night's panel never holds up the stored lists.
"""

import asyncio
import gc
import multiprocessing
import signal
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from nightfill.home import Home
from nightfill.web.following import Following
from nightfill.web.pool import Pool
from nightfill.web.processes import end_with_parent

if TYPE_CHECKING:
    from nightfill.jobs.lists.reranker import Reranker

READ_EVENTS, PATIENCE_SECONDS = 1000, 1.5

_reranker: Reranker  # in that process


class Reranking:
    def __init__(self, home: Home, pool: Pool) -> None:
        self._home, self._pool = home, pool
        self.process = Following("night's ranker", self._night, self._start)

    async def rank(self, user: str | None, items: list[str]) -> str:
        """With no bundle, no history or no answer from the ranker, the stored lists decide."""
        items, scores = list(dict.fromkeys(items)), []
        if process := await self.process.latest():
            shopper = await self._pool.row("recent", user, READ_EVENTS)
            try:
                if shopper["history"]["item_id"]:
                    with suppress(TimeoutError):
                        work = process.submit(_scores, shopper["user_id"], shopper["history"], items)
                        scores = await asyncio.wait_for(asyncio.wrap_future(work), PATIENCE_SECONDS)
            except BrokenProcessPool:  # as when the system ran out of memory
                self.process.forget()
        return await self._pool.text("ranked", user, items, scores)

    def close(self) -> None:
        if self.process.current:
            self.process.current.shutdown(cancel_futures=True)

    def _night(self) -> object:
        commit = self._home.lake.snapshot().commit
        return (commit.listed, commit.purged) if commit.listed and commit.listed.bundle else None

    def _start(self) -> ProcessPoolExecutor:
        """The process ends when nothing refers to its executor any more."""
        listed = self._home.lake.snapshot().commit.listed
        assert listed and listed.bundle
        process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _stay_with_server)
        process.submit(_load, self._home, listed.bundle).result()
        return process


def _stay_with_server() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the server too, which then ends this
    end_with_parent()


def _load(home: Home, version: str) -> None:
    import torch

    from nightfill.jobs.lists.reranker import Reranker

    global _reranker
    torch.set_num_threads(1)
    _reranker = Reranker(home, version)
    gc.freeze()


def _scores(user_id: str, history: dict[str, Any], items: list[str]) -> list[float]:
    return _reranker.scores(user_id, history, items)
