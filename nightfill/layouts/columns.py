"""Matching a layout's names to a file's, whatever their case, padding, spaces or underscores."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from itertools import islice
from operator import itemgetter

from nightfill.errors import NightfillError
from nightfill.layouts.layout import BASIC_ROLES, Layout

HEADER_WITHIN = 100  # rows


def matching(wanted: str, names: Collection[str]) -> list[str]:
    """The names that mean `wanted`. One spelled exactly so rules out the others."""
    return [name for name in names if name == wanted] or sorted(n for n in names if _means(wanted, n))


def first_step(path: str, names: Collection[str]) -> tuple[list[str], str]:
    """The names at which a path starts, and the rest of it. A name may itself hold dots."""
    return _first_step(path, tuple(names))


@lru_cache(maxsize=2**10)  # a source's files mostly share their header
def _first_step(path: str, names: tuple[str, ...]) -> tuple[list[str], str]:
    start = path
    while start:
        if found := matching(start, names):
            return found, path[len(start) + 1 :]
        start = start.rpartition(".")[0]
    return [], ""


def as_spelled(paths: tuple[str, ...], names: Collection[str]) -> list[str]:
    """The paths that start at one of the names, in the file's spelling."""
    steps = (first_step(path, names) for path in paths)
    return [f"{name}.{rest}" if rest else name for found, rest in steps for name in found]


def columns_by_role(layout: Layout, names: Collection[str]) -> dict[str, list[str]]:
    """The top-level columns that each role is read from, for the roles that have any."""
    found = {
        role: [name for path in paths for name in first_step(path, names)[0]]
        for role, paths in layout.paths().items()
    }
    return {role: columns for role, columns in found.items() if columns}


def missing(layout: Layout, names: Collection[str]) -> list[str]:
    """The required roles that have no column."""
    return layout.missing(columns_by_role(layout, names))


def needed(layout: Layout, header: list[str]) -> list[str]:
    """The columns of a table that the layout reads. All of them if it lacks some, to propose others from."""
    found = columns_by_role(layout, header)
    paths = layout.paths()
    for path in (path for role in found.keys() & {*BASIC_ROLES, *layout.required()} for path in paths[role]):
        names, _ = first_step(path, header)
        if len(names) > 1 and "*" not in path:
            raise NightfillError(
                f"It has {len(names)} columns named {names[0]!r}. Rename or remove all but one."
            )
    return sorted(set(header) if layout.missing(found) else set().union(*found.values()))


def header_names(cells: list[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def best_header[Row](layout: Layout, rows: Iterable[Row], names_of: Callable[[Row], list[str]]) -> Row | None:
    """The first row that has the required names; failing that, the fullest of those that come closest."""
    ranked = []
    for row in filter(names_of, islice(rows, HEADER_WITHIN)):
        if not (absent := missing(layout, names_of(row))):
            return row
        ranked.append(((len(absent), -sum(map(bool, names_of(row)))), row))
    return min(ranked, key=itemgetter(0))[1] if ranked else None


@lru_cache(maxsize=2**14)
def _means(wanted: str, name: str) -> bool:
    wanted, name = (re.sub(r"[\s_-]", "", text).casefold() for text in (wanted, name))
    return re.fullmatch(re.escape(wanted).replace(r"\*", ".*"), name) is not None
