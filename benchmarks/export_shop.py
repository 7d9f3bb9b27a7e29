"""A data set cut in time for the export's benchmark: days on which to choose, and later days to score."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.data import DATA_SETS, load
from benchmarks.export_fills import Guesses, fitted_model, guess
from benchmarks.tuning import Cache
from nightfill.models.data.arrays import scatter
from nightfill.models.data.interactions import to_day
from nightfill.models.data.splits import Cases, held_out

DEFAULT_SHARE, MOST_QUERIES = 0.2, 5000


@dataclass
class Shop:
    folder: Path
    name: str
    hidden: float  # the share of the training sessions that is hidden
    cache: Cache

    @cached_property
    def periods(self) -> dict[str, Cases]:
        """Each shopper's first session of the scored period, and of as many days before it."""
        data, opening = load(self.folder, self.name), to_day(DATA_SETS[self.name].scored_from)
        kept = scatter(data.user_hash[data.user], data.day + 2**22) >= self.hidden
        cuts = {
            "choosing": (data.before(opening), 2 * opening - data.last_day - 1),
            "scored": (data, opening),
        }
        return {
            period: held_out(log.where(kept[data.day <= log.last_day] | (log.day >= day)), day).at_most(
                MOST_QUERIES
            )
            for period, (log, day) in cuts.items()
        }

    def guesses(self, period: str, past_only: bool = False) -> Guesses:
        """For the log before that period. One model, which has seen neither period, fills both."""
        name = (self.name, self.hidden, past_only)

        def work() -> Guesses:
            earliest = self.periods["choosing"].data
            model = self.cache.get(("model", *name), lambda: fitted_model(earliest, past_only))
            return guess(model, self.periods[period].data, self.hidden or DEFAULT_SHARE, past_only)

        return self.cache.get(("fills", period, *name), work)
