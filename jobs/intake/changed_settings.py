"""Which deliveries were read under other settings than today's."""

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.layouts.layout import IDENTITY, Layout
from nightfill.storage.deliveries import Delivery
from nightfill.storage.snapshot import Snapshot


def todays_fingerprints(home: Home, delivery: Delivery) -> tuple[str, str]:
    """The `layout` and the `identity` that the settings now give its path."""
    settings, file = home.settings.input, home.root / delivery.path
    if delivery.is_catalog:
        layout: Layout = settings.catalog_layout()
    elif file.is_relative_to(inbox := home.inbox):
        layout = settings.source_for(file.relative_to(inbox).as_posix())
    else:  # it came through an earlier inbox, of which the settings say nothing
        return delivery.layout, delivery.identity
    return layout.fingerprint(), layout.fingerprint(IDENTITY)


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
