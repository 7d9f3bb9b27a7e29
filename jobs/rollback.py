"""Make another bundle the current one, and publish with it."""

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.model_inputs import load_bundle
from nightfill.jobs.night import run_night
from nightfill.jobs.publish import publish_records
from nightfill.steps import step
from nightfill.storage.registry import Training


@step
def rollback(home: Home, version: str | None = None) -> Training:
    """To the named bundle, even a refused one, or else to the one promoted before the current one."""
    trainings = home.registry.load()
    bundles = {training.version: training for training in trainings.history if training.version}
    if version is None:
        earlier = list(bundles)[: list(bundles).index(trainings.current)] if trainings.current else []
        version = next((name for name in reversed(earlier) if bundles[name].status == "promoted"), None)
    if version not in bundles:
        missing = f"no bundle {version}" if version else "no earlier bundle"
        raise NightfillError(f"There is {missing}. `nightfill models` lists them.")
    load_bundle(home, version)
    trainings.current = version
    home.registry.save(trainings)
    if day := home.lake.state().day:
        run_night(home, day)
    else:
        publish_records(home)
    return bundles[version]
