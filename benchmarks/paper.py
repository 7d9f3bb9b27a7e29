"""The enrichment paper's nine scenarios, as `nightfill reproduce` runs them, with SSE-PT beside them."""

from dataclasses import replace
from pathlib import Path

from benchmarks.common import parser, print_rows, quietly
from benchmarks.data import load
from benchmarks.sse_pt import score_sse_pt
from nightfill.models.paper.report import HEADER, plot_mask_rates, summarise
from nightfill.models.paper.scenarios import leave_last_out, scenarios, trained_networks
from nightfill.models.ranking.recipe import RECIPES

options = parser(__doc__)
options.add_argument("--recipe", choices=RECIPES, default="paper")
options.add_argument("--runs", type=int, default=3)
options.add_argument("--plot", type=Path, default=Path("mask-rate.png"))
arguments = options.parse_args()

cases, results = leave_last_out(load(arguments.folder, arguments.name)), []
for seed in range(arguments.runs):
    model = trained_networks(
        cases.data, replace(RECIPES[arguments.recipe], seed=seed), arguments.device, quietly
    )
    results += [*scenarios(model, cases), score_sse_pt(model, cases)]
    rows = summarise(results)
    print(f"After {seed + 1} of {arguments.runs} runs")
    print_rows(HEADER, [row.cells() for row in rows])
    plot_mask_rates(rows, arguments.plot)
