"""A real PgBouncer in transaction mode, on a private socket."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from sqlalchemy import make_url

from nightfill.database.programs import USER_NAMESPACE

PGBOUNCER = shutil.which("pgbouncer", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
# With one server connection, each client finds whatever the one before has left on it.
SETTINGS = """
[databases]
pooled = host={url.query[host]} port={url.query[port]} dbname={url.database} user={url.username}
[pgbouncer]
unix_socket_dir = {folder}
listen_port = 6432
auth_type = any
pool_mode = transaction
default_pool_size = 1
log_connections = 0
log_disconnections = 0
"""


@contextmanager
def pooled(database_url):
    """Another address for the database, which also gives it another name."""
    if not PGBOUNCER:
        pytest.skip("needs pgbouncer")
    url = make_url(database_url)
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(SETTINGS.format(url=url, folder=folder))
        command = [*(USER_NAMESPACE if os.geteuid() == 0 else []), PGBOUNCER, settings]  # it refuses root
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert any("process up" in line for line in process.stderr), "PgBouncer did not start"
                yield f"postgresql://{url.username}@/pooled?host={folder}&port=6432"
            finally:
                process.kill()
