"""Training, judging and choosing bundles."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from nightfill.cli.common import DayOption, HomeOption, open_home, parse_day, print_table, visible

if TYPE_CHECKING:
    from nightfill.storage.registry import Evaluation, Training

HEADLINE_METRICS = {"hr@10": "HR@10", "ndcg@10": "NDCG@10", "recall@5": "Recall@5", "mrr@5": "MRR@5"}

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
    """Train the nightly models and the add-to-cart model, and promote each if it earns it."""
    opened = open_home(home)
    from nightfill.jobs.nightly import publish
    from nightfill.jobs.training import cart, train

    print_training(train.train(opened, day))
    print_training(cart.train_cart(opened, day), "Add-to-cart training")
    publish.publish_records(opened)


def models(home: HomeOption = None) -> None:
    """List the trainings and their bundles."""
    opened = open_home(home)
    registries = {name: registry.load() for name, registry in opened.registries.items()}
    rows = [
        [
            name,
            "*" * (t.version == (trainings.current or "")),
            t.version,
            t.status + ", rolled back" * (t.rolled_back and t.status == "promoted") + ", deleted" * t.deleted,
            t.recipe,
            t.trained_through,
            t.reason,
        ]
        for name, trainings in registries.items()
        for t in trainings.history
    ]
    print_table(["model", "current", "version", "status", "recipe", "trained through", "reason"], rows)


def rollback(
    version: Annotated[
        str | None, typer.Argument(help="Of either model. Default: the bundle promoted before this one.")
    ] = None,
    cart: Annotated[bool, typer.Option("--cart", help="Roll back the add-to-cart model.")] = False,
    home: HomeOption = None,
) -> None:
    """Restore a bundle. With one of the nightly models, publish the night again."""
    opened = open_home(home)
    from nightfill.jobs.monitoring.checks import check_output
    from nightfill.jobs.nightly import publish
    from nightfill.jobs.upkeep import rollback

    if cart or version in opened.cart_registry.load().bundles:
        print(f"Cart bundle {rollback.rollback_cart(opened, version).version} is now the current one.")
        publish.publish_records(opened)
    else:
        print(f"Bundle {rollback.rollback(opened, version).version} is now the current one.")
        check_output(opened)


def evaluate(first: FromOption = None, last: ToOption = None, home: HomeOption = None) -> None:
    """Replay a period, retraining each week, and recover hidden sessions."""
    opened = open_home(home)
    from nightfill.jobs.experiments import evaluate

    evaluations = evaluate.evaluate(opened, first, last)
    _print_evaluations(evaluations)
    tenths = {(e.system, e.metric): e for e in evaluations if e.protocol == "calibration"}
    rows = [
        [name.removeprefix("tenth "), e.queries, f"{e.value:.3f}", f"{tenths[name, 'right'].value:.3f}"]
        for (name, metric), e in tenths.items()
        if metric == "confidence"
    ]
    if rows:
        print_table(
            ["tenth", "fills", "mean confidence", "share right"], rows, "Top fills of hidden sessions"
        )
    else:
        print("Gap recovery was not scored: too few sessions in this period lie between two others.")


def reproduce(
    runs: Annotated[int, typer.Option(min=1, max=100, help="How many seeds to average.")] = 3,
    home: HomeOption = None,
) -> None:
    """Run the enrichment paper's nine scenarios on this home's events."""
    opened = open_home(home)
    from nightfill.jobs.experiments import reproduce
    from nightfill.models.paper.report import HEADER

    rows, plot = reproduce.reproduce(opened, runs)
    print_table(
        HEADER, [row.cells() for row in rows], f"Leave-one-out: mean ± standard deviation of {runs} runs"
    )
    print(visible(f"The mask-rate plot is {plot}"))


def print_training(training: Training, name: str = "Training") -> None:
    print(visible(f"{name} {training.status}. {training.reason}"), end="\n\n")
    if training.evaluations:
        _print_evaluations(training.evaluations)


def _print_evaluations(evaluations: Sequence[Evaluation]) -> None:
    shown = [e for e in evaluations if e.metric in HEADLINE_METRICS]
    rows: dict[tuple[str, str, int], list[str]] = {}
    for e in shown:
        rows.setdefault((e.protocol, e.system, e.queries), []).append(
            f"{e.value:.3f} ({e.low:.3f} to {e.high:.3f})"
        )
    print_table(
        ["protocol", "system", "queries", *dict.fromkeys(HEADLINE_METRICS[e.metric] for e in shown)],
        [[*names, *figures] for names, figures in rows.items()],
        "Scores on held-out data, with 95% intervals",
    )


COMMANDS = (train, models, rollback, evaluate, reproduce)
