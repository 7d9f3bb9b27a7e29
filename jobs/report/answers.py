"""The three questions that open the report. A difference counts only if its interval says so."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from nightfill.jobs.status import Status
from nightfill.storage.registry import Evaluation, Training

SYSTEMS = {"candidate": "Nightfill", "sasrec": "plain SASRec", "trending": "trending"}
QUIET_DAYS = 3  # a weekend with no events is no cause for alarm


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
    question, night = "Is the data fresh?", status.published_day
    if night is None:
        return Answer(question, "bad", "No", "Nothing is published yet. Run a night first.")
    late, faults = [], []
    if status.days_behind:
        late.append(f"That is {_count(status.days_behind, 'day')} behind.")
    if status.last_event_day is None:
        late.append("No events have been loaded.")
    elif (night - status.last_event_day).days > QUIET_DAYS:
        late.append(f"No events have arrived for the days after {status.last_event_day}.")
    if status.failed_files:
        faults.append(f"{_count(len(status.failed_files), 'file')} could not be read.")
    faults += [f"The last {run.step} failed." for run in status.last_runs if run.status == "failed"]
    detail = " ".join([f"The tables show the shop at the end of {night}.", *late, *faults])
    if late:
        return Answer(question, "bad", "No", detail)
    if faults:
        return Answer(question, "neutral", "Yes, with faults", detail)
    return Answer(question, "good", "Yes", f"{detail} The last event is from {status.last_event_day}.")


def accuracy(bundle: Training | None) -> Answer:
    question = "Are the lists better than trending and plain SASRec?"
    scores = [(name, found) for system, name in SYSTEMS.items() if (found := score(bundle, system))]
    if len(scores) < len(SYSTEMS):
        return _unknown(question, bundle, "the lists are trending items")
    (_, ours), *rivals = scores
    ahead = [name for name, rival in rivals if ours.low > rival.high]
    behind = [name for name, rival in rivals if ours.high < rival.low]
    level = [name for name, _ in rivals if name not in ahead + behind]
    findings = {"Clearly ahead of": ahead, "Clearly behind": behind, "Within chance of": level}
    detail = " ".join(f"{finding} {' and '.join(names)}." for finding, names in findings.items() if names)
    detail += f" Judged on {_count(ours.queries, 'visit')} from {ours.period_start} to {ours.period_end}."
    if behind:
        return Answer(question, "bad", "No", detail, scores)
    if level:
        return Answer(question, "neutral", "Partly" if ahead else "Too close to call", detail, scores)
    return Answer(question, "good", "Yes", detail, scores)


def enrichment(bundle: Training | None) -> Answer:
    question, lift = "Does enrichment help on this shop?", score(bundle, "enrichment_lift")
    if lift is None:
        return _unknown(question, bundle, "no gaps are filled")
    systems = {"candidate": "with fills", "candidate_without_fills": "without"}
    scores = [(name, found) for system, name in systems.items() if (found := score(bundle, system))]
    detail = (
        f"On the same visits, fills change the lists' score by {lift.value:+.4f} "
        f"(95% interval: {lift.low:+.4f} to {lift.high:+.4f})."
    )
    if lift.low > 0:
        return Answer(question, "good", "Yes", detail, scores)
    if lift.high < 0:
        return Answer(question, "bad", "No, it hurts", detail, scores)
    return Answer(question, "neutral", "Not measurably", f"{detail} That could be chance.", scores)


def _unknown(question: str, bundle: Training | None, meanwhile: str) -> Answer:
    detail = "The current model has no scores." if bundle else f"No model is trained yet, so {meanwhile}."
    return Answer(question, "neutral", "Not known yet", detail)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
