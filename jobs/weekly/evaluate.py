"""Score the home's settings on its own past. Nothing is stored, and no bundle of the home is used."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.ranking.bundles import device, recipe
from nightfill.jobs.ranking.panels import log_through
from nightfill.jobs.weekly.trainings import evaluations
from nightfill.models.data.interactions import to_date, to_day
from nightfill.models.evaluation.metrics import K, Scores, calibration_bins
from nightfill.models.evaluation.systems import enricher_alone, sasrec_alone, score_gaps
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.training.backtest import hidden_sessions, replay_period
from nightfill.models.training.challenger import train_challenger
from nightfill.models.training.gate import Comparison
from nightfill.models.training.periods import TooLittleData
from nightfill.progress import track
from nightfill.steps import locked
from nightfill.storage.registry import Evaluation

DEFAULT_DAYS = 14
HIDDEN_SHARE = 0.1


def evaluate(home: Home, first: date | None, last: date | None) -> list[Evaluation]:
    with locked(home, "evaluate"):
        log = log_through(home, home.day_to_run(last))
    # Today's catalog does not say what was on sale then.
    everything = np.ones(len(log.catalog), bool)
    log = replace(log, catalog=replace(log.catalog, available=everything, listed=~everything))
    # Few of the last days' sessions have one after them yet, so by default any session may be hidden.
    hidden_from = to_day(first) if first else int(log.day.min(initial=log.last_day))
    first = first or to_date(log.last_day) - timedelta(DEFAULT_DAYS - 1)
    period, settings = (to_day(first), log.last_day), (recipe(home), device(home))
    try:
        nights = replay_period(
            log, *period, *settings, track, lambda model: {"sasrec": sasrec_alone(model, None)}
        )
        if not nights:
            raise NightfillError(
                f"No returning shopper has a session from {first} on. Give an earlier --from."
            )
        comparisons = [Comparison("replay", *period, nights)]
        if hidden := hidden_sessions(log, hidden_from, HIDDEN_SHARE):
            model = train_challenger(hidden.data, recipe(home), None, device(home), track).bundle.served
            picks = Ranker(model, hidden.data).fill(hidden.gaps, K)
            gaps = {
                "nightfill": Scores.of(hidden, picks.items),
                "enricher": score_gaps(enricher_alone(model), hidden),
            }
            comparisons.append(Comparison("gap_recovery", hidden_from, log.last_day, gaps))
            comparisons.append(
                Comparison("calibration", hidden_from, log.last_day, calibration_bins(hidden, *picks[:2]))
            )
    except TooLittleData as error:
        raise NightfillError(f"{error} Give a later --from.") from None
    return evaluations(comparisons)
