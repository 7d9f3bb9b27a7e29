"""Score the home's settings on its own past. Nothing is stored, and no bundle of the home is used."""

from datetime import date, timedelta

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.bundles import device, recipe
from nightfill.jobs.panel import training_panel
from nightfill.jobs.steps import prepare
from nightfill.jobs.training.promotion import evaluations
from nightfill.models.data.interactions import to_date, to_day
from nightfill.models.evaluation.metrics import K, Scores, calibration_bins
from nightfill.models.evaluation.systems import enricher_alone, sasrec_alone, score_gaps
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.training.backtest import hidden_sessions, replay_period
from nightfill.models.training.challenger import train_challenger
from nightfill.models.training.gate import Comparison
from nightfill.models.training.periods import TooLittleData
from nightfill.progress import track
from nightfill.storage.registry import Evaluation

DEFAULT_DAYS = 14
HIDDEN_SHARE = 0.1


def evaluate(home: Home, first: date | None, last: date | None) -> list[Evaluation]:
    prepare(home)
    panel = training_panel(home, home.day_to_run(last))
    # Few of the last days' sessions have one after them yet, so by default any session may be hidden.
    hidden_from = to_day(first) if first else int(panel.day.min(initial=panel.last_day))
    first = first or to_date(panel.last_day) - timedelta(DEFAULT_DAYS - 1)
    period, settings = (to_day(first), panel.last_day), (recipe(home), device(home))
    try:
        nights = replay_period(
            panel,
            *period,
            *settings,
            track,
            lambda model: {"sasrec": sasrec_alone(model, None)},
            home.settings.recommend.repeats == "auto",
        )
        if not nights:
            raise NightfillError(
                f"No returning shopper has a session from {first} on. Give an earlier --from."
            )
        comparisons = [Comparison("replay", *period, nights)]
        if hidden := hidden_sessions(panel, hidden_from, HIDDEN_SHARE):
            model = train_challenger(hidden.data, recipe(home), None, device(home), track).bundle.served
            ranking = Ranker(model, hidden.data).fill(hidden.gaps, K)
            gaps = {
                "nightfill": Scores.of(hidden, ranking.items),
                "enricher": score_gaps(enricher_alone(model), hidden),
            }
            comparisons.append(Comparison("gap_recovery", hidden_from, panel.last_day, gaps))
            comparisons.append(
                Comparison("calibration", hidden_from, panel.last_day, calibration_bins(hidden, *ranking[:2]))
            )
    except TooLittleData as error:
        raise NightfillError(f"{error} Give a later --from.") from None
    return evaluations(comparisons)
