"""Load what is new in the inbox, the catalog folder and the SQL sources into the lake."""

import logging

from nightfill.home import Home
from nightfill.jobs.intake.changed_settings import refuse_changed_settings
from nightfill.jobs.intake.extraction import extracted
from nightfill.jobs.intake.loading import load
from nightfill.jobs.intake.survey import Survey
from nightfill.jobs.steps import step
from nightfill.storage.deliveries import Delivery
from nightfill.storage.pseudonyms import pseudonym_key

log = logging.getLogger(__name__)


@step
def ingest(home: Home) -> list[Delivery]:
    """Return the new deliveries, failed ones too."""
    pseudonym_key(home)  # a lost key must show now, not with the next file
    with home.lake.transaction() as lake, extracted(home, lake) as pieces:
        refuse_changed_settings(home, lake)
        survey = Survey(home, lake, pieces)
        if survey.unread:
            log.info("Reading %s new file(s)", f"{len(survey.unread):,}")
            known = dict(lake.commit.facts)
            new = load(home, lake, survey, survey.unread).deliveries
            # What a new file proves, such as the order of its source's dates, may let an earlier one load.
            if lake.commit.facts != known and any(d.status == "failed" for d in survey.deliveries):
                survey = Survey(home, lake, pieces, retry_failed=True)
                new = [d for d in new if d.status == "loaded"] + load(
                    home, lake, survey, survey.unread
                ).deliveries
            return new
        if survey.deliveries != lake.deliveries:
            lake.save_deliveries(survey.deliveries)
        log.info("No new files")
        return []
