"""The report's questions on the data and the model. A difference counts only if its interval says so."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from nightfill.jobs.monitoring.status import Status
from nightfill.storage.registry import Evaluation, Training

SYSTEMS = {
    "candidate": "Nightfill",
    "sasrec": "plain SASRec",
    "most_bought": "most bought",
    "trending": "trending",
}
PROBLEMS_SHOWN = 2


type Tone = Literal["good", "bad", "neutral"]


class Bar(NamedTuple):
    name: str
    value: float
    interval: tuple[float, float] | None = None

    @classmethod
    def of(cls, name: str, found: Evaluation) -> Self:
        return cls(name, found.value, (found.low, found.high))


@dataclass(frozen=True)
class Answer:
    question: str
    tone: Tone
    verdict: str
    detail: str
    bars: Sequence[Bar] = ()
    caption: str = "NDCG@10, with 95% intervals"
    figure: str = "{:.3f}"  # how a bar's value is written
    whole: float | None = None  # what a full bar stands for, if not the largest

    @property
    def top(self) -> float:
        return self.whole or max(bar.interval[1] if bar.interval else bar.value for bar in self.bars) or 1


def score(
    training: Training | None, system: str, metric: str = "ndcg@10", protocol: str = "replay"
) -> Evaluation | None:
    rows = training.evaluations if training else []
    return next((e for e in rows if (e.protocol, e.system, e.metric) == (protocol, system, metric)), None)


def freshness(status: Status) -> Answer:
    question, problems = "Is the data fresh?", status.problems
    detail = " ".join(problems[:PROBLEMS_SHOWN])
    if len(problems) > PROBLEMS_SHOWN:
        detail += f" `nightfill status` names {len(problems) - PROBLEMS_SHOWN} more."
    if status.stale:
        return Answer(question, "bad", "No", detail)
    detail = f"The tables show the shop at the end of {status.published_day}. {detail}"
    if status.missing_days:
        detail += f" {count(len(status.missing_days), 'day')} in the last four weeks had no delivery."
    if problems or status.missing_days:
        return Answer(question, "neutral", "Yes, with faults", detail)
    return Answer(question, "good", "Yes", detail)


def accuracy(bundle: Training | None) -> Answer:
    question = "Is the model better than simple rules and plain SASRec?"
    scores = [(name, found) for system, name in SYSTEMS.items() if (found := score(bundle, system))]
    if len(scores) < 2 or not score(bundle, "candidate"):
        return _unknown(question, bundle, "the lists come from a simple rule")
    (_, ours), *rivals = scores
    ahead = [name for name, rival in rivals if ours.low > rival.high]
    behind = [name for name, rival in rivals if ours.high < rival.low]
    level = [name for name, _ in rivals if name not in ahead + behind]
    findings = {"Clearly ahead of": ahead, "Clearly behind": behind, "Within chance of": level}
    detail = " ".join(f"{finding} {_in_words(names)}." for finding, names in findings.items() if names)
    detail += f" Judged on {count(ours.queries, 'visit')} that the model had not seen."
    bars = [Bar.of(*each) for each in scores]
    if behind:
        return Answer(question, "bad", "No", detail, bars)
    if level:
        return Answer(question, "neutral", "Partly" if ahead else "Too close to call", detail, bars)
    return Answer(question, "good", "Yes", detail, bars)


def enrichment(bundle: Training | None) -> Answer:
    question, lift = "Does enrichment help on this shop?", score(bundle, "enrichment_lift")
    if lift is None:
        return _unknown(question, bundle, "no gaps are filled")
    without = score(bundle, "candidate_without_fills")
    systems = {"candidate": "with fills", "candidate_without_fills": "without"}
    bars = [Bar.of(name, found) for system, name in systems.items() if (found := score(bundle, system))]
    detail = (
        f"On the same visits, fills change the lists' score by {lift.value:+.4f} "
        f"(95% interval: {lift.low:+.4f} to {lift.high:+.4f})."
    )
    if without and without.value:
        detail += f" That is {abs(lift.value) / without.value:.1%} of it."
    if lift.low > 0:
        return Answer(question, "good", "Yes", detail, bars)
    if lift.high < 0:
        return Answer(question, "bad", "No, it hurts", detail, bars)
    return Answer(question, "neutral", "Not measurably", f"{detail} It could be chance.", bars)


def _unknown(question: str, bundle: Training | None, meanwhile: str) -> Answer:
    detail = "The current model has no scores." if bundle else f"No model is trained yet, so {meanwhile}."
    return Answer(question, "neutral", "Not known yet", detail)


def _in_words(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
