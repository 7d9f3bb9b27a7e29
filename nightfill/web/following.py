"""Something that the API holds in memory, swapped for a newer one between requests."""

import asyncio
import logging
from collections.abc import Callable

from nightfill.errors import first_line

LOOK_EVERY_SECONDS, RETRY_SECONDS = 1, 15

log = logging.getLogger(__name__)


class Following[T]:
    def __init__(self, name: str, version: Callable[[], object], load: Callable[[], T | None]) -> None:
        """It is loaded anew whenever `version` changes. There is nothing to load while that is None."""
        self.current: T | None = None
        self._name, self._version, self._load = name, version, load
        self._loaded: object = None
        self._trouble: str | None = None
        self._refreshed = asyncio.Event()

    async def latest(self) -> T | None:
        """It waits only for the first load."""
        await self._refreshed.wait()
        return self.current

    async def follow(self) -> None:
        while True:
            await asyncio.to_thread(self.refresh)
            self._refreshed.set()
            await asyncio.sleep(RETRY_SECONDS if self._trouble else LOOK_EVERY_SECONDS)

    def refresh(self) -> None:
        """One that cannot be loaded leaves the one before it serving."""
        try:
            if (version := self._version()) != self._loaded:
                self.current, self._loaded = self._load() if version else None, version
                log.info("Loaded the %s.", self._name)
            self._trouble = None
        except Exception as error:  # or no later one would be picked up
            if first_line(error) != self._trouble:
                self._trouble = first_line(error)
                log.error("The %s was not loaded. %s", self._name, self._trouble)

    def forget(self) -> None:
        self.current = self._loaded = None
