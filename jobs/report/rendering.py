"""The templates, which the report shares with the served page."""

from importlib import metadata

import jinja2

templates = jinja2.Environment(
    loader=jinja2.PackageLoader("nightfill.jobs.report", "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters["number"] = "{:,}".format
templates.filters["percent"] = "{:.1%}".format
templates.globals["version"] = metadata.version("nightfill")
