"""Training, judging and choosing bundles."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from nightfill.cli.common import DayOption, HomeOption, open_home, parse_day, print_table, visible

if TYPE_CHECKING:
    from nightfill.storage.registry import Evaluation, Training

FromOption = Annotated[
    date | None,
    typer.Option(
        "--from", parser=parse_day, metavar="YYYY-MM-DD", help="Default: the last 14 days with events."
    ),
]
ToOption = Annotated[
    date | None, typer.Option("--to", parser=parse_day, metavar="YYYY-MM-DD", help="Default: yesterday.")
]


def train(day: DayOption = None, home: HomeOption = None) -> None:
    """Train a candidate, and promote it if it earns it."""
    opened = open_home(home)
    from nightfill.jobs import publish, train

    print_training(train.train(opened, day))
    publish.publish_records(opened)


def models(home: HomeOption = None) -> None:
    """List the trainings and their bundles."""
    trainings = open_home(home).registry.load()
    rows = [
        [
            "*" * (t.version == (trainings.current or "")),
            t.version,
            t.status,
            t.recipe,
            t.trained_through,
            t.reason,
        ]
        for t in trainings.history
    ]
    print_table(["current", "version", "status", "recipe", "trained through", "reason"], rows)


def rollback(
    version: Annotated[
        str | None, typer.Argument(help="Default: the bundle promoted before this one.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Restore a bundle, and publish the night again with it."""
    opened = open_home(home)
    from nightfill.jobs import rollback

    print(f"Bundle {rollback.rollback(opened, version).version} is now the current one.")


def evaluate(first: FromOption = None, last: ToOption = None, home: HomeOption = None) -> None:
    """Replay a period, retraining each week, and recover hidden sessions."""
    opened = open_home(home)
    from nightfill.jobs import evaluate

    scores, tenths = evaluate.evaluate(opened, first, last)
    _print_evaluations(scores)
    if not tenths:
        print("Gap recovery was not scored: too few sessions in this period lie between two others.")
        return
    rows = [[number, t.fills, f"{t.confidence:.3f}", f"{t.right:.3f}"] for number, t in enumerate(tenths, 1)]
    print_table(["tenth", "fills", "mean confidence", "share right"], rows, "Top fills of hidden sessions")


def reproduce(
    runs: Annotated[int, typer.Option(min=1, max=100, help="How many seeds to average.")] = 3,
    home: HomeOption = None,
) -> None:
    """Run the enrichment paper's nine scenarios on this home's events."""
    opened = open_home(home)
    from nightfill.jobs import reproduce
    from nightfill.models.reproduction_report import HEADER

    rows, plot = reproduce.reproduce(opened, runs)
    print_table(
        HEADER, [row.cells() for row in rows], f"Leave-one-out: mean ± standard deviation of {runs} runs"
    )
    print(visible(f"The mask-rate plot is {plot}"))


def print_training(training: "Training") -> None:
    print(visible(f"Training {training.status}. {training.reason}"), end="\n\n")
    if training.evaluations:
        _print_evaluations(training.evaluations)


def _print_evaluations(evaluations: Sequence["Evaluation"]) -> None:
    rows: dict[tuple[str, str, int], list[str]] = {}
    for e in evaluations:
        rows.setdefault((e.protocol, e.system, e.queries), []).append(
            f"{e.value:.3f} ({e.low:.3f} to {e.high:.3f})"
        )
    print_table(
        ["protocol", "system", "queries", "HR@10", "NDCG@10"],
        [[*names, *figures] for names, figures in rows.items()],
        "Scores on held-out data, with 95% intervals",
    )


COMMANDS = (train, models, rollback, evaluate, reproduce)
