"""What the shopper's own history says."""

import numpy as np

from nightfill.models.features import columns as c
from nightfill.models.features.compiling import tight
from nightfill.models.features.index import Histories
from nightfill.models.features.tally import Gap, Tally, days_from, sessions_from, touch

CART = 1


@tight
def count_own(data: Histories, gap: Gap, tally: Tally) -> None:
    counts, slots, touched, facts = tally
    taken = repeated = previous_size = priced = 0
    log_prices = 0.0
    # Repeats are barred by the whole history, so none of it is skipped.
    for entry in range(gap.start, gap.stop):
        item, day = data.item[entry], data.day[entry]
        days, sessions = days_from(gap.first, gap.last, day), sessions_from(data.session, gap.cut, entry)
        slot = touch(slots, touched, item)
        if not data.target[entry]:
            counts[c.OWN_CARTED if data.kind[entry] == CART else c.OWN_VIEWED, slot] += 0.7 ** float(sessions)
            counts[c.OWN_CONTEXT_RECENT, slot] += data.decay[days, 0]
            continue
        taken += 1
        if counts[c.OWN_COUNT, slot]:
            repeated += 1
            waited = day - counts[c.LAST_TAKEN, slot]
            counts[c.OWN_INTERVAL, slot] += (waited - counts[c.OWN_INTERVAL, slot]) / counts[
                c.OWN_COUNT, slot
            ]
            if entry < gap.cut:
                counts[c.OWN_LAST_INTERVAL, slot] = waited
        counts[c.LAST_TAKEN, slot] = day
        if data.price[entry]:
            priced += 1
            log_prices += np.log(data.price[entry])
            if entry < gap.cut:
                counts[c.OWN_PRICE, slot] = data.price[entry]
        counts[c.OWN_COUNT, slot] += 1
        for scale in range(c.SCALES):
            counts[c.OWN_BY_DAYS + scale, slot] += data.decay[days // 3, scale]  # habits outlast trends
        counts[c.OWN_NEAR, slot] += 0.6 ** float(sessions)
        counts[c.OWN_FAR, slot] += 0.9 ** float(sessions)
        if entry < gap.cut:
            previous_size += sessions == 0
            counts[c.OWN_PREVIOUS, slot] = sessions == 0
            counts[c.OWN_DAYS_SINCE, slot] = 1 + days
            if not counts[c.OWN_DAYS_SINCE_FIRST, slot]:
                counts[c.OWN_DAYS_SINCE_FIRST, slot] = 1 + days
                counts[c.OWN_SESSIONS_SINCE_FIRST, slot] = 1 + sessions
        elif not counts[c.OWN_DAYS_UNTIL, slot]:
            counts[c.OWN_NEXT, slot] = sessions == 0
            counts[c.OWN_DAYS_UNTIL, slot] = 1 + days
    facts[c.GAP_DAYS] = 1 + gap.last - data.day[gap.cut - 1]
    facts[c.GAP_SESSIONS] = 1 + data.session[gap.stop - 1] - data.session[gap.start]
    facts[c.GAP_SESSION_SIZE] = taken / facts[c.GAP_SESSIONS]
    facts[c.GAP_LAST_SIZE] = previous_size
    facts[c.GAP_REPEAT_SHARE] = (repeated + 0.5) / (taken + 2)
    facts[c.GAP_INTERVAL] = (data.day[gap.stop - 1] - data.day[gap.start]) / max(1, facts[c.GAP_SESSIONS] - 1)
    facts[c.GAP_PRICE] = np.exp(log_prices / priced) if priced else 0
