"""Run the enrichment paper's experiments on the home's events, with the home's recipe."""

from dataclasses import replace

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.bundles import device, recipe
from nightfill.jobs.panel import training_panel
from nightfill.jobs.steps import prepare
from nightfill.models.evaluation.metrics import K
from nightfill.models.paper.report import Row, plot_mask_rates, summarise
from nightfill.models.paper.scenarios import Result, leave_last_out, scenarios, trained_networks
from nightfill.progress import track
from nightfill.storage.address import Address

PLOT = "reports/mask-rate.png"


def reproduce(home: Home, runs: int) -> tuple[list[Row], Address]:
    prepare(home)
    cases = leave_last_out(training_panel(home, home.today()))
    if not len(leave_last_out(cases.data)) or len(cases.data.catalog) <= K:
        raise NightfillError(
            "The log needs shoppers with three events, and over ten items. Ingest a larger one."
        )
    base = recipe(home)
    results: list[Result] = []
    for run in range(runs):
        model = trained_networks(cases.data, replace(base, seed=base.seed + run), device(home), track)
        results += scenarios(model, cases)
    rows = summarise(results)
    with home.store.writing(PLOT) as file:
        plot_mask_rates(rows, file)
    return rows, home.root / PLOT
