"""Filling the template."""

from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from nightfill.home import Home
from nightfill.jobs.monitoring.hits import Hits
from nightfill.jobs.monitoring.status import status
from nightfill.jobs.report import answers
from nightfill.jobs.report.foresight import RULES, Foresight
from nightfill.jobs.report.published import read_published
from nightfill.jobs.report.rendering import templates
from nightfill.jobs.steps import step
from nightfill.storage.store import Store

REPORTS = "reports/report-"


@step
def write_report(home: Home) -> Path:
    """Write today's report. It names shoppers, so the step's lock keeps it from outliving their erasure."""
    from nightfill.jobs.report import plots, worth  # the server shares this package, but not their libraries

    found, now = status(home), datetime.now(ZoneInfo(home.settings.shop.timezone))
    published = read_published(home) if found.published_day else None
    foresight = Foresight.of(Hits.load(home.store).comparisons)
    page = templates.get_template("page.html").render(
        shop=home.root.name,
        now=now,
        status=found,
        published=published,
        trainings=home.registry.load().history,
        foresight=foresight,
        rules=RULES,
        worth=[
            worth.purchases_held(foresight, found.bundle),
            worth.novelty(published.picks if published else None, foresight),
            worth.earnings(published.experiment if published else [], home.settings.experiment.holdout > 0),
        ],
        freshness=answers.freshness(found),
        quality=[answers.accuracy(found.bundle), answers.enrichment(found.bundle)],
        score=answers.score,
        plots=plots,
    )
    home.store.write(name := f"{REPORTS}{now.date()}.html", page.encode())
    return Path(home.store.path(name))


def latest_report(store: Store) -> bytes | None:
    names = [name for name in store.list("reports") if name.startswith(REPORTS) and name.endswith(".html")]
    return store.read(max(names)) if names else None
