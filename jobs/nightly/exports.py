"""Write the `[[exports]]` of the settings from the published views."""

import logging
import shutil
import tempfile
from pathlib import Path

from nightfill.database.export import WRITERS
from nightfill.database.reader import streamed
from nightfill.errors import NightfillError, first_line
from nightfill.export_settings import FOLDER, Export
from nightfill.home import Home
from nightfill.jobs.steps import step
from nightfill.list_names import ITEM_LISTS
from nightfill.storage.address import name_within, parse_address
from nightfill.storage.store import Store

SHOWN = ("title", "price", "currency", "url", "image_url")

log = logging.getLogger(__name__)


class ExportFailed(NightfillError):
    """The night has been published all the same."""


def write_any_exports(home: Home) -> None:
    """A home with none records no run."""
    if home.settings.exports:
        write_exports(home)


@step
def write_exports(home: Home) -> None:
    """The lock keeps them all to one night. One that fails does not hold back the others."""
    faults = []
    for export in home.settings.exports:
        try:
            _write(home, export)
        except (NightfillError, OSError) as error:
            faults.append(f"The export {export.to} was not written. {first_line(error).rstrip('.')}.")
        else:
            log.info("Wrote the export %s.", export.to)
    if faults:
        raise ExportFailed(f"{' '.join(faults)} The tables stand. To try again, run `nightfill publish`.")


def _write(home: Home, export: Export) -> None:
    store, name = _destination(home, export)
    query, values = (export.query, None) if export.query else (_list_query(export), {"list": export.list})
    with tempfile.TemporaryFile() as draft:  # so that a query that fails halfway leaves nothing there
        with streamed(home, query, values) as (columns, rows):
            WRITERS[export.written_as](columns, rows, draft)
        draft.seek(0)
        home.store.confirm_turn()
        with store.writing(name) as file:
            shutil.copyfileobj(draft, file)


def _destination(home: Home, export: Export) -> tuple[Store, str]:
    if export.name_in_home:
        return home.store, export.name_in_home
    path = parse_address(export.to)
    folder = path.parent.resolve()
    if any(name_within(own.resolve(), folder) is not None for own in (home.root, home.inbox, home.catalog)):
        raise NightfillError(f"It lies in the home or its inbox. Give only a name, which goes in {FOLDER}/.")
    if isinstance(folder, Path) and not folder.is_dir():  # it may be a mount that has gone
        raise NightfillError(f"There is no folder {path.parent}.")
    return Store(folder), path.name


def _list_query(export: Export) -> str:
    if export.list in ITEM_LISTS:
        view, owner, item, extras = "item_lists", "item_id", "related_item_id", ["score"]
    else:
        view, owner, item = "lists", "user_id", "item_id"
        extras = ["score", "reason", "reason_code", "reason_item_id", "due_on"]
    columns = {item: f"listed.{item}"} | {name: name for name in (*SHOWN, *extras)}
    rows = f"FROM {view} AS listed LEFT JOIN items ON items.item_id = listed.{item} WHERE list = %(list)s"
    if not export.per_row:
        return f"SELECT listed.{owner}, rank, {', '.join(columns.values())} {rows} ORDER BY 1, 2"
    side_by_side = ", ".join(
        f"max({column}) FILTER (WHERE rank = {rank}) AS {name}_{rank}"
        for rank in range(1, export.per_row + 1)
        for name, column in columns.items()
    )
    return f"SELECT listed.{owner}, {side_by_side} {rows} GROUP BY 1 ORDER BY 1"
