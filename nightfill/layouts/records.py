"""The formats whose records name their own fields: JSON Lines, JSON documents and XML feeds."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any
from xml.etree.ElementTree import iterparse

from nightfill.errors import NightfillError
from nightfill.layouts.blocks import (
    BLOCK_RECORDS,
    CUT_OFF,
    MAX_RECORD,
    Block,
    DataFile,
    chunks,
    parse_json,
    parse_json_values,
)
from nightfill.layouts.columns import first_step, missing
from nightfill.layouts.layout import Layout

MAX_DOCUMENT = 100_000_000  # characters; a document is held in memory
NO_OBJECTS = "It holds no JSON objects. Export it again, with one object a line."


def read_json(file: DataFile, layout: Layout) -> Iterator[Block]:
    with file.text(layout.encoding) as text:
        first_lines = list(islice(filter(str.strip, iter(lambda: text.readline(MAX_RECORD), "")), 2))
    with file.text(layout.encoding) as text:
        if _is_document(first_lines):
            yield from _in_blocks(_document_records(text.read(MAX_DOCUMENT + 1), layout))
            return
        has_objects = False
        for chunk in chunks(text):
            block = _block([_line_value(line) for line in chunk.split("\n") if line.strip()])
            if len(block.records) - 1 in block.broken and not chunk.endswith("\n"):
                raise NightfillError(CUT_OFF)
            has_objects |= bool(block.names)
            yield block
    if not has_objects:
        raise NightfillError(NO_OBJECTS)


def read_xml_feed(file: DataFile, layout: Layout) -> Iterator[Block]:
    """The items of an RSS feed, or the entries of an Atom one."""

    def entries() -> Iterator[dict[str, str | None]]:
        with file.open() as content:
            for _, element in iterparse(content):
                if element.tag.rpartition("}")[2] in ("item", "entry"):
                    fields = reversed(element)  # of a repeated field, the first counts
                    yield {field.tag.rpartition("}")[2]: field.text or field.get("href") for field in fields}
                    element.clear()

    for number, block in enumerate(_in_blocks(entries())):
        if not number and not block.records:
            raise NightfillError("It is XML with no <item> or <entry>. Export it as CSV or JSON.")
        yield block


def _is_document(first_lines: list[str]) -> bool:
    """As against JSON Lines, of which one of the first two lines is a whole object."""
    start = first_lines[0].lstrip()[0] if first_lines else ""
    if start == "{" and len(first_lines) > 1:
        return not any(line.startswith("{") and isinstance(_line_value(line), dict) for line in first_lines)
    return start in ("[", "{")


def _document_records(text: str, layout: Layout) -> list[Any]:
    if len(text) > MAX_DOCUMENT:
        raise NightfillError(
            f"It is over the limit of {MAX_DOCUMENT:,} characters for one JSON document. "
            "Write one object a line, or split it."
        )
    try:
        values = list(parse_json_values(text))
    except json.JSONDecodeError as error:
        if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
            raise NightfillError(CUT_OFF) from None
        raise NightfillError(
            f"It is not valid JSON at line {error.lineno}, column {error.colno}. Correct it there."
        ) from None
    return [record for value in values for record in _unwrapped(value, layout)]


def _unwrapped(value: Any, layout: Layout) -> list[Any]:
    """The records of an array, of an envelope such as {"orders": [...]}, or the one that an object is."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    lists = {key: v for key, v in value.items() if isinstance(v, list) and all(type(x) is dict for x in v)}
    if len(lists) == 1 and not first_step(layout.expand or "", lists)[0]:
        (inner,) = lists.values()
        absent = len(missing(layout, value))
        if absent and (len(missing(layout, inner[0])) <= absent if inner else len(value) == 1):
            return inner
    return [value]


def _line_value(line: str) -> Any:
    try:
        return parse_json(line)
    except ValueError:
        return None


def _in_blocks(values: Iterable[Any]) -> Iterator[Block]:
    """At least one, if only an empty one."""
    rest = iter(values)
    yield _block(list(islice(rest, BLOCK_RECORDS)))
    while batch := list(islice(rest, BLOCK_RECORDS)):
        yield _block(batch)


def _block(values: list[Any]) -> Block:
    broken = {at: "not one JSON object" for at, value in enumerate(values) if not isinstance(value, dict)}
    records = [value if isinstance(value, dict) else {} for value in values]
    return Block(records, sorted(set().union(*records)), broken)
