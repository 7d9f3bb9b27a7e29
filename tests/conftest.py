import os
import subprocess
import sys
import uuid

import pytest

from nightfill.database.cluster import Cluster
from nightfill.setup import create_home
from tests.support.database import administer

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the test workers already take a core each
# On tiny data, Java's optimiser is a loss.
os.environ.setdefault("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1")


@pytest.fixture(autouse=True, scope="session")
def no_outside_settings():
    """A developer's own variables must not point a test at a real home, database or bucket."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("NIGHTFILL_", "AWS_")):
                patch.delenv(name)
        yield


@pytest.fixture
def home(tmp_path):
    """A fresh home, whose embedded database starts on first use."""
    made = create_home(tmp_path / "home")
    yield made
    Cluster(made.root).stop()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A home whose running cluster the whole session shares."""
    made = create_home(tmp_path_factory.mktemp("server"))
    Cluster(made.root).start()
    administer(made, "ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()")
    yield made
    Cluster(made.root).stop()


@pytest.fixture
def database_url(server, monkeypatch):
    """Sets database.url to a new empty database, which is much quicker to get than a new cluster."""
    name, url = f"test_{uuid.uuid4().hex}", Cluster(server.root).url()
    administer(server, f"CREATE DATABASE {name}")
    url = url.replace("@/nightfill?", f"@/{name}?")
    monkeypatch.setenv("NIGHTFILL_DATABASE__URL", url)
    return url


@pytest.fixture(scope="session")
def cli():
    """Runs the real command in a process of its own."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "nightfill", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)

    return run
