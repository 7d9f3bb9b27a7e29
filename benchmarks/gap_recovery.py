"""Hide whole sessions from training and from all counts, and fill the gaps that they leave."""

from benchmarks.common import parser, print_rows, print_scores, quietly
from benchmarks.data import DATA_SETS, load
from nightfill.models.blend import Blend
from nightfill.models.candidate import train_candidate
from nightfill.models.evaluation import hidden_sessions
from nightfill.models.judging import enricher_alone, score_gaps
from nightfill.models.metrics import K, Scores, tenths
from nightfill.models.model import Model
from nightfill.models.networks.training import train
from nightfill.models.ranker import Ranker
from nightfill.models.recipe import RECIPES

options = parser(__doc__)
options.add_argument(
    "--paper-masking", action="store_true", help="score an enricher trained that way instead"
)
arguments = options.parse_args()
hidden = hidden_sessions(load(arguments.folder, arguments.name), 0, DATA_SETS[arguments.name].hidden_share)
recipe = RECIPES["default"]

if arguments.paper_masking:
    masking = recipe.with_networks(mask_rate=0.15, knows_sessions=False, session_items=None, reads_text=False)
    model = Model(masking, []).to(arguments.device)
    model.take_in(hidden.log)
    model.enricher = train(model.enricher, hidden.log, 4 * recipe.enricher.max_epochs, 0, quietly)
    print_scores({"enricher alone, the paper's masking": score_gaps(enricher_alone(model), hidden)})
else:
    model = train_candidate(hidden.log, recipe, None, arguments.device, quietly).bundle.served
    picks = Ranker(model, hidden.log).fill(hidden.gaps, K)
    print_scores(
        {
            "nightfill": Scores.of(hidden, picks.items),
            "evidence alone": score_gaps(model.variant(gap_blend=Blend([], model.gap_blend.weigher)), hidden),
            "enricher alone": score_gaps(enricher_alone(model), hidden),
        }
    )
    rows = [
        [name, len(tenth), f"{tenth.confidence.mean():.3f}", f"{tenth.right.mean():.3f}"]
        for name, tenth in tenths(hidden, picks.items, picks.scores).items()
    ]
    print_rows(["Tenth", "Fills", "Mean confidence", "Share right"], rows)
