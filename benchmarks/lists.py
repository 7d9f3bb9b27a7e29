"""Item lists, audiences and due days in replay, each beside the best simple rule for its job.

Ours is fitted once, and each rule is tuned, on the days before the scored ones.
"""

from collections.abc import Callable, Iterator
from datetime import date
from functools import cache

import numpy as np
from scipy import sparse

from benchmarks.common import parser, print_rows
from benchmarks.data import DATA_SETS, load
from benchmarks.tuning import Grid, Settings, tune
from nightfill.models.data.arrays import Floats, Ints
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import Interactions, to_day
from nightfill.models.data.splits import Cases
from nightfill.models.evaluation.metrics import K, Scores, estimate
from nightfill.models.features import index
from nightfill.models.features.extractor import FeatureExtractor
from nightfill.models.lists import audience, due, item_lists
from nightfill.models.lists.corrections import Corrections

Row = list[object]
QUERIES_A_DAY, CHOOSING_DAYS, CAMPAIGNS, AUDIENCE_SHARE = 300, 7, 100, 0.05
HALF_LIVES = (3, 7, 14, 30, 60, 120, 365, 10_000)


def compared(job: str, rule: object, unit: Ints, ours: Floats, theirs: Floats) -> Row:
    """The interval of the ratio takes the rule's mean as fixed, and draws the paired differences."""
    lead = estimate(unit, ours - theirs)
    ratio = "{:.2f} ({:.2f} to {:.2f})".format(*(1 + np.array(lead) / theirs.mean()))
    return [job, len(ours), f"{ours.mean():.4g}", f"{theirs.mean():.4g}", ratio, rule]


def item_nights(data: Interactions, name: str, days: range) -> Iterator[tuple[Cases, Ints]]:
    """Each day's queries with their anchors."""
    asked, taken = item_lists.queries(data, name, days[0], days[-1]), data.where(data.target)
    nowhere = np.zeros(len(asked.session), int)
    gaps = Gaps(taken.user[asked.session], asked.anchor, taken.day[asked.session], nowhere)
    for day in np.unique(gaps.first):
        cases = Cases(data.before(day), gaps, asked.answer_query, asked.answer_item)
        cases = cases.where((gaps.first == day) & (cases.answer_counts > 0)).at_most(QUERIES_A_DAY)
        yield cases, cases.gaps.cut


def counted(name: str, cases: Cases, anchors: Ints, settings: Settings) -> Scores:
    """Co-occurrence counts, decayed, discounted by size and popularity, and smoothed by best sellers."""
    data = cases.data.where(cases.data.target)
    group = data.session if name == item_lists.BOUGHT_TOGETHER else data.user
    decay = 0.5 ** ((data.last_day - data.day) / settings["half_life"])
    shape, weights = (
        (group.max() + 1, len(data.catalog)),
        decay / np.bincount(group)[group] ** settings["size"],
    )
    held = sparse.csc_array((np.ones(len(data), bool), (group, data.item)), shape)[:, anchors]
    counts = (
        held.T.astype("f") @ sparse.csr_array((weights.astype("f"), (group, data.item)), shape)
    ).toarray()
    sold = np.bincount(data.item, weights, len(data.catalog)).astype("f")
    scores = (counts + settings["smoothing"] * sold / sold.sum()) / (sold + 1) ** settings["discount"]
    scores[:, ~Eligibility.for_lists(data).items], scores[np.arange(len(anchors)), anchors] = -1, -1
    best = np.argpartition(-scores, K)[:, :K]
    return Scores.of(cases, np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1))


def item_list(data: Interactions, first: int, corrections: Corrections, name: str) -> Iterator[Row]:
    item_lists.fit_item_list(corrections.of_item_lists[name], name, data.before(first))
    choosing = list(item_nights(data, name, range(first - CHOOSING_DAYS, first)))
    scored = list(item_nights(data, name, range(first, data.last_day + 1)))

    def rule(nights: list[tuple[Cases, Ints]], settings: Settings) -> Scores:
        return Scores.joined([counted(name, *night, settings) for night in nights])

    def listed(cases: Cases, anchors: Ints) -> Scores:
        lists = item_lists.ItemLists(FeatureExtractor(cases.data))
        return Scores.of(cases, lists.rank(anchors, corrections.of_item_lists, K)[name][0])

    plain: Settings = {"half_life": 10_000, "size": 0, "smoothing": 1e-3, "discount": 0}
    grid: Grid = {"half_life": HALF_LIVES, "size": (0, 0.5, 1), "discount": (0, 0.25, 0.5)}
    grid = {**grid, "smoothing": (1e-3, 3, 30, 300, 3000)}
    if name == item_lists.SIMILAR:  # item-kNN. With less of a discount, it would list the best sellers
        plain, grid = plain | {"discount": 0.5}, {**grid, "discount": (0.25, 0.5), "smoothing": (1e-3,)}
    best = tune(lambda settings: rule(choosing, settings).ndcg.mean(), grid, plain | {"half_life": 30})
    ours = Scores.joined([listed(*night) for night in scored])
    for label, settings in {"plain counts": plain, f"tuned counts {best}": best}.items():
        yield compared(f"{name}, NDCG@10", label, ours.user, ours.ndcg, rule(scored, settings).ndcg)


def audiences(data: Interactions, first: int, corrections: Corrections) -> Iterator[Row]:
    """The buyers among the first twentieth of shoppers, for single items from the 500 best sellers."""
    night = min(first - 1, data.last_day - audience.HORIZON)
    corrections.audience.fit(data.through(night))

    @cache
    def campaigns(night: int) -> tuple[audience.Shoppers, Ints, Ints, Floats]:
        past = data.through(night)
        shoppers, users = audience.Shoppers(past, night), np.flatnonzero(np.diff(past.start))
        sold = shoppers.bought[1].sum(0) * Eligibility.for_lists(past).items
        items = np.random.default_rng(0).choice(np.argsort(-sold)[:500], CAMPAIGNS, replace=False)
        return shoppers, users, items, audience.buyers_after(data, night)[users][:, items].toarray().T > 0

    def found(night: int, score: Callable[[audience.Shoppers, Ints, int], Floats]) -> Floats:
        shoppers, users, items, bought = campaigns(night)
        orders = (np.argsort(-score(shoppers, users, item), kind="stable") for item in items)
        size = int(AUDIENCE_SHARE * len(users))
        return np.array([row[order[:size]].sum() for row, order in zip(bought, orders, strict=True)], float)

    def rule(settings: Settings) -> Callable[[audience.Shoppers, Ints, int], Floats]:
        def score(shoppers: audience.Shoppers, users: Ints, item: int) -> Floats:
            past, count = shoppers.data, len(data.user_ids)
            own, visits = (
                np.bincount(past.user[rows], 0.5 ** ((shoppers.night - past.day[rows]) / half_life), count)
                for rows, half_life in zip(
                    (past.item == item, past.opens_session), settings["lives"], strict=True
                )
            )
            return (own + settings["visits"] * visits)[users]

        return score

    def tuned(settings: Settings) -> Callable[[audience.Shoppers, Ints, int], Floats]:
        return rule(settings | {"lives": (settings["own_life"], settings["visit_life"])})

    def chances(shoppers: audience.Shoppers, users: Ints, item: int) -> Floats:
        campaign = audience.Campaign(shoppers, np.arange(len(data.catalog)) == item)
        return corrections.audience.chances(campaign, shoppers, users)

    grid = {"own_life": HALF_LIVES, "visit_life": HALF_LIVES, "visits": (1e-4, 0.003, 0.01, 0.03, 0.1, 0.3)}
    start = {"own_life": 60, "visit_life": 60, "visits": 0.03}
    best = tune(lambda settings: found(night - audience.HORIZON, tuned(settings)).sum(), grid, start)
    ours, plain = found(night, chances), rule({"lives": (np.inf, np.inf), "visits": 1e-4})
    for label, theirs in {"past buyers, then visits": plain, f"tuned {best}": tuned(best)}.items():
        yield compared("audience, buyers found", label, np.arange(CAMPAIGNS), ours, found(night, theirs))
    shoppers, users, items, bought = campaigns(night)
    said = np.mean([chances(shoppers, users, item).sum() for item in items])
    yield [
        "audience, buyers expected and real",
        CAMPAIGNS,
        f"{said:.1f}",
        f"{bought.sum(1).mean():.1f}",
        "",
        "",
    ]


def due_days(data: Interactions, first: int, corrections: Corrections) -> Iterator[Row]:
    """Days between `due_on` and the next purchase, over the pairs that had one before the log ends."""
    night = first - 1 - (data.last_day - int(data.day.min())) // 6  # so that long waits have time to end
    corrections.due.fit(data.through(night))

    def errors(log: Interactions, night: int, settings: Settings) -> Floats:
        users, items, days = due.rebought(log, night)
        last, waits = due.intervals(log.through(night), users, items)
        guess = last + settings["factor"] * np.nanmedian(waits, 1)
        return np.abs(np.rint(guess.clip(night + settings["soonest"])) - days)

    earlier, choosing = data.through(night), int(np.quantile(data.through(night).day, 0.6))
    grid = {"factor": (0.25, 0.5, 0.75, 1, 1.25), "soonest": (1, 4, 7, 10, 14, 21, 28, 42)}
    best = tune(lambda given: -errors(earlier, choosing, given).mean(), grid, {"factor": 1, "soonest": 7})
    (users, items, days), past = due.rebought(data, night), data.through(night)
    ours = np.abs(corrections.due.days(past, index.sales(past), past, users, items) - days).astype(float)
    rules = {"the median interval": {"factor": 1, "soonest": -night}, f"tuned {best}": best}
    for label, settings in rules.items():
        yield compared("due_on, days off", label, users, ours, errors(data, night, settings))


JOBS: dict[str, Callable[[Interactions, int, Corrections], Iterator[Row]]] = {
    "bought_together": lambda *given: item_list(*given, item_lists.BOUGHT_TOGETHER),
    "similar": lambda *given: item_list(*given, item_lists.SIMILAR),
    "audience": audiences,
    "due": due_days,
}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    options.add_argument("--days", type=date.fromisoformat, nargs=2, help="if not the scored period")
    given = options.parse_args()
    log, first_day = load(given.folder, given.name), to_day(DATA_SETS[given.name].scored_from)
    if given.days:
        log, first_day = log.through(to_day(given.days[1])), to_day(given.days[0])
    rows = [row for job in given.jobs for row in JOBS[job](log, first_day, Corrections())]
    print_rows(["Job", "Cases", "Nightfill", "Rule", "Ratio", "The rule"], rows)
