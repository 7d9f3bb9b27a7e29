"""The manual names only commands, options, settings, columns and files that exist, and leaves none out."""

import re
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

from nightfill.cli.app import app
from nightfill.database.reader import streamed
from nightfill.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OPTION = r"(?<![\w-])--[a-z][a-z-]*"
COLUMNS = """
SELECT relname, attname, col_description(attrelid, attnum)
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
WHERE relnamespace = 'nightfill'::regnamespace
"""
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def options_by_command(group, prefix=""):
    found = {}
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            found |= options_by_command(command, f"{name} ")
        else:
            found[prefix + name] = {option for p in command.params for option in p.opts if option[0] == "-"}
    return found


COMMANDS = options_by_command(typer.main.get_command(app))


def tokens(page, *types):
    blocks = MarkdownIt("commonmark").enable("table").parse(page.read_text())
    return [token for block in blocks for token in block.children or [block] if token.type in types]


def code(page):
    return [token.content.replace("\\\n", " ") for token in tokens(page, "code_inline", "fence")]


def table_rows(page):
    """The text of each table row's first code span, and of its last cell."""
    return re.findall(r"^\| `([^`]+)`.*\|(.*)\|$", (ROOT / "docs" / page).read_text(), re.MULTILINE)


def command_of(usage):
    return next((name for name in COMMANDS if f"{usage} ".startswith(f"{name} ")), None)


@each_page
def test_commands_and_their_options_exist(page):
    for text in code(page):
        bare = re.sub(r""""[^"$]*"|'[^']*'""", "QUOTED", text)
        for usage in re.findall(r"(?:^|[\s(]|bin/)nightfill +(?:--home \S+ )?([a-z][^\n|;&#)]*)", bare):
            if not usage.startswith("import "):
                assert command_of(usage.strip()), usage
                assert set(re.findall(OPTION, usage)) <= COMMANDS[command_of(usage.strip())] | {"--help"}, (
                    usage
                )


def test_the_commands_page_has_every_command_and_option():
    usages = {command_of(usage): usage for usage, _ in table_rows("commands.md") if command_of(usage)}
    listed = {name: {"--home", *re.findall(OPTION, usage)} for name, usage in usages.items()}
    assert listed == COMMANDS


@each_page
def test_settings_exist(page):
    sections = {name: type(part).model_fields for name, part in Settings() if not isinstance(part, tuple)}
    for text in code(page):
        named = re.findall(r"NIGHTFILL_([A-Z]+)__([A-Z]+(?:_[A-Z]+)*)", text)
        named += re.findall(rf"^({'|'.join(sections)})\.(?!(?:py|json|md|csv|log)\b)(\w+)(?: = .*)?$", text)
        for section, key in named:
            assert key.lower() in sections[section.lower()], text


def test_the_tables_page_has_every_column_and_each_has_a_comment(shop):
    views = {}
    with streamed(shop, COLUMNS) as (_, rows):
        for view, column, comment in rows:
            assert comment, (view, column)
            views.setdefault(view, set()).add(column)
    listed = {
        view: set(re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", columns)))
        for view, columns in table_rows("tables.md")
        if view in views
    }
    assert listed == views


@each_page
def test_queries_run(page, shop):
    if page.name == "sql-sources.md":
        pytest.skip("its queries are for the shop's own database")
    for text in code(page):
        for quoted, block in re.findall(r'"(SELECT [^"%]+)"|\A(SELECT [^;]+;)', text):
            with streamed(shop, quoted or block) as (columns, _):
                assert columns


@each_page
def test_links_and_paths_lead_somewhere(page):
    for token in tokens(page, "link_open", "image"):
        target, _, anchor = (token.attrs.get("href") or token.attrs["src"]).partition("#")
        if "://" not in target:
            path = page.parent / target if target else page
            assert path.exists(), target
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    for text in code(page):
        files = re.findall(r"(?<![\w/])((?:dags|jobs|models|nightfill|sql|tests)/[\w/]+\.(?:py|sql))", text)
        for file in [
            *files,
            *(f"benchmarks/{name}.py" for name in re.findall(r"-m benchmarks\.(\w+)", text)),
        ]:
            assert (ROOT / file).exists(), file
