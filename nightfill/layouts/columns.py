"""Matching a layout's names to a file's, whatever their case, padding, spaces or underscores."""

import re
from collections.abc import Collection
from functools import lru_cache

from nightfill.errors import NightfillError
from nightfill.layouts.layout import Layout


def matching(wanted: str, names: Collection[str]) -> list[str]:
    """The names that mean `wanted`. One spelled exactly so rules out the others."""
    return [name for name in names if name == wanted] or sorted(n for n in names if _means(wanted, n))


def first_step(path: str, names: Collection[str]) -> tuple[list[str], str]:
    """The names at which a path starts, and the rest of it. A name may itself hold dots."""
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
    found = columns_by_role(layout, names)
    return [paths[0] for role, paths in layout.required().items() if role not in found]


def require(layout: Layout, names: Collection[str]) -> None:
    if absent := missing(layout, names):
        raise NightfillError(
            f"It has no column {', '.join(absent)}. Choose another preset, or name its columns in the "
            "[input] settings; a CSV file may also need `separator`, or `columns` if it has no header."
        )


def needed(layout: Layout, header: list[str]) -> list[str]:
    """The columns of a table that the layout reads."""
    require(layout, header)
    for path in (path for paths in layout.paths().values() for path in paths):
        found, _ = first_step(path, header)
        if len(found) > 1 and "*" not in path:
            raise NightfillError(
                f"It has {len(found)} columns named {found[0]!r}. Rename or remove all but one."
            )
    return sorted({name for names in columns_by_role(layout, header).values() for name in names})


@lru_cache(maxsize=2**14)
def _means(wanted: str, name: str) -> bool:
    wanted, name = (re.sub(r"[\s_-]", "", text).casefold() for text in (wanted, name))
    return re.fullmatch(re.escape(wanted).replace(r"\*", ".*"), name) is not None
