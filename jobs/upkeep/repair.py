"""Finding all the damage in a home, and mending what can be made again."""

from collections.abc import Iterator

from nightfill.errors import Damaged, NightfillError
from nightfill.home import Home
from nightfill.jobs.steps import locked, prepare
from nightfill.jobs.upkeep.integrity import records
from nightfill.models.training import bundle_files
from nightfill.storage.commit import Commit
from nightfill.storage.erasures import Erasures
from nightfill.storage.lake import PREVIOUS_COMMIT
from nightfill.storage.pseudonyms import KEY_FILE, pseudonym_key
from nightfill.storage.record import SPARES, restore
from nightfill.storage.registry import Registry
from nightfill.storage.runs import Runs
from nightfill.storage.schemas import DELIVERED, DERIVED, RECORDED
from nightfill.storage.transaction import Transaction

ONLY_A_BACKUP = "Only a backup can bring it back"
EXPENDABLE = {Runs.NAME, "vitals.json", "list_hits.json"}


def damage(home: Home) -> list[str]:
    """One line for each fault. It reads every stored file through."""
    if broken := [str(error) for _, error in _damaged_records(home)]:
        return broken
    lake = home.lake.snapshot()
    in_lake = [str(error) for table in lake.commit.parts for error in lake.damage(table, thorough=True)]
    return [*in_lake, *_irreplaceable(home)]


def repair(home: Home) -> Iterator[str]:
    """Says what it has mended, and raises at the first thing that it cannot."""
    with locked(home, "doctor --repair"):
        for name, damaged in list(_damaged_records(home)):
            yield _mend_record(home, name, damaged)
        lake = home.lake.snapshot()
        found = {table: error for table in lake.commit.parts for error in lake.damage(table, thorough=True)}
        if error := found.get("deliveries"):
            raise NightfillError(f"{error.finding} {ONLY_A_BACKUP}: it lists the deliveries.")
        if home.settings.experiment.holdout and (lost_tables := sorted(found.keys() & RECORDED)):
            raise NightfillError(
                f"{found[lost_tables[0]].finding} {ONLY_A_BACKUP}: it records the holdout. "
                "To give the experiment up, repair with experiment.holdout set to 0."
            )
        if found:
            yield from _rebuild(home, found)
        prepare(home)
        yield from _drop_broken_spare_bundles(home)
        if lost := next(_irreplaceable(home), None):
            raise NightfillError(lost)


def _damaged_records(home: Home) -> Iterator[tuple[str, Damaged]]:
    for name, load in records(home).items():
        try:
            load()
        except Damaged as error:
            yield name, error


def _mend_record(home: Home, name: str, error: Damaged) -> str:
    if restore(home.store, name, f"{SPARES}/{name}"):
        return f"{name} was restored from its spare copy."
    if name == Commit.NAME and restore(home.store, name, PREVIOUS_COMMIT):
        return f"{name} was set back to the previous commit. Deliver the last files again if they have gone."
    if name not in EXPENDABLE:
        raise NightfillError(f"{error.finding} {ONLY_A_BACKUP}: it has no sound spare copy.")
    for copy in (name, f"{SPARES}/{name}"):
        home.store.delete(copy)
    return f"{name} was started anew. {ONLY_A_BACKUP}, but no table of shoppers depends on it."


def _rebuild(home: Home, found: dict[str, Damaged]) -> Iterator[str]:
    from nightfill.jobs.nightly.night import run_night  # a sound home's check loads neither Spark nor torch

    with home.lake.transaction() as lake:
        if error := next((found[table] for table in DELIVERED if table in found), None):
            _read_everything_again(home, lake, error)
        for table in (DERIVED | RECORDED) if found.keys() & RECORDED else DERIVED:
            lake.drop(table)
        night, lake.commit.listed = lake.commit.night, None
        lake.commit.night = night and night.model_copy(update={"events_below": 0, "outputs": ()})
    if error:
        yield "Every delivery was read again from its file."
    if found.keys() & RECORDED:
        yield "The holdout's groups and offers were dropped."
    if night:
        run_night(home, night.day)
        yield f"The histories, fills and lists of {night.day} were made and published again."


def _read_everything_again(home: Home, lake: Transaction, error: Damaged) -> None:
    from nightfill.jobs.intake.changed_settings import refuse_changed_settings
    from nightfill.jobs.intake.extraction import extracted
    from nightfill.jobs.intake.loading import load
    from nightfill.jobs.intake.pieces import REPLACED, Piece
    from nightfill.jobs.intake.survey import Survey
    from nightfill.jobs.upkeep.backfill import refuse_losses

    refuse_changed_settings(home, lake)
    for table in DELIVERED:  # first, since taking a source's pieces reads the stored events
        lake.drop(table)
    with extracted(home, lake, [d for d in lake.deliveries if d.status == "loaded"]) as pieces:
        survey = Survey(home, lake, pieces)
        for outdated in (d for d in survey.deliveries if d.status == "loaded" and survey.is_outdated(d)):
            outdated.status, outdated.error = "retracted", REPLACED
        loaded = [delivery for delivery in survey.deliveries if delivery.status == "loaded"]
        again = survey.find(loaded)
        found = {unread.delivery.file_id for unread in again}
        if gone := [delivery.path for delivery in loaded if delivery.file_id not in found]:
            raise NightfillError(
                f"{error.finding} {ONLY_A_BACKUP}, unless you put back the {len(gone)} delivered "
                f"file(s) that left the inbox or were overwritten, such as {gone[0]}."
            )
        if again := again + [new for new in survey.unread if isinstance(new.file, Piece)]:
            refuse_losses([d for d in load(home, lake, survey, again).deliveries if d.file_id in found])


def _broken_bundles(registry: Registry) -> Iterator[tuple[str, str]]:
    for version in registry.load().bundles:
        try:
            bundle_files.verify(registry.files(version))
        except bundle_files.BrokenBundle as error:
            yield version, f"In {registry.store.path(registry.folder)}/{version}, {error}. {ONLY_A_BACKUP}."


def _drop_broken_spare_bundles(home: Home) -> Iterator[str]:
    """The current one is left to the user, who may prefer a backup to another model."""
    for registry in home.registries.values():
        for version, finding in list(_broken_bundles(registry)):
            if version != registry.load().current:
                registry.remove([version])
                yield f"{finding} It does not serve, so it was dropped."


def _irreplaceable(home: Home) -> Iterator[str]:
    """The key and the bundles."""
    try:
        Erasures.load(home.store).shoppers(home.store)
        if home.lake.snapshot().commit.email_key or home.store.exists(KEY_FILE):
            pseudonym_key(home)
    except NightfillError as error:
        yield str(error)
    for registry in home.registries.values():
        for version, finding in _broken_bundles(registry):
            serves = version == registry.load().current
            yield f"{finding} Or run " + (
                "`nightfill rollback` or `nightfill train`." if serves else "`nightfill doctor --repair`."
            )
