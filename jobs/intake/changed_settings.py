"""Which deliveries were read under other settings than today's."""

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.intake.inbox import recorded_path
from nightfill.layouts.layout import IDENTITY, Layout
from nightfill.layouts.sql_source import PREFIX
from nightfill.storage.deliveries import Delivery
from nightfill.storage.snapshot import Snapshot


def todays_layout(home: Home, delivery: Delivery) -> Layout | None:
    """The one that the settings now give its path. They say nothing of an earlier inbox."""
    settings, inbox = home.settings.input, recorded_path(home, home.inbox) + "/"
    if delivery.is_catalog:
        return settings.catalog_layout()
    if delivery.path.startswith(PREFIX):
        name = delivery.path.removeprefix(PREFIX).partition("/")[0]
        return settings.sql_layout(name) if name in settings.sql else None
    return settings.source_for(delivery.path.removeprefix(inbox)) if delivery.path.startswith(inbox) else None


def todays_fingerprints(home: Home, delivery: Delivery) -> tuple[str, str]:
    """Its `layout` and its `identity`."""
    layout = todays_layout(home, delivery)
    return (
        (layout.fingerprint(), layout.fingerprint(IDENTITY))
        if layout
        else (delivery.layout, delivery.identity)
    )


def is_rezoned(home: Home, lake: Snapshot) -> bool:
    return lake.commit.timezone != home.settings.shop.timezone and any(
        d.is_loaded_log for d in lake.deliveries
    )


def read_otherwise(home: Home, lake: Snapshot, deliveries: list[Delivery]) -> list[Delivery]:
    rezoned, loaded = is_rezoned(home, lake), (d for d in deliveries if d.status == "loaded")
    return [
        d for d in loaded if (rezoned and not d.is_catalog) or d.layout != todays_fingerprints(home, d)[0]
    ]


def refuse_changed_settings(home: Home, lake: Snapshot) -> None:
    if changed := read_otherwise(home, lake, lake.deliveries):
        last = min(lake.commit.day or home.day_to_run(None), home.today())
        first = min([last, *(delivery.first_day for delivery in changed if delivery.first_day)])
        zone = home.settings.shop.timezone
        cause = (
            f"The lake's days were cut in {lake.commit.timezone}, but shop.timezone is {zone}"
            if is_rezoned(home, lake)
            else f"The [input] settings changed for {len(changed)} loaded file(s), such as {changed[0].path}"
        )
        raise NightfillError(
            f"{cause}. Undo the change, or rebuild with `nightfill backfill --from {first} --to {last}`."
        )
