"""The list of commands, and how their failures reach the user."""

import errno
import io
import os
import signal
import sys
from importlib import metadata
from typing import Annotated, NoReturn

import typer

from nightfill.cli import (
    airflow,
    audience,
    database,
    export,
    init,
    inputs,
    models,
    pipeline,
    report,
    serve,
    show,
    status,
    upkeep,
    validate,
)
from nightfill.cli.common import HomeOption, show_log, visible
from nightfill.errors import NightfillError
from nightfill.storage.address import parse_address

INTERRUPTED = 128 + signal.SIGINT

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
db = typer.Typer(rich_markup_mode=None)

for module in (
    init,
    pipeline,
    upkeep,
    models,
    validate,
    inputs,
    database,
    show,
    audience,
    report,
    export,
    status,
    serve,
    airflow,
):
    for command in module.COMMANDS:
        # A query may start with a `--` comment.
        app.command(context_settings={"ignore_unknown_options": command is database.sql})(command)
for command in (database.start, database.stop, database.url):
    db.command()(command)
app.add_typer(db, name="db")


@app.callback(invoke_without_command=True)
def _options(
    context: typer.Context,
    home: HomeOption = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Nightly enriched shopping histories and recommendations, published to Postgres."""
    if version:
        print(f"nightfill {metadata.version('nightfill')}")
        raise typer.Exit
    _group_options(context, home)


@db.callback(invoke_without_command=True)
def _group_options(context: typer.Context, home: HomeOption = None) -> None:
    """Start, stop or locate the database."""
    if home:
        os.environ["NIGHTFILL_HOME"] = str(parse_address(home).absolute())
    if context.invoked_subcommand is None:
        print(context.get_help())


def run_app() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a title that the locale cannot spell is escaped
        sys.stdout.reconfigure(errors="backslashreplace")
    show_log()
    try:
        code = app(prog_name="nightfill", standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", error.exit_code)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit complains
        sys.exit(1)
    except OSError as error:
        _fail(_in_words(error))
    except (NightfillError, UnicodeError) as error:
        _fail(str(error))
    if code == INTERRUPTED:
        _fail("Interrupted. Run the command again to carry on.", INTERRUPTED)
    sys.exit(code)


def _in_words(error: OSError) -> str:
    if not (error.filename and error.strerror):
        return str(error)
    advice = {
        errno.ENOENT: " Check the path, and make its folder first.",
        errno.EACCES: " Run the command as its owner, or choose another place.",
        errno.EROFS: " Mount it for writing, or choose another place.",
    }
    return f"Cannot use {error.filename}: {error.strerror}.{advice.get(error.errno or 0, '')}"


def _fail(message: str, code: int = 1) -> NoReturn:
    print(f"nightfill: {visible(message)}", file=sys.stderr)
    sys.exit(code)
