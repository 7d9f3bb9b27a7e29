"""A log as a shop would have it if some of its shoppers' trips had gone elsewhere."""

from typing import NamedTuple

import numpy as np

from nightfill.models.data.arrays import Bools, Floats
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import Interactions


class Thinned(NamedTuple):
    data: Interactions
    gaps: Gaps  # all that are left
    hides_trip: Bools  # [gaps]


def trips(data: Interactions) -> Bools:
    """[sessions]: a trip is a session with a target. The others only browsed."""
    return np.bincount(data.session[data.target], minlength=len(data.session_start) - 1) > 0


def thin(data: Interactions, rates: Floats, random: np.random.Generator) -> Thinned:
    """Hide each trip with its shopper's probability in `rates`."""
    user = data.user[data.opens_session]
    hidden = trips(data) & (random.random(len(user)) < rates[user])
    rest, kept = data.where(~hidden[data.session]), np.flatnonzero(~hidden)
    gaps = Gaps.between_sessions(rest, np.arange(len(data.user_ids)))
    closing = rest.session[gaps.cut]
    return Thinned(rest, gaps, kept[closing] - kept[closing - 1] > 1)
