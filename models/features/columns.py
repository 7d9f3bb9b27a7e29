"""The features, by column number and by the name that bundles know them by.

To add one, declare it in its group and count it in that group's file. Older bundles give it no weight.
"""

HALF_LIVES = (2.0, 10.0, 45.0, 400.0)  # in days
SCALES = len(HALF_LIVES)
NAMES: list[str] = []


def _column(name: str, decayed: bool = False) -> int:
    """A decayed count takes one column for each half-life. This is the first."""
    first = len(NAMES)
    NAMES.extend([f"{name}_{days:.0f}" for days in HALF_LIVES] if decayed else [name])
    return first


# The shopper's own history with the item.
OWN_COUNT = _column("own_count")
OWN_BY_DAYS = _column("own_by_days", decayed=True)
OWN_NEAR, OWN_FAR = _column("own_near"), _column("own_far")  # decayed by sessions, fast and slowly
OWN_PREVIOUS, OWN_NEXT = _column("own_previous"), _column("own_next")  # taken in the bordering session
OWN_VIEWED, OWN_CARTED = _column("own_viewed"), _column("own_carted")
OWN_CONTEXT_RECENT = _column("own_context_recent")  # views and carts
OWN_DAYS_SINCE, OWN_DAYS_SINCE_FIRST = _column("own_days_since"), _column("own_days_since_first")
OWN_SESSIONS_SINCE_FIRST, OWN_DAYS_UNTIL = _column("own_sessions_since_first"), _column("own_days_until")
OWN_INTERVAL = _column("own_interval")  # the mean days between their purchases of it
OWN_LAST_INTERVAL = _column("own_last_interval")  # the last such before the gap
OWN_PRICE = _column("own_price")  # what they last paid
OWN = len(NAMES)

# What shoppers who took the same items took, and those who took them at about the same time.
ALIKE, IN_STEP = _column("alike", decayed=True), _column("in_step", decayed=True)
ALIKE_SHOPPERS, FOLLOWS, PRECEDES = _column("alike_shoppers"), _column("follows"), _column("precedes")

# How the item's words match the history's.
TITLE_BEST, TITLE_NEAR, TITLE_ALL = _column("title_best"), _column("title_near"), _column("title_all")
CATEGORY_NEAR, CATEGORY_ALL = _column("category_near"), _column("category_all")

# The whole shop, around the gap.
SHOP_BEFORE, SHOP_AFTER = _column("shop_before", decayed=True), _column("shop_after", decayed=True)
SHOP_INSIDE = _column("shop_inside")
SHOP_DAYS_SINCE, SHOP_DAYS_UNTIL = _column("shop_days_since"), _column("shop_days_until")
SHOP_AGE, SHOP_BUYERS, SHOP_REBUYS = _column("shop_age"), _column("shop_buyers"), _column("shop_rebuys")
SHOP_CONTEXT = _column("shop_context")  # recent views and carts
SHOP_LOYALTY = _column("shop_loyalty")  # how often its buyers took it again on their next visit
SHOP_THEN = _column("shop_then")  # how it was selling when this shopper last took it
SHOP_EVE = _column("shop_eve")  # its sales on the last day before the gap, on which an offer may have begun
SHOP_INTERVAL = _column("shop_interval")  # the days after which its buyers take it again
OWN_DUE, SHOP_DUE = _column("own_due"), _column("shop_due")  # the wait, against each of the two intervals

# What was paid for the item lately, and how that stands against its usual price and the shopper's.
PRICE, DISCOUNT, LAST_DISCOUNT = _column("price"), _column("discount"), _column("last_discount")
OWN_DISCOUNT, PRICE_DISTANCE = _column("own_discount"), _column("price_distance")

# The gap itself: the same for all its candidates.
GAP_DAYS, GAP_SESSIONS = _column("gap_days"), _column("gap_sessions")
GAP_SESSION_SIZE, GAP_LAST_SIZE = _column("gap_session_size"), _column("gap_last_size")
GAP_REPEAT_SHARE = _column("gap_repeat_share")
GAP_ALIKE, GAP_IN_STEP, GAP_TRAFFIC = _column("gap_alike"), _column("gap_in_step"), _column("gap_traffic")
GAP_INTERVAL, GAP_PRICE = _column("gap_interval"), _column("gap_price")  # the shopper's usual ones

COUNTED = len(NAMES)

# The learned parts' scores, and whether the item is unknown to each. A part that is not read leaves zeros.
PARTS = {
    part: slice(_column(part), [_column(f"{part}_{name}") for name in others][-1] + 1)
    for part, others in {
        "linear": ("near", "unknown"),
        "titles": ("near", "unknown"),
        "sasrec": ("unknown",),
        "enricher": ("unknown",),
    }.items()
}

FEATURES = len(NAMES)

# Working columns, which the scorer does not read. The reason item links a candidate to the history.
REASON_ITEM, REASON_WEIGHT, TRAFFIC, CHOSEN, LAST_TAKEN = range(COUNTED, COUNTED + 5)
WIDTH = COUNTED + 5
TALLIED = TITLE_NEAR  # the features before it are counted for every item, the others for candidates alone
