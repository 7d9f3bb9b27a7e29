import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not installed")


def config(*files, **variables):
    command = ["docker-compose", "--env-file", ".env.example", *(f"--file={file}" for file in files)]
    return subprocess.run(
        [*command, "config", "--format", "json"],
        cwd=ROOT,
        env=os.environ | {"POSTGRES_PASSWORD": "made-up", "API_TOKEN": "made-up"} | variables,
        capture_output=True,
        text=True,
    )


def test_every_service_is_checked_and_published_on_loopback_only():
    services = json.loads(config("docker-compose.yml").stdout)["services"]
    assert set(services) == {"postgres", "airflow", "api", "spark-master", "spark-worker"}
    assert all(service["healthcheck"]["test"] for service in services.values())
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}
    assert services["airflow"]["volumes"] == services["spark-worker"]["volumes"]
    worker = services["spark-worker"]["command"]
    assert (
        worker[worker.index("--memory") + 1] == services["airflow"]["environment"]["NIGHTFILL_SPARK__MEMORY"]
    )


@pytest.mark.parametrize("secret", ["POSTGRES_PASSWORD", "API_TOKEN"])
def test_there_is_no_built_in_secret(secret):
    result = config("docker-compose.yml", **{secret: ""})
    assert result.returncode != 0
    assert f"Set {secret}" in result.stderr


def test_the_gpu_reaches_the_services_that_run_the_networks():
    services = json.loads(config("docker-compose.yml", "docker-compose.gpu.yml").stdout)["services"]
    assert {name for name, service in services.items() if service.get("deploy")} == {
        "airflow",
        "spark-worker",
    }
