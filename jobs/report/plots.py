"""The report's plots, each as the address of an SVG image, or None if there is nothing to draw.

A shop's own text never enters a plot, where it would be read as mathtext or lack a glyph.
"""

import base64
import io
from collections.abc import Mapping, Sequence
from datetime import date, timedelta

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nightfill.jobs.monitoring.volumes import Volume
from nightfill.jobs.report.answers import SYSTEMS, score
from nightfill.jobs.report.published import Rows
from nightfill.storage.registry import Evaluation, Training

OBSERVED, PALE, INFERRED, RED = "#2457a6", "#7fa4df", "#b45309", "#b42318"
INK, GREY, RULE = "#4b5565", "#7c8594", "#e4e7ec"
STYLES = {
    "candidate": (OBSERVED, "o"),
    "sasrec": ("#0e8a7d", "s"),
    "most_bought": ("#7a4fb5", "D"),
    "trending": (GREY, "^"),
}
GAP_BINS = {"1": 1, "2-3": 2, "4-7": 4, "8-14": 8, "15-30": 15, "31-90": 31, "91+": 91}
MOST_DAYS, MOST_WEEKS = 400, 12


def scores(trainings: Sequence[Training]) -> str | None:
    scored = [training for training in trainings if score(training, "candidate")][-MOST_WEEKS:]
    if not scored:
        return None
    axes = _weeks(scored, "NDCG@10")
    for number, (system, name) in enumerate(SYSTEMS.items()):
        # An older training may lack a system.
        if places := [week + 0.14 * (number - 1.5) for week, t in enumerate(scored) if score(t, system)]:
            _intervals(axes, places, _scores(scored, system), *STYLES[system], label=name)
    axes.set_ylim(bottom=0)
    _legend(axes)
    return _image(axes)


def lifts(trainings: Sequence[Training]) -> str | None:
    scored = [training for training in trainings if score(training, "enrichment_lift")][-MOST_WEEKS:]
    if not scored:
        return None
    axes = _weeks(scored, "change in NDCG@10")
    axes.axhline(0, color=INK, linewidth=1)
    _intervals(axes, range(len(scored)), _scores(scored, "enrichment_lift"), INFERRED, "o")
    reach = 1.1 * max(map(abs, axes.get_ylim()))
    axes.set_ylim(-reach, reach)
    return _image(axes)


def calibration(bundle: Training | None) -> str | None:
    tenths = [e for e in (bundle.evaluations if bundle else []) if e.protocol == "calibration"]
    confidence = {e.system: e.value for e in tenths if e.metric == "confidence"}
    right = [e for e in tenths if e.metric == "right"]
    if not right:
        return None
    axes = _axes("confidence", "share that were right")
    top = 1.05 * max(0.01, *confidence.values(), *(e.high for e in right))
    axes.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=1, label="ideal")
    _intervals(
        axes, [confidence[e.system] for e in right], right, INFERRED, "o", label="a tenth of the fills"
    )
    axes.set(xlim=(0, top), ylim=(0, top))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5]))
        axis.set_major_formatter(ticker.PercentFormatter(1, decimals=0 if top > 0.1 else 1))
    _legend(axes)
    return _image(axes)


def gap_lengths(gaps: Rows) -> str | None:
    if not gaps:
        return None
    edges = [*GAP_BINS.values(), np.inf]
    counts, _ = np.histogram([row.days for row in gaps], edges, weights=[row.gaps for row in gaps])
    axes = _axes("days between two visits", "gaps")
    axes.bar(list(GAP_BINS), counts, color=OBSERVED)
    axes.tick_params("x", labelsize=8.5)
    _whole_numbers(axes)
    return _image(axes)


def events_by_day(days: Rows) -> str | None:
    return _image(_by_day({row.day: row.events for row in days}, "events", OBSERVED)) if days else None


def rejects_by_day(days: Rows) -> str | None:
    return _image(_by_day({row.day: row.rejected for row in days}, "rows", RED)) if days else None


def recent_volumes(volumes: Sequence[Volume]) -> str | None:
    if not any(volume.events or volume.usual for volume in volumes):
        return None
    axes = _by_day({volume.day: volume.events for volume in volumes}, "events", PALE)
    usual = np.array([volume.usual for volume in volumes], float)
    days = np.array([volume.day for volume in volumes], "datetime64[D]")
    axes.plot(days, usual, "_", color=INK, markeredgewidth=1.5, label="usual for the weekday")
    _legend(axes)
    return _image(axes)


def _by_day(counts: Mapping[date, int], up: str, color: str) -> Axes:
    """The last MOST_DAYS days at most, so that one stray old date cannot squash the rest."""
    last = max(counts)
    span = max(7, *((last - day).days + 1 for day in counts if (last - day).days < MOST_DAYS))
    days = [last - timedelta(days=back) for back in reversed(range(span))]
    edges = np.array([*days, last + timedelta(days=1)], "datetime64[h]") - np.timedelta64(12, "h")
    axes = _axes("", up)
    axes.stairs([counts.get(day, 0) for day in days], edges, fill=True, color=color)
    axes.margins(x=0.02)
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    _whole_numbers(axes)
    return axes


def _axes(across: str, up: str) -> Axes:
    # Small enough for its lettering to stay legible at a phone's width.
    axes = Figure((4, 2.7), layout="constrained").subplots()
    axes.set_xlabel(across, color=INK)
    axes.set_ylabel(up, color=INK)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(GREY)
    axes.tick_params(length=0, labelcolor=INK, labelsize=9.5, pad=5)
    axes.grid(axis="y", color=RULE)
    axes.set_axisbelow(True)
    return axes


def _weeks(trainings: Sequence[Training], up: str) -> Axes:
    axes = _axes("trained through", up)
    places = range(len(trainings) - 1, -1, -1 - (len(trainings) - 1) // 3)
    axes.set_xticks(places, [str(trainings[place].trained_through) for place in places], fontsize=8.5)
    axes.set_xlim(-0.6, len(trainings) - 0.4)
    return axes


def _scores(trainings: Sequence[Training], system: str) -> list[Evaluation]:
    return [found for training in trainings if (found := score(training, system))]


def _intervals(
    axes: Axes, places: Sequence[float], rows: Sequence[Evaluation], color: str, marker: str, label: str = ""
) -> None:
    axes.vlines(places, [row.low for row in rows], [row.high for row in rows], color=color, linewidth=1.4)
    axes.plot(places, [row.value for row in rows], marker, color=color, markersize=5, label=label)


def _legend(axes: Axes) -> None:
    axes.legend(
        loc="lower center", bbox_to_anchor=(0.47, 1), ncols=4, frameon=False, fontsize=8.5, labelcolor=INK,
        columnspacing=0.6, handletextpad=0,
    )  # fmt: skip


def _whole_numbers(axes: Axes) -> None:
    axes.yaxis.set_major_locator(ticker.MaxNLocator(5, integer=True, steps=[1, 2, 5]))
    axes.yaxis.set_major_formatter("{x:,.0f}")


def _image(axes: Axes) -> str:
    figure, svg = axes.get_figure(root=True), io.BytesIO()
    assert figure
    figure.savefig(svg, format="svg", transparent=True)
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
