"""Filling the template."""

from datetime import datetime
from importlib import metadata
from zoneinfo import ZoneInfo

import jinja2

from nightfill.home import Home
from nightfill.jobs.monitoring.status import status
from nightfill.jobs.report import answers, plots
from nightfill.jobs.report.published import read_published
from nightfill.jobs.steps import step
from nightfill.storage.address import Address

templates = jinja2.Environment(
    loader=jinja2.PackageLoader("nightfill.jobs.report", "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters["number"] = "{:,}".format


@step
def write_report(home: Home) -> Address:
    """Write today's report. It names shoppers, so the step's lock keeps it from outliving their erasure."""
    found, now = status(home), datetime.now(ZoneInfo(home.settings.shop.timezone))
    published = read_published(home) if found.published_day else None
    page = templates.get_template("page.html").render(
        shop=home.root.name,
        now=now,
        version=metadata.version("nightfill"),
        status=found,
        published=published,
        trainings=home.registry.load().history,
        answers=[
            answers.freshness(found),
            answers.accuracy(found.bundle),
            answers.enrichment(found.bundle),
        ],
        score=answers.score,
        plots=plots,
    )
    home.store.write(name := f"reports/report-{now.date()}.html", page.encode())
    return home.root / name
