"""What was inferred about each source, as the lake records it."""

from nightfill.home import Home
from nightfill.jobs.intake.changed_settings import todays_layout
from nightfill.layouts.facts import SourceFacts
from nightfill.layouts.layout import LogLayout
from nightfill.storage.snapshot import Snapshot
from nightfill.storage.transaction import Transaction


def recorded_facts(lake: Snapshot) -> dict[str, SourceFacts]:
    return {source: SourceFacts.model_validate(facts) for source, facts in lake.commit.facts.items()}


def record_facts(lake: Transaction, source: str, facts: SourceFacts) -> None:
    joined = SourceFacts.model_validate(lake.commit.facts.get(source, {})).joined(facts)
    if joined != SourceFacts():
        lake.commit.facts[source] = joined.model_dump(mode="json")


def forget_unfounded_facts(home: Home, lake: Transaction) -> None:
    """Those of a source whose every delivery was retracted."""
    layouts = (todays_layout(home, delivery) for delivery in lake.deliveries if delivery.is_loaded_log)
    sources = {layout.facts_key() for layout in layouts if isinstance(layout, LogLayout)}
    lake.commit.facts = {source: facts for source, facts in lake.commit.facts.items() if source in sources}
