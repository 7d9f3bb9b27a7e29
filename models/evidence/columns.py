"""The columns of the evidence. A group of half-lives takes consecutive columns."""

HALF_LIVES = (2.0, 10.0, 45.0, 400.0)  # in days
SCALES = len(HALF_LIVES)

# The shopper's own history with the item.
OWN_COUNT, OWN_BY_DAYS = 0, 1
OWN_NEAR, OWN_FAR, OWN_PREVIOUS, OWN_NEXT, OWN_VIEWED, OWN_CARTED, OWN_CONTEXT_RECENT = range(5, 12)
OWN_DAYS_SINCE, OWN_DAYS_SINCE_FIRST, OWN_SESSIONS_SINCE_FIRST, OWN_DAYS_UNTIL = range(12, 16)

# What shoppers who took the same items took, and those who took them at about the same time.
ALIKE, IN_STEP, ALIKE_SHOPPERS, FOLLOWS, PRECEDES = 16, 20, 24, 25, 26

# How the item's words match the history's.
TITLE_BEST, TITLE_NEAR, TITLE_ALL, CATEGORY_NEAR, CATEGORY_ALL = range(27, 32)

# The whole shop, around the gap.
SHOP_BEFORE, SHOP_AFTER = 32, 36
SHOP_INSIDE, SHOP_DAYS_SINCE, SHOP_DAYS_UNTIL, SHOP_AGE, SHOP_BUYERS, SHOP_REBUYS, SHOP_CONTEXT = range(
    40, 47
)
SHOP_LOYALTY = 47  # how often its buyers took it again on their next visit
SHOP_THEN = 48  # how it was selling when this shopper last took it

# The gap itself: the same for all its candidates.
GAP_DAYS, GAP_SESSIONS, GAP_SESSION_SIZE, GAP_LAST_SIZE, GAP_REPEAT_SHARE = range(49, 54)
GAP_ALIKE, GAP_IN_STEP, GAP_TRAFFIC = range(54, 57)

FEATURES = 57
GROUPS = {
    "own": slice(OWN_COUNT, ALIKE),
    "neighbours": slice(ALIKE, TITLE_BEST),
    "text": slice(TITLE_BEST, SHOP_BEFORE),
    "shop": slice(SHOP_BEFORE, GAP_DAYS),
    "gap": slice(GAP_DAYS, FEATURES),
}

# Working columns, which the blend does not read. The witness is an item that links a pick to the history.
WITNESS, WITNESS_WEIGHT, TRAFFIC, CHOSEN = range(FEATURES, FEATURES + 4)
WIDTH = FEATURES + 4
TALLIED = TITLE_NEAR  # the features before it are counted for every item, the others for candidates alone
