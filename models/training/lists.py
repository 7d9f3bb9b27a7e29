"""What a training does for the lists that are served: it fits their corrections, and scores each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from nightfill.models.data.gaps import NO_FILLS
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.splits import Cases
from nightfill.models.evaluation.metrics import K, Scores
from nightfill.models.lists.corrections import Corrections
from nightfill.models.lists.records import Records
from nightfill.models.lists.rule import BUY_AGAIN, FOR_YOU, Rule
from nightfill.models.lists.shopper_lists import ShopperLists
from nightfill.models.ranking.model import Model
from nightfill.models.training.bundle import Bundle
from nightfill.models.training.gate import Challenger, Comparison
from nightfill.models.training.periods import Periods

Rules = Callable[[Interactions], Sequence[Rule]]  # as they stood in the night that ends that log


def with_lists(
    challenger: Challenger[Bundle], data: Interactions, rules: Rules, repeats: bool
) -> Challenger[Bundle]:
    bundle, periods = challenger.bundle, Periods.of(data)
    scores = score_served_lists(bundle.judged.bind(data.catalog), periods.judged_nights(data), rules, repeats)
    return replace(
        challenger,
        bundle=replace(bundle, corrections=Corrections().fit(data)),
        comparisons=[*challenger.comparisons, Comparison("lists", periods.judge_from, periods.last, scores)],
    )


def score_served_lists(
    model: Model | None, nights: Iterable[Cases], rules: Rules, repeats: bool, baseline: str = "trending"
) -> dict[str, Scores]:
    """Each on the purchases that it is for: all of them, the repeats, or the items new to the shopper."""
    parts: dict[str, list[Scores]] = {}
    for cases in nights:
        lists, users, tonight = (
            ShopperLists(cases.data, model, repeats, baseline),
            cases.gaps.user,
            rules(cases.data),
        )
        fills = lists.ranker.readable_fills(users) if lists.ranker else NO_FILLS
        picks = lists.pick(Records(cases.data), users, tonight, fills)
        for rule in tonight:
            asked = cases if rule.base == FOR_YOU else cases.with_answers(repeated=rule.base == BUY_AGAIN)
            parts.setdefault(rule.name, []).append(
                Scores.of(asked, picks[rule.name].ranking.closed_up(K).items)
            )
    return {name: Scores.joined(scores) for name, scores in parts.items()}
