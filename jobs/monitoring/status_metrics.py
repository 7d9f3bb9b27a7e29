"""A status as Prometheus gauges. What is not known yet has no sample."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from nightfill.jobs.monitoring.status import Status


@dataclass(eq=False)
class StatusMetrics(Collector):
    status: Status

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, meaning, value in self._figures():
            yield GaugeMetricFamily(f"nightfill_{name}", meaning, value)
        failed = GaugeMetricFamily("nightfill_step_failed", "1 while its failure stands.", labels=["step"])
        took = GaugeMetricFamily("nightfill_step_seconds", "How long its last run took.", labels=["step"])
        for run in self.status.last_runs:
            failed.add_metric([run.step], run in self.status.failed_runs)
            if run.seconds is not None:
                took.add_metric([run.step], run.seconds)
        yield from (failed, took)

    def _figures(self) -> list[tuple[str, str, float | None]]:
        status = self.status
        volume, hits, age = next(reversed(status.volumes), None), status.hits, status.bundle_age_days
        published = status.published_at.timestamp() if status.published_at else None
        return [
            ("problems", "How many things need attention.", len(status.problems)),
            ("stale", "1 if a night or its delivery is overdue.", status.stale),
            ("published_timestamp_seconds", "When the last good night was published.", published),
            ("days_behind", "Days from the published day to yesterday.", status.days_behind),
            ("missing_days", "Days with no delivery in the last four weeks.", len(status.missing_days)),
            ("failed_files", "Files that could not be read.", len(status.failed_files)),
            ("bundle_age_seconds", "Time since the bundle was trained.", age and age * 86400),
            ("day_events", "Events on the published day.", volume.events if volume else None),
            ("day_usual_events", "The usual for that weekday.", volume.usual if volume else None),
            ("unknown_item_ratio", "Events on items that are new to the bundle.", status.unknown_item_share),
            ("day_purchases", "Purchases on the latest day counted.", hits.purchases if hits else None),
            ("day_hits", "Those that were in the lists published before.", hits.hits if hits else None),
        ]
