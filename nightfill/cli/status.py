from typing import Annotated

import typer

from nightfill.cli.common import HomeOption, open_home, print_table, visible


def status(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False, home: HomeOption = None
) -> None:
    """Say what is published, what ran and what failed."""
    from nightfill.jobs import status

    found = status.status(open_home(home))
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    night, bundle = found.published_day, found.bundle
    lines = [
        ("Home", found.home),
        ("Published", f"{night} (days behind: {found.days_behind})" if night else "nothing yet"),
        ("Last event", found.last_event_day or "none"),
        ("Bundle", f"{bundle.version}, trained through {bundle.trained_through}" if bundle else "none"),
        ("Files", f"{found.files_loaded} loaded, {len(found.failed_files)} failed"),
        ("Rows", ", ".join(f"{count:,} {name.removeprefix('rows_')}" for name, count in found.rows.items())),
        *(("Failed file", f"{file.path}: {file.error}") for file in found.failed_files),
    ]
    for label, value in lines:
        print(f"{label:<12}{visible(value)}")
    if found.last_runs:
        print()
        rows = [
            (run.step, run.status, f"{run.started_at:%Y-%m-%d %H:%M:%S}", run.seconds, run.error)
            for run in found.last_runs
        ]
        print_table(["step", "status", "started (UTC)", "seconds", "error"], rows, "Last runs")


COMMANDS = (status,)
