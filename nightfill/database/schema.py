"""Bringing a database up to date with the numbered files in sql/migrations, and the API's functions."""

from importlib.resources import files

from sqlalchemy import Connection, text

from nightfill.database.connection import analyst_role
from nightfill.errors import NightfillError

SQL = files("nightfill") / "sql"
WRITER_LOCK = int.from_bytes(b"nightfil")


def run_script(connection: Connection, script: str) -> None:
    connection.exec_driver_sql(script, execution_options={"no_parameters": True})


def missing_replica_identities(connection: Connection) -> list[str]:
    """The statements that tables need before logical replication lets their rows be deleted."""
    return list(connection.scalars(text((SQL / "publish/replica_identities.sql").read_text())))


def migrate(connection: Connection) -> None:
    """Apply what is missing, in the caller's transaction, which is the only writer from here on."""
    connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": WRITER_LOCK})
    applied = set()
    if connection.scalar(text("SELECT to_regclass('nightfill_data.migrations')")):
        applied = set(connection.scalars(text("SELECT name FROM nightfill_data.migrations")))
    known = {file.name: file for file in (SQL / "migrations").iterdir() if file.name.endswith(".sql")}
    if applied - known.keys():
        raise NightfillError("This database was set up by a newer Nightfill. Upgrade this one.")
    for name in sorted(known.keys() - applied):
        run_script(connection, known[name].read_text(encoding="utf-8"))
        connection.execute(
            text("INSERT INTO nightfill_data.migrations (name) VALUES (:name)"), {"name": name}
        )
        for statement in missing_replica_identities(connection):
            run_script(connection, statement)
    for function in (SQL / "serve").iterdir():
        run_script(connection, function.read_text(encoding="utf-8"))
    analyst = analyst_role(connection.execute(text("SELECT current_database()")).scalar_one())
    connection.execute(text("SELECT set_config('nightfill.analyst', :name, true)"), {"name": analyst})
    run_script(connection, (SQL / "grant_analyst.sql").read_text(encoding="utf-8"))
