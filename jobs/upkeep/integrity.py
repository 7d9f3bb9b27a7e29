"""Is each stored file what it should be?"""

from collections.abc import Callable
from functools import partial

from nightfill.home import Home
from nightfill.jobs.monitoring.hits import Hits
from nightfill.jobs.monitoring.vitals import Vitals
from nightfill.storage.commit import Commit
from nightfill.storage.erasures import Erasures
from nightfill.storage.identity import Identity
from nightfill.storage.record import Record
from nightfill.storage.runs import Runs


def records(home: Home) -> dict[str, Callable[[], Record]]:
    """How to load each of the home's records, by name."""
    return {
        Commit.NAME: lambda: home.lake.snapshot().commit,
        **{registry.name: registry.load for registry in home.registries.values()},
        **{kind.NAME: partial(kind.load, home.store) for kind in (Erasures, Identity, Runs, Vitals, Hits)},
    }


def verify(home: Home, thorough: bool = False) -> None:
    """The records and the lake. A bundle is verified whenever it is loaded."""
    for load in records(home).values():
        load()
    home.lake.snapshot().verify(thorough=thorough)
