"""From a block of records to one column of text for each of a layout's roles."""

import math
from collections.abc import Callable, Collection
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.layouts.blocks import Block, parse_json
from nightfill.layouts.columns import first_step, matching
from nightfill.layouts.layout import Layout

NOT_A_VALUE = "\0not a value"  # stands for a list, an object or broken JSON where one value belongs
DESCRIPTIONS = ("title", "category", "brand")
AMOUNTS = ("quantity", "price", "line_total")
NO_JSON = ("", "NULL", "\\N")  # how databases write an empty cell
PAIR = {"key", "value"}
NO_TEXT = pa.scalar(None, pa.string())

type Values = pa.Table | pa.Array | list[Any]


def extract(block: Block, layout: Layout) -> pa.Table:
    """A row per record, or per element of its expanded list. Text is trimmed, and null where blank.

    Beside the roles, `record` is the record's index in the block and `broken` says why it is unreadable.
    """
    count = len(block.records)
    elements: list[Any] = []
    record = np.arange(count)
    if layout.expand:
        lists = [
            _as_list(value) for value in _to_python(_merge(_follow(block.records, layout.expand), count))
        ]
        elements = [element for values in lists for element in values]
        record = np.repeat(record, [len(values) for values in lists])

    def read(role: str, path: str) -> list[pa.Array]:
        if layout.expand and f"{path}.".startswith(f"{layout.expand}."):
            return [_text(found, role) for found in _follow(elements, path[len(layout.expand) + 1 :])]
        found = [_text(values, role) for values in _follow(block.records, path)]
        return [text.take(record) for text in found] if layout.expand else found

    columns, nothing = {"record": pa.array(record)}, pa.nulls(len(record), pa.string())
    for role, paths in layout.paths().items():
        choices = [text for path in paths for text in read(role, path)]
        if role == "item_id":  # a placeholder for the variant must not hide the product
            choices[:-1] = [without(text, layout.placeholders) for text in choices[:-1]]
        columns[role] = reduce(pc.coalesce, choices) if choices else nothing
    reasons = pa.array(block.broken.values(), pa.string())
    columns["broken"] = reasons.take(pc.index_in(columns["record"], pa.array(block.broken, pa.int64())))
    rows = pa.table(columns)
    return _split_baskets(rows, layout.split) if layout.split else rows


def with_column(rows: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    at = rows.schema.get_field_index(name)
    return rows.append_column(name, values) if at < 0 else rows.set_column(at, name, values)


def without(text: pa.Array, placeholders: Collection[str]) -> pa.Array:
    """Null in place of the placeholders, in any letter case."""
    found = pc.is_in(pc.utf8_lower(text), pa.array([value.lower() for value in placeholders], pa.string()))
    return pc.if_else(found, NO_TEXT, text) if found.true_count else text


def map_distinct(values: pa.Array, convert: Callable[[Any], Any], to: pa.DataType) -> pa.Array:
    """Apply a Python function once to each distinct value. Nulls stay null."""
    encoded = pc.dictionary_encode(values)
    return pa.array([convert(value) for value in encoded.dictionary.to_pylist()], to).take(encoded.indices)


def _split_baskets(rows: pa.Table, separator: str) -> pa.Table:
    def items(cell: str) -> list[str | None]:
        return [*filter(None, map(str.strip, cell.split(separator)))] or [None]

    baskets = map_distinct(rows["item_id"].fill_null("").combine_chunks(), items, pa.list_(pa.string()))
    several = pc.greater(pc.list_value_length(baskets), 1)
    for role in set(AMOUNTS) & set(rows.column_names):  # they are the basket's, not an item's
        rows = with_column(rows, role, pc.if_else(several, NO_TEXT, rows[role]))
    rows = rows.take(pc.list_parent_indices(baskets))
    return with_column(rows, "item_id", baskets.flatten())


def _follow(values: Values, path: str) -> list[Values]:
    """The values at the end of a path, once for each spelling of it in the records."""
    if not path:
        return [values]
    if isinstance(values, pa.Table):
        names, rest = first_step(path, values.column_names)
        return [found for name in names for found in _follow(values[name].combine_chunks(), rest)]
    if isinstance(values, pa.Array) and _holds_pairs(values.type):
        key, _, rest = path.partition(".")
        pairs, owners = values.flatten(), pc.list_parent_indices(values)
        wanted = pc.equal(pairs.field("key"), key)
        places = pc.index_in(pa.array(np.arange(len(values))), owners.filter(wanted))
        return _follow(pairs.field("value").filter(wanted).take(places), rest)
    if isinstance(values, pa.StructArray):
        return _follow(pa.table(values.flatten(), [field.name for field in values.type]), path)
    objects = [value if type(value) is dict else _as_object(value) for value in _to_python(values)]
    ends: list[Values] = []
    if NOT_A_VALUE in objects:
        ends.append([value if value is NOT_A_VALUE else None for value in objects])
        objects = [{} if value is NOT_A_VALUE else value for value in objects]
    keys = set().union(*objects)
    names, rest = first_step(path, keys)
    children = [[value.get(name) for value in objects] for name in names]
    for name in matching(names[0], keys - set(names)) if names else []:  # records that spell it otherwise
        children.append([None if names[0] in value else value.get(name) for value in objects])
    return [found for child in children for found in _follow(child, rest)] + ends


def _holds_pairs(kind: pa.DataType) -> bool:
    fields = kind.value_type if pa.types.is_list(kind) and pa.types.is_struct(kind.value_type) else ()
    return {field.name for field in fields} == PAIR


def _merge(spellings: list[Values], count: int) -> Values:
    if len(spellings) <= 1:
        return spellings[0] if spellings else [None] * count
    rows = zip(*map(_to_python, spellings), strict=True)
    return [next((value for value in row if value not in (None, "", "[]", [])), None) for row in rows]


def _to_python(values: Values) -> list[Any]:
    return values if isinstance(values, list) else values.to_pylist(maps_as_pydicts="lossy")


def _as_list(value: Any) -> list[Any]:
    """A record with nothing to expand is still one row."""
    if isinstance(value, str) and value is not NOT_A_VALUE:
        try:
            value = None if value.strip().upper() in NO_JSON else parse_json(value)
        except ValueError:
            value = NOT_A_VALUE
    return (value or [None]) if isinstance(value, list) else [value]


def _as_object(value: Any) -> Any:
    """The object in a cell of JSON text, a list of keys and values as one, or the first in another list."""
    first = (elements := _as_list(value))[0]
    if isinstance(first, dict) and first.keys() == PAIR:
        return {str(pair.get("key")): pair.get("value") for pair in elements if isinstance(pair, dict)}
    return first if isinstance(first, dict) or first is NOT_A_VALUE else {}


def _text(values: Values, role: str) -> pa.Array:
    if isinstance(values, list) or pa.types.is_nested(values.type):
        text = _python_text(_to_python(values), role in DESCRIPTIONS)
    elif pa.types.is_floating(values.type) and role not in AMOUNTS:
        exact = 2.0 ** (53 if values.type == pa.float64() else 24)
        text = map_distinct(values.cast(pa.float64()), lambda number: float_text(number, exact), pa.string())
    elif pa.types.is_timestamp(values.type):
        text = values.cast(pa.timestamp("us", values.type.tz and "UTC"), safe=False).cast(pa.string())
    else:
        text = values.cast(pa.string())
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.equal(text, ""), NO_TEXT, text)


def _python_text(values: list[Any], is_description: bool) -> pa.Array:
    try:
        text = pa.array(values, pa.string())
    except pa.ArrowException, UnicodeError:
        text = pa.array([_value_text(value, is_description) for value in values], pa.string())
    return pc.replace_substring(text, NOT_A_VALUE, "") if is_description else text


def _value_text(value: Any, is_description: bool) -> str | None:
    if value is None:
        return None
    if isinstance(value, list) and is_description:  # a category path, or several of which the first counts
        steps = value[0] if value and isinstance(value[0], list) else value
        value = " > ".join(step for step in steps if isinstance(step, str))
    if isinstance(value, list | dict):
        return NOT_A_VALUE
    if isinstance(value, float):
        return float_text(value, 2.0**53)
    return str(value).encode(errors="backslashreplace").decode()  # JSON can hold half a character


def float_text(number: float, exact_up_to: float) -> str | None:
    """A float that may have lost digits gets an exponent, for which ids and times are rejected."""
    if math.isnan(number):
        return None
    return f"{number:e}" if abs(number) > exact_up_to else repr(number).removesuffix(".0")
