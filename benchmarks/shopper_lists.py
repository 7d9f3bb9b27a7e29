"""The lists that need a bundle: the shoppers' beside the best simple rule, and `similar` with its fills.

The model is trained once, and each rule is tuned, on the days before the scored ones.
"""

import time
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from benchmarks.common import parser, print_rows, quietly
from benchmarks.data import DATA_SETS, load
from benchmarks.lists import CHOOSING_DAYS, QUERIES_A_DAY, Row, compared, item_nights
from benchmarks.rival_models import RIVALS, Rows, ranked
from benchmarks.tuning import Cache, Settings, add_cache_option, tune
from nightfill.list_names import BASES
from nightfill.models.data.gaps import NO_FILLS, Gaps
from nightfill.models.data.interactions import Interactions, to_day
from nightfill.models.data.splits import Cases, replay
from nightfill.models.evaluation.metrics import K, Scores
from nightfill.models.features.extractor import FeatureExtractor
from nightfill.models.lists.corrections import Corrections
from nightfill.models.lists.item_lists import ANCHORS_AT_ONCE, SIMILAR, DatedFills, ItemLists, fit_item_list
from nightfill.models.lists.records import Records, look_up
from nightfill.models.lists.rule import BUY_AGAIN, FOR_YOU, NEW_FOR_YOU, Rule
from nightfill.models.lists.shopper_lists import KEEPS_BUYING, ShopperLists
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.recipe import RECIPES
from nightfill.models.training.bundle import Bundle
from nightfill.models.training.challenger import train_challenger
from nightfill.models.training.lists import score_served_lists

MAX_ALIKE, RARE_BUYERS, SHARD = 2, 10, 500
RULES = [Rule(base, base, K, MAX_ALIKE) for base in BASES]
RIVALS_OF = {
    FOR_YOU: ["Own frequency"],
    BUY_AGAIN: ["Own frequency"],
    NEW_FOR_YOU: ["Own frequency", "item-kNN"],
}


def rule_scores(nights: list[Cases], base: str, rival: str, settings: Settings) -> Scores:
    """The rule is refitted each week. For `buy_again` it has the same items to choose from as ours."""
    fitting = {name: value for name, value in settings.items() if name != "memory"}
    fitted, parts = cache(lambda week: RIVALS[rival].fit(Rows.of(nights[7 * week].data), **fitting)), []
    for number, cases in enumerate(nights):
        scorer, times = fitted(number // 7), Records(cases.data).purchases

        def among_repeats(
            rows: Rows, users: np.ndarray, memory: float, scorer=scorer, times=times
        ) -> np.ndarray:
            return scorer(rows, users, memory) + 1000 * (times[users].toarray() >= KEEPS_BUYING).astype("f")

        chosen = among_repeats if base == BUY_AGAIN else scorer
        items = ranked(chosen, Rows.of(cases.data), cases, settings["memory"], base != NEW_FOR_YOU)
        if base == BUY_AGAIN:
            items = np.where(look_up(times, cases.gaps.user[:, None], items) >= KEEPS_BUYING, items, -1)
        parts.append(Scores.of(cases if base == FOR_YOU else cases.with_answers(base == BUY_AGAIN), items))
    return Scores.joined(parts)


def shoppers(data: Interactions, first: int, model: Model) -> Iterator[Row]:
    choosing, scored = (
        [cases.at_most(QUERIES_A_DAY) for cases in replay(data, *days)]
        for days in ((first - CHOOSING_DAYS, first - 1), (first, data.last_day))
    )
    limits = [Rule(f"max_alike = {limit}", FOR_YOU, K, limit) for limit in (3, 10)]
    ours = score_served_lists(model, scored, lambda _: RULES + limits, True)
    for base, rivals in RIVALS_OF.items():
        tuned = []
        for rival in rivals:

            def quality(settings: Settings, base: str = base, rival: str = rival) -> float:
                return float(rule_scores(choosing, base, rival, settings).ndcg.mean())

            best = tune(quality, RIVALS[rival].grid, RIVALS[rival].start)
            tuned.append((quality(best), rival, best))
        _, rival, best = max(tuned, key=lambda found: found[0])
        theirs = rule_scores(scored, base, rival, best)
        yield compared(f"{base}, NDCG@10", f"{rival} {best}", theirs.user, ours[base].ndcg, theirs.ndcg)
    for rule in limits:
        theirs = ours[rule.name]
        yield compared("for_you, NDCG@10", rule.name, theirs.user, ours[FOR_YOU].ndcg, theirs.ndcg)


def fills(data: Interactions, first: int, model: Model) -> Iterator[Row]:
    """One fill for each gap that closed before the scored days, as a night makes by default."""
    past, corrections = data.before(first), Corrections()
    fit_item_list(corrections.similar, SIMILAR, past)
    gaps = Gaps.between_sessions(past, np.arange(len(past.user_ids)))
    items = Ranker(model, past).fill(gaps, 1).items[:, 0]
    guessed = DatedFills(gaps.user[items >= 0], items[items >= 0], gaps.last[items >= 0])
    found: list[list[Scores]] = [[], []]
    buyers = []
    for cases, anchors in item_nights(data, SIMILAR, range(first, data.last_day + 1)):
        extractor = FeatureExtractor(cases.data)
        buyers.append(extractor.sales.buyers[anchors])
        for parts, given in zip(found, (guessed, None), strict=True):
            listed = ItemLists(extractor, given).rank(anchors, corrections.of_item_lists, K)[SIMILAR]
            parts.append(Scores.of(cases, listed[0]))
    rare = np.concatenate(buyers) <= RARE_BUYERS
    for label, rows in {"all items": rare | ~rare, f"items with up to {RARE_BUYERS} buyers": rare}.items():
        filled, plain = (Scores.joined(parts)[rows] for parts in found)
        yield compared(f"similar, NDCG@10, {label}", "without fills", plain.user, filled.ndcg, plain.ndcg)


def times(data: Interactions, first: int, model: Model) -> Iterator[Row]:
    """The processor's seconds for everyone's lists, with no reading or writing."""
    past, corrections = data.before(first), Corrections()
    lists, everyone = ShopperLists(past, model), np.unique(past.user)
    assert lists.ranker
    shards = [
        past.where(np.isin(past.user, users))
        for users in np.array_split(everyone, 1 + len(everyone) // SHARD)
    ]

    def one(shards: list[Interactions]) -> None:
        for theirs in shards:
            lists.ranker.for_others(theirs).recommend(np.unique(theirs.user), K, NO_FILLS)

    def five(shards: list[Interactions], items: int) -> None:
        for theirs in shards:
            records, users = Records(theirs), np.unique(theirs.user)
            picks = lists.pick(records, users, RULES, NO_FILLS)
            for rule in RULES:
                lists.rows(records, users, rule, picks[rule.name], corrections.due)
        related, anchors = ItemLists(lists.extractor), np.flatnonzero(past.seen)[:items]
        for batch in np.array_split(anchors, 1 + len(anchors) // ANCHORS_AT_ONCE):
            related.rank(batch, corrections.of_item_lists, K)

    five(shards[:1], 1)
    seconds = []
    for work in (partial(five, shards, len(data.catalog)), partial(one, shards)):
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
    yield [
        "all five lists, seconds",
        len(everyone),
        *(f"{s:.1f}" for s in seconds),
        f"{seconds[0] / seconds[1]:.2f}",
        "one",
    ]


if __name__ == "__main__":
    options, jobs = add_cache_option(parser(__doc__)), {job.__name__: job for job in (shoppers, fills, times)}
    options.add_argument("--jobs", nargs="+", choices=jobs, default=list(jobs))
    options.add_argument("--max-epochs", type=int, help="of the networks")
    given, recipe = options.parse_args(), RECIPES["default"]
    recipe = recipe.with_networks(max_epochs=given.max_epochs) if given.max_epochs else recipe
    log, first_day = load(given.folder, given.name), to_day(DATA_SETS[given.name].scored_from)
    files = Cache(given.cache).get(
        ("bundle", given.name),
        lambda: train_challenger(log.before(first_day), recipe, None, given.device, quietly).bundle.files(),
    )
    served = Bundle.load(files, given.device).served.bind(log.catalog)
    rows = [row for job in given.jobs for row in jobs[job](log, first_day, served)]
    print_rows(["Job", "Cases", "Nightfill", "Rule", "Ratio", "The rule"], rows)
