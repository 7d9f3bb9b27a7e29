"""Hide whole sessions from training and from all counts, and fill the gaps that they leave."""

from dataclasses import replace

import numpy as np

from benchmarks.common import parser, print_rows, print_scores, quietly
from benchmarks.data import DATA_SETS, load
from nightfill.models.data.thinning import thin
from nightfill.models.evaluation.metrics import K, Scores, calibration_bins
from nightfill.models.evaluation.systems import enricher_alone, score_gaps
from nightfill.models.networks.progress import Progress
from nightfill.models.networks.trainer import train
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.recipe import RECIPES
from nightfill.models.training.backtest import hidden_sessions
from nightfill.models.training.challenger import train_challenger

PAPER_MASKING = {"mask_rate": 0.15, "knows_sessions": False, "session_items": None, "reads_text": False}
# Enrichers that are trained and scored alone: how each differs from the default, and its epochs.
VARIANTS = {
    "paper-masking": (PAPER_MASKING, 64),
    "shared-pass": ({}, 8),
    "separate-passes": ({"masks_share_a_pass": False}, 8),
}

options = parser(__doc__)
options.add_argument("--enrichers", choices=VARIANTS, nargs="+", help="score those instead")
options.add_argument("--separate-passes", action="store_true", help="give each mask a pass of its own")
options.add_argument("--thin", type=float, default=0, help="the share of all trips to take out first")
options.add_argument("--seed", type=int, default=0)
options.add_argument("--max-epochs", type=int, help="of the networks")
arguments = options.parse_args()
data = load(arguments.folder, arguments.name)
data = thin(data, np.full(len(data.user_ids), arguments.thin), np.random.default_rng(0)).data
hidden = hidden_sessions(data, 0, DATA_SETS[arguments.name].hidden_share)
recipe = replace(RECIPES["default"], seed=arguments.seed).with_networks(
    masks_share_a_pass=not arguments.separate_passes
)
recipe = recipe.with_networks(max_epochs=arguments.max_epochs) if arguments.max_epochs else recipe

if arguments.enrichers:
    scores = {}
    for name in arguments.enrichers:
        changes, epochs = VARIANTS[name]
        model = Model(recipe.with_networks(**changes), []).to(arguments.device)
        model.extend_vocabulary(hidden.data)
        model.enricher = train(model.enricher, hidden.data, epochs, 0, Progress())
        scores[name] = score_gaps(enricher_alone(model), hidden)
    first, *others = scores
    print_scores(scores | {f"{name} minus {first}": scores[name] - scores[first] for name in others})
else:
    model = train_challenger(hidden.data, recipe, None, arguments.device, quietly).bundle.served
    print("Its fills read", model.gap_blend.parts)
    ranking = Ranker(model, hidden.data).fill(hidden.gaps, K)
    print_scores(
        {
            "nightfill": Scores.of(hidden, ranking.items),
            "enricher alone": score_gaps(enricher_alone(model), hidden),
        }
    )
    rows = [
        [name, len(tenth), f"{tenth.confidence.mean():.3f}", f"{tenth.right.mean():.3f}"]
        for name, tenth in calibration_bins(hidden, ranking.items, ranking.scores).items()
    ]
    print_rows(["Tenth", "Fills", "Mean confidence", "Share right"], rows)
