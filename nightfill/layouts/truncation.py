"""Telling a CSV file that was cut in its last cell from one that only lacks its last line end."""

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.layouts.columns import columns_by_role
from nightfill.layouts.layout import LogLayout
from nightfill.layouts.times import looks_like_time, parse_times


def last_cell_is_cut(rows: pa.Table, layout: LogLayout, header: list[str]) -> bool:
    """A cut time can be another valid time, and a cut event name can be the blank that means a purchase."""
    if len(rows) < 3:  # too few to say what is usual
        return False
    roles = {role for role, columns in columns_by_role(layout, header).items() if header[-1] in columns}
    if "timestamp" in roles:
        forms = pc.replace_substring_regex(rows["timestamp"].fill_null(""), r"\d", "0")
        usual, last = pc.unique(forms[:-1]).to_pylist(), forms[-1].as_py()
        if last in usual or not any(form.startswith(last) for form in usual):
            return False
        text = rows["timestamp"][-1:].combine_chunks()
        if len(usual) == 1 or not last:
            return True
        return parse_times(text, "UTC", layout.time_format).null_count > 0 and not looks_like_time(
            text[0].as_py()
        )
    if "event" in roles:
        names = pc.utf8_lower(rows["event"].fill_null(""))
        known = {*map(str.lower, layout.events), *pc.unique(names[:-1]).to_pylist()}
        last = names[-1].as_py()
        return last not in known and any(name.startswith(last) for name in known)
    return False
