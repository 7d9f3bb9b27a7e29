"""Weights remember the shoppers that they were trained on. These rules get an erased one out in four weeks.

With a training every week, one starts afresh and meets the usual gate. If it is refused, the next is
promoted whatever it scores. If neither happens, or someone rolls back, the bundle is deleted.
"""

import logging
from datetime import UTC, datetime, timedelta

from nightfill.home import Home
from nightfill.storage.erasures import Erasures
from nightfill.storage.registry import Registry, Training

DEADLINE, WEEK = timedelta(weeks=4), timedelta(weeks=1)
DELETE = DEADLINE - timedelta(days=1)  # so that a night falls before the deadline
START_AFRESH, WAIVE_GATE = DELETE - 2 * WEEK, DELETE - WEEK

log = logging.getLogger(__name__)


def remembers_since(registry: Registry, training: Training) -> datetime | None:
    """When the first shopper was erased whom the bundle, or one that it started from, may have seen."""
    return Erasures.load(registry.store).first_after(training.line_began_at)


def is_due(registry: Registry, training: Training | None, stage: timedelta) -> bool:
    """Whether the bundle has remembered an erased shopper for that long."""
    erased = remembers_since(registry, training) if training else None
    return erased is not None and datetime.now(UTC) >= erased + stage


def delete_overdue_bundles(home: Home) -> None:
    """Hold the home's lock. The newest promoted bundle that is left takes over from a deleted current one."""
    for registry in home.registries.values():
        bundles = registry.load().bundles
        overdue = [version for version, training in bundles.items() if is_due(registry, training, DELETE)]
        registry.remove(overdue)
        for version in overdue:
            log.warning("Deleted bundle %s: it was trained before a shopper was erased.", version)
