"""Every list of a shopper. The night, the API and the weekly scores all go through here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from nightfill.models.data.arrays import Bools, Ints
from nightfill.models.data.gaps import Fills
from nightfill.models.data.interactions import Interactions
from nightfill.models.features.extractor import FeatureExtractor
from nightfill.models.features.selector import CANDIDATES
from nightfill.models.lists.arranging import fill_places, stopped_selling
from nightfill.models.lists.due import Due
from nightfill.models.lists.reasons import Reasons
from nightfill.models.lists.records import Records, look_up
from nightfill.models.lists.rule import BASES, BUY_AGAIN, NEW_FOR_YOU, Rule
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
        self.baselines = {name: kind(panel, repeats) for name, kind in BASELINES.items()}
        self.stopped = stopped_selling(panel, self.extractor.sales)

    @cached_property
    def reasons(self) -> Reasons:
        return Reasons(self.panel, self.baselines["trending"].order)

    def pick(
        self, records: Records, users: Ints, rules: Sequence[Rule], fills: Fills, plain: bool = False
    ) -> dict[str, Picks]:
        """`fills` are those that SASRec reads. With `plain`, each list holds best sellers under its rule."""
        rankings: dict[bytes, Mapping[str, Ranking]] = {}

        def ranked(rule: Rule, allowed: Bools | None) -> Ranking:
            allowed = np.ones(len(self.panel.catalog), bool) if allowed is None else allowed
            if (key := allowed.tobytes()) not in rankings:  # lists with the same filter share their pass
                rankings[key] = self._rank(records.data, users, allowed, fills, plain)
            return self._narrowed(rankings[key][rule.base], rule, records, users, plain)

        return {
            rule.name: self._arranged(
                rule, ranked(rule, rule.allowed), ranked(rule, rule.promoted) if rule.slots else None
            )
            for rule in rules
        }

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
            "source": pa.repeat(
                "trending" if plain else "model" if self.ranker else self.baseline, len(items)
            ),
            "due_on": due_on.cast(pa.date32()),
        }
        personal = np.full(len(items), not plain)
        reasons = self.reasons.explain(
            records, users, items, reason_items, personal, picks.promoted[row, place]
        )
        return pa.table(columns | reasons)

    def _rank(
        self, data: Interactions, users: Ints, allowed: Bools, fills: Fills, plain: bool
    ) -> Mapping[str, Ranking]:
        if self.ranker and not plain:
            of_all, of_new = self.ranker.for_others(data).among(allowed).rank_both(users, fills)
            return dict(zip(BASES, (of_all, of_all, of_new), strict=True))
        names = ["trending"] * 3 if plain else [self.baseline, "most_bought", "trending"]
        return {
            base: self.baselines[name].among(allowed, base != NEW_FOR_YOU).recommend(data, users, CANDIDATES)
            for base, name in zip(BASES, names, strict=True)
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

    def _arranged(self, rule: Rule, ranking: Ranking, promoted: Ranking | None) -> Picks:
        places, first = np.full((len(ranking.items), rule.k), -1), len(rule.slots)
        if promoted:
            best = promoted.closed_up(first)
            places[:, np.array(rule.slots) - 1] = np.where(best.items >= 0, np.arange(first), -1)
            ranking = Ranking._make(map(np.hstack, zip(best, ranking, strict=True)))
        categories = np.full(len(self.stopped), -1) if rule.categories is None else rule.categories
        limits = rule.max_per_category or rule.k, rule.max_alike
        fill_places(places, ranking.items, first, self.extractor.titles, self.stopped, categories, *limits)
        picked = ranking.reordered(places)
        picked = picked._replace(items=np.where(places >= 0, picked.items, -1))
        return Picks(picked, (places >= 0) & (places < first))
