"""How items' titles and categories match the history's."""

from nightfill.models.arrays import Floats, Ints
from nightfill.models.evidence import columns as c
from nightfill.models.evidence.index import Histories, Words, compiled
from nightfill.models.evidence.tally import Gap, Tally, around, sessions_from, touch

MATCHED_ENTRIES, PROFILE_ENTRIES = 6, 100
RARE_WORD_ITEMS = 120


@compiled
def match_titles(log: Histories, titles: Words, gap: Gap, tally: Tally) -> None:
    """Find the items that share rare words, such as a brand or a range, with those next to the gap."""
    counts, touched, _ = tally
    low, high = around(gap.start, gap.cut, gap.stop, MATCHED_ENTRIES)
    for entry in range(low, high):
        source, nearness = log.item[entry], 0.75 ** float(sessions_from(log.session, gap.cut, entry))
        for slot in range(titles.words.shape[1]):
            start, stop = (
                titles.start[titles.words[source, slot]],
                titles.start[titles.words[source, slot] + 1],
            )
            for place in range(start, stop if stop - start <= RARE_WORD_ITEMS else start):
                item, match = (
                    titles.holders[place],
                    titles.weights[source, slot] * titles.holder_weights[place],
                )
                if item != source:
                    touch(counts, touched, item)
                    counts[item, c.TITLE_BEST] += nearness * match


@compiled
def describe_words(
    log: Histories, text: Words, gap: Gap, items: Ints, counts: Floats, column: int, profile: Floats
) -> None:
    """Each item's mean cosine with the sessions near the gap, and in the next column with the history."""
    low, high = around(gap.start, gap.cut, gap.stop, PROFILE_ENTRIES)
    slots, near_total = text.words.shape[1], 0.0
    for entry in range(low, high):
        source, nearness = log.item[entry], 0.4 ** float(sessions_from(log.session, gap.cut, entry))
        near_total += nearness
        for slot in range(slots):
            profile[text.words[source, slot], 0] += nearness * text.weights[source, slot]
            profile[text.words[source, slot], 1] += text.weights[source, slot]
    for item in items:
        near = whole = 0.0
        for slot in range(slots):
            near += text.weights[item, slot] * profile[text.words[item, slot], 0]
            whole += text.weights[item, slot] * profile[text.words[item, slot], 1]
        counts[item, column], counts[item, column + 1] = near / near_total, whole / (high - low)
    for entry in range(low, high):
        for slot in range(slots):
            profile[text.words[log.item[entry], slot]] = 0
