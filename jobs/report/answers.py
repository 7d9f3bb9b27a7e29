"""The three questions that open the report. A difference counts only if its interval says so."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from nightfill.jobs.monitoring.status import Status
from nightfill.storage.registry import Evaluation, Training

SYSTEMS = {"candidate": "Nightfill", "sasrec": "plain SASRec", "trending": "trending"}
PROBLEMS_SHOWN = 2


@dataclass(frozen=True)
class Answer:
    question: str
    tone: Literal["good", "bad", "neutral"]
    verdict: str
    detail: str
    scores: Sequence[tuple[str, Evaluation]] = ()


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
        detail += f" {_count(len(status.missing_days), 'day')} in the last four weeks had no delivery."
    if problems or status.missing_days:
        return Answer(question, "neutral", "Yes, with faults", detail)
    return Answer(question, "good", "Yes", detail)


def accuracy(bundle: Training | None) -> Answer:
    question = "Are the lists better than trending and plain SASRec?"
    scores = [(name, found) for system, name in SYSTEMS.items() if (found := score(bundle, system))]
    if len(scores) < len(SYSTEMS):
        return _unknown(question, bundle, "the lists come from a simple rule")
    (_, ours), *rivals = scores
    ahead = [name for name, rival in rivals if ours.low > rival.high]
    behind = [name for name, rival in rivals if ours.high < rival.low]
    level = [name for name, _ in rivals if name not in ahead + behind]
    findings = {"Clearly ahead of": ahead, "Clearly behind": behind, "Within chance of": level}
    detail = " ".join(f"{finding} {' and '.join(names)}." for finding, names in findings.items() if names)
    detail += f" Judged on {_count(ours.queries, 'visit')} that the model had not seen."
    if behind:
        return Answer(question, "bad", "No", detail, scores)
    if level:
        return Answer(question, "neutral", "Partly" if ahead else "Too close to call", detail, scores)
    return Answer(question, "good", "Yes", detail, scores)


def enrichment(bundle: Training | None) -> Answer:
    question, lift = "Does enrichment help on this shop?", score(bundle, "enrichment_lift")
    if lift is None:
        return _unknown(question, bundle, "no gaps are filled")
    without = score(bundle, "candidate_without_fills")
    systems = {"candidate": "with fills", "candidate_without_fills": "without"}
    scores = [(name, found) for system, name in systems.items() if (found := score(bundle, system))]
    detail = (
        f"On the same visits, fills change the lists' score by {lift.value:+.4f} "
        f"(95% interval: {lift.low:+.4f} to {lift.high:+.4f})."
    )
    if without and without.value:
        detail += f" That is {abs(lift.value) / without.value:.1%} of it."
    if lift.low > 0:
        return Answer(question, "good", "Yes", detail, scores)
    if lift.high < 0:
        return Answer(question, "bad", "No, it hurts", detail, scores)
    return Answer(question, "neutral", "Not measurably", f"{detail} It could be chance.", scores)


def _unknown(question: str, bundle: Training | None, meanwhile: str) -> Answer:
    detail = "The current model has no scores." if bundle else f"No model is trained yet, so {meanwhile}."
    return Answer(question, "neutral", "Not known yet", detail)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
