"""What the exported history does for other recommenders, in time. Needs `implicit` and RecTools."""

from dataclasses import replace

import numpy as np

from benchmarks.common import change, parser, print_rows
from benchmarks.export_shop import Shop
from benchmarks.export_trial import Form, Trial
from benchmarks.rival_models import rival_named
from benchmarks.tuning import Cache, Settings, add_cache_option
from nightfill.models.data.fill_weights import fill_weights

EXPORTED = Form("2 / events, as exported", lambda _, events: fill_weights(events))
FORMS = [  # each with the number of fills for a gap
    *((EXPORTED, fills) for fills in (1, 5, 10)),
    (Form("0.3", lambda fills, _: np.full(len(fills.rank), 0.3)), 5),
    (Form("confidence", lambda fills, _: 3 * fills.confidence), 5),
    (Form("chance", lambda fills, _: 15 * fills.confidence * fills.chance_elsewhere), 5),
    (Form("2 / events, in gaps with a free day", lambda f, events: 2 / events * (f.last - f.first > 1)), 5),
    (Form("2 / events, from the past alone", EXPORTED.weights, past_only=True), 5),
]
SCALES = (0.1, 0.3, 1, 3)
MODELS = ("item-kNN", "EASE", "ALS", "SASRec")
SEEDED = ("ALS", "SASRec")


def tuned_on_observed(shop: Shop, name: str) -> tuple[Trial, Settings]:
    """A thinned log starts from the whole one's settings."""
    trial = Trial(shop, name, rival := rival_named(name))
    starts = [tuned_on_observed(replace(shop, hidden=0.0), name)[1]] if shop.hidden else rival.starts
    return trial, trial.tuned(rival.grid, *starts)


def tuned_sides(shop: Shop, name: str) -> tuple[Settings, Settings]:
    if shop.hidden and name == "SASRec":  # too slow to tune twice
        return tuned_sides(replace(shop, hidden=0.0), name)
    observed, settings = tuned_on_observed(shop, name)
    # In a sequence, five fills would crowd the facts out of the window.
    grid, start = ({}, {"fills": 1}) if name == "SASRec" else ({"scale": SCALES}, {"scale": 1})
    chosen = Trial(shop, name, observed.rival, EXPORTED).tuned(grid | observed.rival.grid, settings | start)
    # A search may stop at a lesser peak, so the observed side also climbs from where the other ended.
    return observed.tuned(observed.rival.grid, settings, {key: chosen[key] for key in settings}), chosen


def compare(shop: Shop, name: str, settings: Settings, chosen: Settings, seeds: int) -> list[object]:
    rival, seeds = rival_named(name), seeds if name in SEEDED else 1
    before = Trial(shop, name, rival).averaged(settings, seeds)
    after = Trial(shop, name, rival, EXPORTED).averaged(chosen, seeds)
    means = (f"{scores.ndcg.mean():.4f}" for scores in (before, after))
    return [name, len(before), *means, change(before, after), settings, chosen]


def compare_forms(shop: Shop, name: str) -> list[list[object]]:
    """On the days for choosing, with the observed side's settings and each form's best scale."""
    observed, settings = tuned_on_observed(shop, name)
    before, rows = observed.scores("choosing", settings), []
    for form, fills in FORMS:
        trial = Trial(shop, name, observed.rival, form)
        chosen = trial.tuned({"scale": SCALES}, settings | {"fills": fills, "scale": 1})
        rows.append([form.name, fills, chosen["scale"], change(before, trial.scores("choosing", chosen))])
    return rows


if __name__ == "__main__":
    options = add_cache_option(parser(__doc__))
    options.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options.add_argument("--thinned", action="store_true", help="hide a third of the training sessions")
    options.add_argument("--forms", action="store_true", help="compare forms, before the scored days")
    options.add_argument("--seeds", type=int, default=3, help="of ALS and SASRec, on the scored days")
    given = options.parse_args()
    shop = Shop(given.folder, given.name, given.thinned / 3, Cache(given.cache))
    if given.forms:
        for model in given.models:
            print_rows(["Weight", "Fills", "Scale", f"Change for {model}"], compare_forms(shop, model))
    else:
        header = ["Model", "Queries", "Observed", "Exported", "Change", "Settings", "and with fills"]
        print_rows(header, [compare(shop, m, *tuned_sides(shop, m), given.seeds) for m in given.models])
