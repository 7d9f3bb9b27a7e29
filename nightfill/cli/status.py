"""Is it fresh? Can it run here?"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from nightfill.cli.common import HomeOption, open_home, print_table, visible

if TYPE_CHECKING:
    from nightfill.jobs.monitoring.status import Status


def status(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    prometheus: Annotated[bool, typer.Option("--prometheus", help="Print Prometheus text.")] = False,
    home: HomeOption = None,
) -> None:
    """Say how the home stands. Exits with 1 if it is stale or a run failed."""
    from prometheus_client import generate_latest

    from nightfill.jobs.monitoring.status import status
    from nightfill.jobs.monitoring.status_metrics import StatusMetrics

    if as_json and prometheus:
        raise typer.BadParameter("Give --json or --prometheus, not both.")
    found = status(open_home(home))
    if as_json:
        print(found.model_dump_json(indent=2))
    elif prometheus:
        print(generate_latest(StatusMetrics(found)).decode(), end="")
    else:
        _print_status(found)
    raise typer.Exit(1 if found.problems else 0)


def doctor(
    repair: Annotated[bool, typer.Option("--repair", help="First rebuild what damage has cost.")] = False,
    home: HomeOption = None,
) -> None:
    """Check the settings, the stored files, Java, Spark, Postgres, the GPU and the disk."""
    from nightfill.jobs.monitoring.doctor import doctor
    from nightfill.jobs.upkeep import repair as job

    for mended in job.repair(open_home(home)) if repair else []:
        print(f"{'mended':<18}{visible(mended)}", flush=True)
    healthy = True
    for subject, ok, text in doctor(home):
        print(f"{'ok' if ok else 'FAILED':<8}{subject:<10}{visible(text)}", flush=True)
        healthy &= ok
    raise typer.Exit(0 if healthy else 1)


def _print_status(found: Status) -> None:
    for label, value in _facts(found):
        print(f"{label:<15}{visible(value)}")
    print()
    if found.last_runs:
        rows = [
            (run.step, run.status, f"{run.started_at:%Y-%m-%d %H:%M:%S}", run.seconds)
            for run in found.last_runs
        ]
        print_table(["step", "status", "started (UTC)", "seconds"], rows, "Last runs")
    for problem in [*found.notices, *(found.problems or ["All is well."])]:
        print(visible(problem))


def _facts(found: Status) -> Iterator[tuple[str, object]]:
    night, bundle, hits = found.published_day, found.bundle, found.hits
    yield "Home", found.home
    yield "Published", f"{night} (days behind: {found.days_behind})" if night else "nothing yet"
    yield "Last event", found.last_event_day or "none"
    if found.volumes:
        last = found.volumes[-1]
        usual = "" if last.usual is None else f"; a usual {last.day:%A} has {last.usual:,}"
        yield "Missing days", ", ".join(map(str, found.missing_days)) or "none"
        yield "Volume", f"{last.events:,} events on {last.day}{usual}"
    if bundle:
        age = f"{found.bundle_age_days:.1f} days old"
        yield "Bundle", f"{bundle.version}, trained through {bundle.trained_through}, {age}"
    else:
        yield "Bundle", "none"
    if found.unknown_item_share is not None:
        yield "Unknown items", f"{found.unknown_item_share:.1%} of the last day's events"
    if hits:
        share = hits.hits / hits.purchases
        yield "In the lists", f"{hits.hits:,} of {hits.purchases:,} purchases on {hits.day} ({share:.1%})"
    yield "Files", f"{found.files_loaded} loaded, {len(found.failed_files)} failed"
    yield "Rows", ", ".join(f"{count:,} {name.removeprefix('rows_')}" for name, count in found.rows.items())


COMMANDS = (status, doctor)
