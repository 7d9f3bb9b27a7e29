"""From what a caller gives to the id in the tables."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from nightfill.errors import BucketError, NightfillError
from nightfill.home import Home
from nightfill.storage.address import BucketPath
from nightfill.storage.emails import is_email, stored_id
from nightfill.storage.erasures import Erasures
from nightfill.storage.moved import refuse_if_moved
from nightfill.storage.pseudonyms import KEY_FILE, pseudonym_key
from nightfill.storage.store import Store
from nightfill.web.pool import Pool

POLL_SECONDS = 5


class Watched[T]:
    """A value that is read again whenever its file has changed."""

    def __init__(self, store: Store, name: str, read: Callable[[], T]) -> None:
        self._store, self._name, self._read = store, name, read
        self._latest: tuple[object, T] | None = None

    def get(self) -> T:
        found = self._store.info(self._name)
        stamp = (found.mtime_ns, found.size)
        if self._latest is None or self._latest[0] != stamp:
            refuse_if_moved(self._store)  # or the files that have gone would read as empty
            self._latest = (stamp, self._read())
        return self._latest[1]


class Polled[T](Watched[T]):
    """In a bucket a thread watches the file, so that no request waits for the store or fails with it."""

    def __init__(self, store: Store, name: str, read: Callable[[], T]) -> None:
        super().__init__(store, name, read)
        self._outcome: Future[T] = Future()
        self._look()
        threading.Thread(target=self._keep_looking, daemon=True).start()

    def get(self) -> T:
        return self._outcome.result()

    def _look(self) -> None:
        outcome: Future[T] = Future()
        try:
            outcome.set_result(super().get())
        except BucketError:
            raise
        except NightfillError as error:
            outcome.set_exception(error)
        self._outcome = outcome

    def _keep_looking(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            with suppress(BucketError):
                self._look()


class Shoppers:
    def __init__(self, home: Home, pool: Pool) -> None:
        store, self._input, self._pool = home.store, home.settings.input, pool
        watched = Polled if isinstance(home.root, BucketPath) else Watched
        self._key = watched(store, KEY_FILE, lambda: pseudonym_key(home))
        self._erased = watched(store, Erasures.NAME, lambda: Erasures.load(store).shoppers(store))
        self._their_devices = watched(store, Erasures.NAME, lambda: Erasures.load(store).devices(store))

    async def find(self, given: str) -> str | None:
        """None if they were erased: the tables may not have caught up, as when the database was down."""
        user = self._input.id_as_read(given.strip())
        try:
            user = stored_id(user, self._key.get()) if is_email(user) else user
            if user in self._their_devices.get():
                user = (await self._pool.row("shopper", user))["user_id"]
            return None if user in self._erased.get() else user
        except OSError as error:
            raise NightfillError(
                f"The pseudonym key cannot be read ({error.strerror}). Serve as the user who owns the home."
            ) from None
