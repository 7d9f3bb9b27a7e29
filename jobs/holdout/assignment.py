"""Who is in which group. Each id is drawn once, and the draw follows a guest to their login."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.models.evaluation.experiment import draw_control, groups_of
from nightfill.storage.schemas import ASSIGNMENTS, DEVICE, DRAWS, NUMBER, USER
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.snapshot import Snapshot
from nightfill.storage.transaction import Transaction


def assign(home: Home, lake: Transaction, listed: pa.ChunkedArray) -> pa.Array:
    """Draw a group for those of tonight's `listed` shoppers who have none. Returns who is held out."""
    settings = home.settings.experiment
    if not (settings.holdout or lake.parts("draws")):
        return pa.array([], pa.string())
    known = ShopperTable(lake, "histories").index()["user_id"].combine_chunks()
    _follow_logins(lake, known)
    draws = lake.dataset("draws").filter(pc.field("experiment") == settings.name)
    new = listed.filter(pc.invert(pc.is_in(listed, draws.to_table(["user_id"])[0].combine_chunks())))
    if settings.holdout and len(new):
        facts = {"experiment": settings.name, "share": settings.holdout, "day": lake.night.day}
        columns = {"user_id": new, "control": draw_control(new.to_pylist(), settings.name, settings.holdout)}
        lake.append("draws", pa.table(columns | {name: pa.repeat(v, len(new)) for name, v in facts.items()}))
        lake.merge_small_parts("draws")
    theirs = (pc.field("experiment") == settings.name) & USER.isin(known)
    assignments = _assignments(lake.dataset("draws").to_table(filter=theirs), bool(settings.holdout))
    lake.replace("assignments", assignments)
    return assignments.filter(pc.field("held_out"))["user_id"].combine_chunks()


def _follow_logins(lake: Transaction, known: pa.Array) -> None:
    """A guest's draw passes to the device's first login, as the rows that they had made by then did."""
    gone = pc.unique(lake.dataset("draws").to_table(["user_id"], ~USER.isin(known))[0])
    if not len(gone) or not len(logins := _first_logins(lake, gone)):
        return
    have_logged_in = USER.isin(devices := logins["anonymous_id"].combine_chunks())
    draws = lake.dataset("draws").to_table(filter=have_logged_in)
    owners = logins["user_id"].take(pc.index_in(draws["user_id"], devices))
    lake.delete("draws", have_logged_in)
    lake.append("draws", draws.set_column(DRAWS.get_field_index("user_id"), "user_id", owners))


def _first_logins(lake: Snapshot, devices: pa.Array) -> pa.Table:
    taken_in = (lake.night.events_below > NUMBER) & (pc.field("day") <= lake.night.day)
    rows = lake.dataset("events").to_table(
        ["anonymous_id", "user_id", "occurred_at"], DEVICE.isin(devices) & USER.is_valid() & taken_in
    )
    rows = rows.sort_by([("occurred_at", "ascending"), ("user_id", "ascending")])
    firsts = rows.group_by("anonymous_id", use_threads=False).aggregate([("user_id", "first")])
    return firsts.rename_columns({"user_id_first": "user_id"})


def _assignments(draws: pa.Table, is_on: bool) -> pa.Table:
    if not len(draws):
        return ASSIGNMENTS.empty_table()
    draws = draws.sort_by([("user_id", "ascending"), ("day", "ascending"), ("share", "ascending")])
    user_ids = pc.unique(draws["user_id"])
    shopper = pc.index_in(draws["user_id"], user_ids).to_numpy()
    groups = groups_of(shopper, draws["control"].to_numpy(), draws["share"].to_numpy())
    columns = {
        "user_id": user_ids,
        "assigned_to": pa.array(["left_out", "control", "treated"]).take(groups.control + 2 * groups.treated),
        "assigned_on": draws["day"].take(np.unique(shopper, return_index=True)[1]),
        "held_out": groups.control & is_on,
        "propensity": groups.propensity,
    }
    return pa.table(columns, ASSIGNMENTS)
