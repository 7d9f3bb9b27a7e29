"""Nightfill from Python. Tables come as Arrow, whose `to_pandas()` makes a DataFrame."""

from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path

import pyarrow as pa

from nightfill.database.arrow import batches
from nightfill.database.reader import streamed
from nightfill.home import Home
from nightfill.jobs.monitoring.status import Status, status
from nightfill.storage.pseudonyms import resolve_users
from nightfill.storage.registry import Training

Shoppers = str | int | Iterable[str | int] | None


class Nightfill:
    """One home: `folder`, else NIGHTFILL_HOME, else the current folder. Mistakes raise NightfillError."""

    def __init__(self, folder: str | Path | None = None) -> None:
        self.home = Home.open(None if folder is None else Path(folder).expanduser())

    def __repr__(self) -> str:
        return f"Nightfill({str(self.home.root)!r})"

    def nightly(self, day: date | None = None, *, full: bool = False) -> None:
        """Ingest what is new and publish the state at the end of `day` (default: yesterday)."""
        from nightfill.jobs.nightly.night import nightly

        nightly(self.home, day, full)

    def train(self, day: date | None = None) -> Training:
        """Train on the events through `day`. The next night uses the bundle if it is promoted."""
        from nightfill.jobs.nightly.publish import publish_records
        from nightfill.jobs.training.train import train

        training = train(self.home, day)
        publish_records(self.home)
        return training

    def status(self) -> Status:
        return status(self.home)

    def report(self) -> Path:
        from nightfill.jobs.report import write_report

        return write_report(self.home)

    def export(self, format: str, folder: str | Path, *, fills: int | None = None, scale: float = 1) -> None:
        """Write the enriched history for `rectools`, `recbole` or `personalize`, or as plain `parquet`."""
        from nightfill.jobs.export.run import export

        export(self.home, format, Path(folder).expanduser(), fills, scale)

    def histories(self, shoppers: Shoppers = None) -> pa.Table:
        """Observed and inferred rows with their titles, for these ids or emails (default: everyone).

        A fill's `chance` rests on the setting enrich.share_elsewhere, which no log can tell.
        """
        return self._rows_of(shoppers, "enriched_history", "position")

    def recommendations(self, shoppers: Shoppers = None) -> pa.Table:
        """The published lists with their titles, for these ids or emails (default: everyone)."""
        return self._rows_of(shoppers, "recommendations", "rank")

    def audience(self, *items: str, category: str | None = None, size: int = 1000) -> pa.Table:
        """The shoppers likeliest to buy any of these items in the next 28 days, with their chances."""
        from nightfill.jobs.lists.audience import audience

        return audience(self.home, items, category, size)

    def sql(self, query: str, values: Mapping[str, object] | None = None) -> pa.Table:
        """Run one read-only query. `values` fill its %(name)s placeholders."""
        with streamed(self.home, query, values) as (columns, rows):
            return batches(columns, rows).read_all()

    def _rows_of(self, shoppers: Shoppers, view: str, order: str) -> pa.Table:
        users = None
        if shoppers is not None:
            given = (
                [shoppers] if isinstance(shoppers, str) or not isinstance(shoppers, Iterable) else shoppers
            )
            users = resolve_users(self.home, list(map(str, given)))
        return self.sql(
            f"SELECT {view}.*, title, category FROM {view} LEFT JOIN items USING (item_id) "
            "WHERE %(users)s::text[] IS NULL "
            "OR user_id = ANY(array(SELECT shopper_of(unnest(%(users)s::text[])))) "
            f"ORDER BY user_id, {order}",
            {"users": users},
        )
