"""The three questions that open the report, in a shop's words."""

import math
from typing import Any

from sqlalchemy import Row

from nightfill.jobs.report.answers import Answer, Bar, Tone, count, score
from nightfill.jobs.report.foresight import RULES, Foresight
from nightfill.jobs.report.published import Picks, Rows
from nightfill.models.evaluation.experiment import FEWEST_BUYERS, LIFT
from nightfill.storage.registry import Training

OURS = "Nightfill"


def purchases_held(foresight: Foresight | None, bundle: Training | None) -> Answer:
    question = "Did the lists hold what shoppers bought next?"
    if not foresight:
        return _in_replay(question, bundle)
    ours, (best, rival) = foresight.lists["for_you"], next(iter(foresight.rules.items()))
    lead, detail = ours.purchases - rival.purchases, ""
    for currency in foresight.currencies[:1]:
        which = f" in {currency}" if currency and len(foresight.currencies) > 1 else ""
        detail = f"They held {ours.revenue[currency]:.1%} of the revenue{which}. "
    detail += f"The best simple rule, {RULES[best]}, would have held {rival.purchases:.1%} of purchases"
    detail += "".join(f" and {rival.revenue[name]:.1%} of the revenue" for name in foresight.currencies[:1])
    tone, finding = _finding(lead - foresight.margin, lead + foresight.margin)
    shares = {OURS: ours} | {RULES[name]: theirs for name, theirs in foresight.rules.items()}
    bars = [Bar(name, each.purchases) for name, each in shares.items()]
    verdict = f"{ours.purchases:.1%} of purchases"
    return Answer(question, tone, verdict, f"{detail}. {finding}", bars, "Next-day purchases held", "{:.1%}")


def _in_replay(question: str, bundle: Training | None) -> Answer:
    """Until a second night has been run, the training's replay is all that there is."""
    rules = {RULES[name]: found for name in RULES if (found := score(bundle, name, "hr@10"))}
    ours = score(bundle, "for_you", "hr@10", "lists") or score(
        bundle, "candidate", "hr@10"
    )  # of an older one
    if not (ours and rules):
        return Answer(question, "neutral", "Not known yet", "It is counted from the second night on.")
    best = max(rules, key=lambda name: rules[name].value)
    tone, finding = _finding(ours.low - rules[best].high, ours.high - rules[best].low)
    detail = (
        f"In a replay of {count(ours.queries, 'visit')}, that many bought something from their list of ten. "
        f"The best simple rule, {best}, reached {rules[best].value:.1%}. {finding} "
        "Purchases and revenue are counted from the second night on."
    )
    bars = [Bar.of(name, found) for name, found in ({OURS: ours} | rules).items()]
    return Answer(
        question, tone, f"In {ours.value:.1%} of visits", detail, bars, "With 95% intervals", "{:.1%}"
    )


def _finding(low: float, high: float) -> tuple[Tone, str]:
    if low > 0:
        return "good", "The lists are clearly ahead."
    if high < 0:
        return "bad", "The lists are clearly behind."
    return "neutral", "The difference could be chance."


def novelty(picks: Picks | None, foresight: Foresight | None) -> Answer:
    question = "Are they repeats, or new items?"
    if not (picks and picks.picks):
        return Answer(question, "neutral", "Not known yet", "It is counted from the next night's lists.")
    share = picks.repeats / picks.picks
    detail = (
        f"That much of `for_you` is what the shopper has bought before, and {picks.with_nothing_new:,} of "
        f"{count(picks.shoppers, 'shopper')} find nothing else in it. `new_for_you` holds only new items."
    )
    bars = [Bar("in the lists", share)]
    if foresight:
        bars.append(Bar("in what was bought", foresight.bought.repeats / foresight.bought.count))
    return Answer(question, "neutral", f"{share:.0%} repeats", detail, bars, "Share of repeats", "{:.0%}", 1)


def earnings(experiment: Rows, is_on: bool) -> Answer:
    """It goes by revenue in the most used currency, and by orders only where there are no prices."""
    question = "Do the lists make money?"
    if not experiment:
        advice = (
            "Shoppers might have bought the same anyway. Set `experiment.holdout = 0.1` to find out: "
            "a tenth of them then get plain best sellers."
        )
        return Answer(
            question, "neutral", "Not measured", "It starts with the next night." if is_on else advice
        )
    row = next((row for row in experiment if row.metric == "net_revenue"), experiment[0])
    ended = "" if is_on else f" The holdout ended on {row.through}."
    if row.low is None:
        detail = f"The holdout counts from {row.since}. It needs {FEWEST_BUYERS} buyers in each group.{ended}"
        return Answer(question, "neutral", "Too early to tell", detail)
    tone, _ = _finding(row.low, row.high)
    lift, low, high = (value / row.control for value in (row.difference, row.low, row.high))
    what = (
        "Orders"
        if row.metric == "orders"
        else f"Net revenue in {row.currency}"
        if row.currency
        else "Net revenue"
    )
    detail = (
        f"{what} per shopper: {lift:+.1%} against plain best sellers "
        f"(95% interval: {low:+.1%} to {high:+.1%})."
        f"{_outlook(row) if is_on and tone == 'neutral' else ended}"
    )
    verdict = {"good": f"Yes, {lift:+.1%}", "bad": f"No, {lift:+.1%}", "neutral": "No clear difference"}[tone]
    bars = [Bar("with the lists", row.treated), Bar("held out", row.control)]
    return Answer(question, tone, verdict, detail, bars, f"Per shopper since {row.since}", "{:,.2f}")


def _outlook(row: Row[Any]) -> str:
    if row.days_left is None:
        return " After a week, this will say how long an answer is likely to take."
    if math.isinf(row.days_left):
        return f" With this many shoppers held out, a lift of {LIFT:.0%} is unlikely ever to show."
    if row.days_left > 365:
        return f" A lift of {LIFT:.0%} would take over a year to show."
    if not row.days_left:
        return f" A lift of {LIFT:.0%} would probably have shown by now."
    return f" A lift of {LIFT:.0%} would probably show within {count(int(row.days_left), 'more day')}."
