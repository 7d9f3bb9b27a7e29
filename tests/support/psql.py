"""Postgres's own client, as an administrator or an analyst would run it."""

import subprocess

from nightfill.database.programs import program


def psql(url, *queries):
    assert url  # or psql would try the machine's default server
    command = [program("psql"), "-XAt", "-vON_ERROR_STOP=1", *(f"-c{query}" for query in queries), url]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
