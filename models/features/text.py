"""How items' titles and categories match the history's."""

import numpy as np

from nightfill.models.data.arrays import Floats, Ints
from nightfill.models.features import columns as c
from nightfill.models.features.compiling import prefetch, tight, unsigned
from nightfill.models.features.index import Histories, Words
from nightfill.models.features.tally import Gap, Tally, around, sessions_from, touch

MATCHED_ENTRIES, PROFILE_ENTRIES = 6, 100
RARE_WORD_ITEMS = 120


@tight
def match_titles(data: Histories, titles: Words, gap: Gap, tally: Tally) -> None:
    """Find the items that share rare words, such as a brand or a range, with those next to the gap."""
    counts, slots, touched, _ = tally
    low, high = around(gap.start, gap.cut, gap.stop, MATCHED_ENTRIES)
    for entry in range(low, high):
        source, nearness = data.item[entry], 0.75 ** float(sessions_from(data.session, gap.cut, entry))
        for own in range(titles.lengths[source]):
            word = titles.words[source, own]
            start, stop = titles.start[word], titles.start[word + 1]
            for place in range(start, stop if stop - start <= RARE_WORD_ITEMS else start):
                if titles.holders[place] != source:
                    match = titles.weights[source, own] * titles.holder_weights[place]
                    counts[c.TITLE_BEST, touch(slots, touched, titles.holders[place])] += nearness * match


@tight
def describe_words(
    data: Histories, text: Words, gap: Gap, items: Ints, out: Floats, column: int, profile: Floats
) -> None:
    """Each item's mean cosine with the sessions near the gap, and in the next column with the history."""
    low, high = around(gap.start, gap.cut, gap.stop, PROFILE_ENTRIES)
    near_total = 0.0
    for entry in range(low, high):
        source, nearness = data.item[entry], 0.4 ** float(sessions_from(data.session, gap.cut, entry))
        near_total += nearness
        for place in range(text.lengths[source]):
            profile[text.words[source, place], 0] += nearness * text.weights[source, place]
            profile[text.words[source, place], 1] += text.weights[source, place]
    for item in items:
        prefetch(text.words, item * text.words.shape[1])
        prefetch(text.weights, item * text.words.shape[1])
    for row, item in enumerate(items):
        near = whole = np.float32(0)
        for place in range(unsigned(text.lengths[item])):
            word, weight = unsigned(text.words[item, place]), text.weights[item, place]
            near, whole = near + weight * profile[word, 0], whole + weight * profile[word, 1]
        out[row, column], out[row, column + 1] = near / near_total, whole / (high - low)
    for entry in range(low, high):
        for place in range(text.lengths[data.item[entry]]):
            profile[text.words[data.item[entry], place]] = 0


@tight
def overlap(text: Words, item: int, other: int) -> tuple[int, float]:
    """The number of words that two items share, and their cosine."""
    shared, cosine = 0, 0.0
    for place in range(text.lengths[item]):
        for other_place in range(text.lengths[other]):
            if text.words[item, place] == text.words[other, other_place]:
                shared += 1
                cosine += text.weights[item, place] * text.weights[other, other_place]
    return shared, cosine
