"""Repeated runs of the paper's scenarios as a table and as its mask-rate plot."""

from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from nightfill.models.paper.scenarios import MASK_RATES, Result

MEASURES = ("HR@10, 99 negatives", "NDCG@10, 99 negatives", "HR@10, full ranking", "NDCG@10, full ranking")
HEADER = ("system", "masks", "slots", *MEASURES)


class Row(NamedTuple):
    system: str
    masks: int  # the median over the runs
    slots: int
    means: list[float]  # one for each of MEASURES
    deviations: list[float]

    def cells(self) -> list[object]:
        figures = (
            f"{mean:.4f} ± {spread:.4f}" for mean, spread in zip(self.means, self.deviations, strict=True)
        )
        return [self.system, self.masks, self.slots, *figures]


def summarise(results: list[Result]) -> list[Row]:
    rows = []
    for system in dict.fromkeys(result.system for result in results):
        runs = [result for result in results if result.system == system]
        figures = np.array(
            [[run.sampled.hr, run.sampled.ndcg, run.full.hr, run.full.ndcg] for run in runs]
        ).mean(2)
        masks = int(np.median([run.masks for run in runs]))
        rows.append(Row(system, masks, runs[0].slots, figures.mean(0).tolist(), figures.std(0).tolist()))
    return rows


def plot_mask_rates(rows: list[Row], file: Path | BinaryIO) -> None:
    by_scenario = {row.system.partition(":")[0]: row for row in rows}
    rates = {2: 0.0} | MASK_RATES
    line, between = [by_scenario[str(scenario)] for scenario in rates], by_scenario["8"]
    figure = Figure((9, 6), layout="constrained")
    for column, axes in enumerate(figure.subplots(2, 2).flat):
        means, spreads = [row.means[column] for row in line], [row.deviations[column] for row in line]
        axes.errorbar(
            [100 * rate for rate in rates.values()], means, spreads, marker="o", label="random masks"
        )
        axes.axhline(
            between.means[column], color="tab:orange", linestyle="--", label="one fill between sessions"
        )
        axes.set(title=MEASURES[column], xlabel="masks, % of slots")
    figure.axes[0].legend()
    figure.savefig(file)
