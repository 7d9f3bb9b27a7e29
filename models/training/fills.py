"""What the fills can do for SASRec, as its targets and as its inputs. It keeps only what validates."""

from functools import partial

import numpy as np

from nightfill.models.data.gaps import Gaps
from nightfill.models.data.splits import Cases
from nightfill.models.networks.progress import Progress
from nightfill.models.networks.sasrec import FillTargets
from nightfill.models.networks.trainer import rank_quality, train
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker, confident
from nightfill.models.training.examples import fresh

FILL_THRESHOLDS = (0.0, 0.1, 0.3, 0.5)
TARGETS_A_GAP = 5


def try_fills_as_targets(model: Model, validation: Cases, gaps: int, epochs: int, progress: Progress) -> None:
    """Top SASRec up with the fills of that many of the latest gaps, and without. The better one stays."""
    data, start = validation.data, model.sasrec
    latest = Gaps.between_sessions(data, np.arange(len(data.user_ids)))
    latest = latest[latest.last - latest.first > 1]  # the others have no room for a trip
    latest = latest[np.sort(np.argsort(-latest.last, kind="stable")[:gaps])]
    if not len(latest):
        return
    fills = Ranker(model, data).fill(latest, TARGETS_A_GAP)
    recent, trained = fresh(data, start.recipe), []
    for targets in (None, FillTargets.of(latest, fills.items, fills.scores)):
        start.fill_targets = targets
        trained.append(train(start, recent, epochs, model.recipe.seed, Progress(progress.track)))
    model.sasrec = max(trained, key=partial(rank_quality, cases=validation))


def try_fills_as_inputs(model: Model, validation: Cases) -> None:
    """SASRec reads the fills above whichever confidence serves it best, if any does."""
    recent = Ranker(model, validation.data).recent_fills(validation.gaps.user)
    fills = {threshold: confident(*recent, threshold) for threshold in (None, *FILL_THRESHOLDS)}
    quality = partial(rank_quality, model.sasrec, validation)
    model.reads_fills_from = max(fills, key=lambda threshold: quality(fills[threshold]))
