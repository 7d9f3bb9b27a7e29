"""What is inferred about a source, once: its order of dates, its decimal mark, and whether 0 is a guest."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict

from nightfill.errors import BucketError, NightfillError
from nightfill.layouts.amounts import decimal_mark
from nightfill.layouts.extract import AMOUNTS, extract
from nightfill.layouts.formats import read_blocks
from nightfill.layouts.layout import DateOrder, DecimalMark, Layout, LogLayout
from nightfill.layouts.times import NUMERIC_DATE
from nightfill.storage.address import Address

SAMPLE_FILES, SAMPLE_ROWS = 32, 50_000
ZERO = pa.array(["0", "0.0"])


class SourceFacts(BaseModel):
    model_config = ConfigDict(frozen=True)

    date_orders: dict[str, DateOrder] = {}  # by the dates' separator: a spreadsheet rewrites only some
    zero_is_guest: bool | None = None
    decimal: DecimalMark | None = None

    def joined(self, later: Self) -> Self:
        """With what `later` adds. What is decided stays."""
        zero = later.zero_is_guest if self.zero_is_guest is None else self.zero_is_guest
        orders = later.date_orders | self.date_orders
        return type(self)(date_orders=orders, zero_is_guest=zero, decimal=self.decimal or later.decimal)


def settle_facts(
    files: Iterable[tuple[Address, Layout]], recorded: Mapping[str, SourceFacts]
) -> dict[str, SourceFacts]:
    """The facts to read a batch with, by `facts_key`: those recorded, and what its files prove together.

    It reads the start of a few files of each source, and more only until an order of dates is proved.
    """
    sources: dict[str, LogLayout] = {}
    paths = defaultdict(list)
    for path, layout in files:
        if isinstance(layout, LogLayout):
            sources[layout.facts_key()] = layout
            paths[layout.facts_key()].append(path)
    settled = dict(recorded)
    for key, layout in sources.items():
        known = settled.get(key, SourceFacts())
        if sample := _sample(paths[key], layout):
            settled[key] = infer(known, sample, readable_rows(paths[key], layout), layout)
    return settled


def infer(known: SourceFacts, rows: pa.Table, more: Iterator[pa.Table], layout: LogLayout) -> SourceFacts:
    """With the facts that `rows` call for. An order of dates that they leave open is sought in `more`."""
    if layout.zero_is_guest is None and known.zero_is_guest is None and has_zero(rows):
        known = known.joined(SourceFacts(zero_is_guest=_zero_is_guest(rows, layout)))
    if not (layout.decimal or known.decimal):
        amounts = [chunk for role in AMOUNTS for chunk in rows[role].drop_null().chunks]
        if any(amounts) and (mark := decimal_mark(pa.chunked_array(amounts))):
            known = known.joined(SourceFacts(decimal=mark))
    if layout.time_format or layout.date_order:
        return known
    if unknown := {date[2] for date in _numeric_dates(rows["timestamp"])} - known.date_orders.keys():
        proved = _proved_orders(rows["timestamp"])
        while unknown - proved.keys() and (further := next(more, None)) is not None:
            proved = _proved_orders(further["timestamp"]) | proved
        known = known.joined(SourceFacts(date_orders=proved))
    return known


def date_orders(layout: LogLayout, facts: SourceFacts) -> dict[str, DateOrder]:
    """The order in which dates are read, by their separator: as the settings say, else as inferred."""
    if layout.time_format:
        starts = (re.match(r"%([dm])([/.-])%[dm]", pattern) for pattern in reversed(layout.time_format))
        return {start[2]: "day-first" if start[1] == "d" else "month-first" for start in starts if start}
    return dict.fromkeys("/.-", layout.date_order) if layout.date_order else facts.date_orders


def order_votes(times: pa.Array | pa.ChunkedArray) -> Counter[tuple[str, DateOrder]]:
    """How many distinct times fit one order only, by separator and order."""
    votes: Counter[tuple[str, DateOrder]] = Counter()
    for date in _numeric_dates(times):
        first, separator, second, _ = date.groups()
        if (int(first) > 12) != (int(second) > 12):
            order: DateOrder = "day-first" if int(first) > 12 else "month-first"
            month, day = sorted([int(first), int(second)])
            with suppress(ValueError):
                datetime(2000, month, day)
                votes[separator, order] += 1
    return votes


def has_zero(rows: pa.Table) -> bool:
    return bool(pc.any(pc.is_in(rows["user_id"], ZERO)).as_py())


def zero_outshops(rows: pa.Table, factor: int, at_least: int) -> bool:
    """Whether 0 was seen at `factor` times as many moments as any other user id."""
    moments = rows.select(["user_id", "timestamp", "order_id"]).filter(pc.field("user_id").is_valid())
    counts = pc.value_counts(moments.group_by(moments.column_names).aggregate([])["user_id"])
    is_zero = pc.is_in(counts.field("values"), ZERO)
    zero, others = (pc.max(counts.field("counts").filter(m)).as_py() for m in (is_zero, pc.invert(is_zero)))
    return bool(zero and others and zero >= at_least and zero > factor * others)


def _zero_is_guest(rows: pa.Table, layout: LogLayout) -> bool:
    """It is a shopper where ids are numbered from it, and it shops as the others do."""
    no_shoppers = {name.lower() for name in (*layout.placeholders, *layout.guests, *ZERO.to_pylist())}
    others = set(pc.unique(pc.utf8_lower(rows["user_id"].drop_null())).to_pylist()) - no_shoppers
    numbers = [int(digits) for user in others if (digits := user.removesuffix(".0")[:30]).isdecimal()]
    if not numbers:
        return bool(others)
    usual_step = 1 + (max(numbers) - min(numbers)) // len(numbers)
    return min(numbers) > 10 * usual_step or zero_outshops(rows, factor=2, at_least=5)


def _proved_orders(times: pa.ChunkedArray) -> dict[str, DateOrder]:
    return dict(vote for vote, _ in reversed(order_votes(times).most_common()))


def _numeric_dates(times: pa.Array | pa.ChunkedArray) -> list[re.Match[str]]:
    candidates = times.filter(pc.match_substring_regex(times, r"^\d\d?[/.-]"))
    return [date for text in pc.unique(candidates).to_pylist() if (date := NUMERIC_DATE.match(text))]


def _sample(files: list[Address], layout: LogLayout) -> pa.Table | None:
    tables: list[pa.Table] = []
    for file in files[:: -(-len(files) // SAMPLE_FILES)]:
        tables += islice(readable_rows([file], layout), 1)
        if sum(map(len, tables)) >= SAMPLE_ROWS:
            break
    return pa.concat_tables(tables) if tables else None


def readable_rows(files: list[Address], layout: Layout) -> Iterator[pa.Table]:
    for file in files:
        try:
            for block in read_blocks(file, layout):
                yield extract(block, layout)
        except BucketError:
            raise
        except NightfillError, pa.ArrowException, ValueError, OverflowError:
            continue  # its reader says why
