"""Every list of a shopper. The night, the API and the weekly scores all go through here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
import pyarrow as pa

from nightfill.list_names import BASES
from nightfill.models.data.arrays import Bools, Ints, places_in_rows
from nightfill.models.data.gaps import Fills
from nightfill.models.data.interactions import Interactions
from nightfill.models.features.extractor import FeatureExtractor
from nightfill.models.features.selector import CANDIDATES
from nightfill.models.lists.arranging import fill_places, stopped_selling
from nightfill.models.lists.due import Due
from nightfill.models.lists.reasons import Reasons
from nightfill.models.lists.records import Records, look_up
from nightfill.models.lists.rule import BUY_AGAIN, FOR_YOU, NEW_FOR_YOU, Rule
from nightfill.models.ranking.baselines import BASELINES
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker, Ranking

KEEPS_BUYING = 2  # days with a purchase of the item


@dataclass(frozen=True)
class Picks:
    """One list of some shoppers."""

    ranking: Ranking  # [shoppers, k]. A place that could not be filled holds -1, wherever it is
    promoted: Bools


class ShopperLists:
    def __init__(
        self,
        panel: Interactions,
        model: Model | None,
        repeats: bool = True,
        baseline: str = "trending",
        night: int = 0,
    ) -> None:
        """With no `model`, that baseline ranks. `repeats` is the shop's setting.

        `night` is the day of the lists, if the panel ends before it.
        """
        self.night = max(night, panel.last_day)
        self.panel, self.baseline, self.extractor = panel, baseline, FeatureExtractor(panel)
        self.ranker = model and Ranker(model, panel, repeats, self.extractor)
        self.baselines = {
            name: kind(panel, repeats, self.extractor.sales) for name, kind in BASELINES.items()
        }
        self.stopped = stopped_selling(panel, self.extractor.sales)

    @cached_property
    def reasons(self) -> Reasons:
        return Reasons(self.panel, self.baselines["trending"].order)

    def pick(
        self, records: Records, users: Ints, rules: Sequence[Rule], fills: Fills, plain: bool = False
    ) -> dict[str, Picks]:
        """`fills` are those that SASRec reads. With `plain`, each list holds best sellers under its rule."""
        data = records.data
        unfiltered = cache(lambda: self._rank(data, users, np.ones(len(self.stopped), bool), fills, plain))

        def ranked(rule: Rule, allowed: Bools | None) -> Ranking:
            rankings = unfiltered() if allowed is None else self._rank(data, users, allowed, fills, plain)
            return self._narrowed(rankings[rule.base], rule, records, users, plain)

        return {rule.name: self._arranged(rule, partial(ranked, rule)) for rule in rules}

    def rows(
        self, records: Records, users: Ints, rule: Rule, picks: Picks, due: Due, plain: bool = False
    ) -> pa.Table:
        """One for each pick, by shopper and in order."""
        row, place = np.nonzero(picks.ranking.items >= 0)
        users, (items, scores, reason_items) = users[row], picks.ranking.at(row, place)
        due_on = pa.nulls(len(items), pa.int32())
        if rule.base == BUY_AGAIN and not plain:
            days = due.days(self.panel, self.extractor.sales, records.data, users, items)
            due_on = pa.array(days.clip(self.night + 1), pa.int32())
        columns = {
            "user_id": records.data.user_ids.take(users),
            "item_id": self.panel.catalog.ids.take(items),
            "score": scores,
            "source": pa.repeat(self._source(rule.base, plain), len(items)),
            "due_on": due_on.cast(pa.date32()),
        }
        promoted = picks.promoted[row, place]
        return pa.table(columns | self.reasons.explain(records, users, items, reason_items, promoted, plain))

    def _source(self, base: str, plain: bool) -> str:
        if self.ranker and not plain:
            return "model"
        return (
            "trending" if plain else {FOR_YOU: self.baseline, BUY_AGAIN: "most_bought"}.get(base, "trending")
        )

    def _rank(
        self, data: Interactions, users: Ints, allowed: Bools, fills: Fills, plain: bool
    ) -> Mapping[str, Ranking]:
        if self.ranker and not plain:
            of_all, of_new = self.ranker.for_others(data).among(allowed).rank_both(users, fills)
            return dict(zip(BASES, (of_all, of_all, of_new), strict=True))
        baselines = {base: self.baselines[self._source(base, plain)] for base in BASES}
        return {
            base: baseline.among(allowed, base != NEW_FOR_YOU).recommend(data, users, CANDIDATES)
            for base, baseline in baselines.items()
        }

    def _narrowed(self, ranking: Ranking, rule: Rule, records: Records, users: Ints, plain: bool) -> Ranking:
        """In the rule's order, with -1 for what it keeps from this shopper."""
        items, kept = ranking.items, ranking.items >= 0
        if rule.base == BUY_AGAIN and not plain:
            kept &= (look_up(records.purchases, users[:, None], items) >= KEEPS_BUYING) & ~self.stopped[items]
        if rule.pause_days:
            day_after = look_up(records.last_bought, users[:, None], items)
            kept &= (day_after == 0) | (day_after + rule.pause_days <= self.night + 1)
        ranking = ranking._replace(items=np.where(kept, items, -1))
        if rule.weights is None:
            return ranking
        return ranking.reordered(np.argsort(-ranking.scores * rule.weights[items], 1, kind="stable"))

    def _arranged(self, rule: Rule, ranked: Callable[[Bools | None], Ranking]) -> Picks:
        ranking, first = ranked(rule.allowed), len(rule.slots)
        places = np.full((len(ranking.items), rule.k), -1)
        if rule.slots:
            promoted = ranked(rule.promoted).closed_up(first)
            places[:, np.array(rule.slots) - 1] = np.where(promoted.items >= 0, np.arange(first), -1)
            ranking = promoted.followed_by(ranking)
        categories = np.full(len(self.stopped), -1) if rule.categories is None else rule.categories
        limits = (
            self.extractor.titles,
            self.stopped,
            categories,
            rule.max_per_category or rule.k,
            rule.max_alike,
        )
        fill_places(places, ranking.items, first, *limits)
        if rule.max_per_category and rule.base != BUY_AGAIN and (places < 0).any():
            # A shopper's candidates may lie in too few categories.
            ranking = ranking.followed_by(ranked(self._category_leaders(rule.allowed, categories)))
            fill_places(places, ranking.items, first, *limits)
        picked = ranking.reordered(places)
        picked = picked._replace(items=np.where(places >= 0, picked.items, -1))
        return Picks(picked, (places >= 0) & (places < first))

    def _category_leaders(self, allowed: Bools | None, categories: Ints) -> Bools:
        """Every category's best seller, then every one's second best, until they make a set of candidates."""
        items, leaders = self.baselines["trending"].order, np.zeros(len(categories), bool)
        items = items if allowed is None else items[allowed[items]]
        items = items[np.argsort(categories[items], kind="stable")]
        leaders[items[np.argsort(places_in_rows(categories[items]), kind="stable")[:CANDIDATES]]] = True
        return leaders
