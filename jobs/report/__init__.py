"""The HTML report: one page that needs nothing but itself."""

from nightfill.jobs.report.page import write_report

__all__ = ["write_report"]
