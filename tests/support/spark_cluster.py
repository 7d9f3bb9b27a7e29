"""Spark's own servers, on loopback."""

import os
import socket
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

LOOPBACK = "127.0.0.1"
VARIABLES = {
    "SPARK_LOCAL_IP": LOOPBACK,
    "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1",
    "PYSPARK_PYTHON": sys.executable,
}


def free_port():
    with socket.create_server((LOOPBACK, 0)) as free:
        return free.getsockname()[1]


@contextmanager
def connect_server(folder):
    """Its options are unlike Nightfill's, as a shared server's would be."""
    port = free_port()
    options = {
        "spark.connect.grpc.binding.address": LOOPBACK,
        "spark.connect.grpc.binding.port": port,
        "spark.driver.host": LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.local.dir": folder,
        "spark.sql.session.timeZone": "Asia/Tokyo",
    }
    arguments = [word for name, value in options.items() for word in ("--conf", f"{name}={value}")]
    server = "org.apache.spark.sql.connect.service.SparkConnectServer"
    with _running(folder, port, "spark-submit", "--master", "local[2]", *arguments, "--class", server):
        yield f"sc://{LOOPBACK}:{port}"


@contextmanager
def master_with_no_worker(folder):
    port = free_port()
    arguments = ("--host", LOOPBACK, "--port", port, "--webui-port", 0)
    with _running(folder, port, "spark-class", "org.apache.spark.deploy.master.Master", *arguments):
        yield f"spark://{LOOPBACK}:{port}"


@contextmanager
def _running(folder, port, program, *arguments):
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    log = folder / f"{program}.log"
    with (
        log.open("w") as output,
        psutil.Popen(command, cwd=folder, env=os.environ | VARIABLES, stdout=output, stderr=output) as server,
    ):
        try:
            deadline = time.monotonic() + 300
            while not _listens(port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [*server.children(recursive=True), server]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()


def _listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex((LOOPBACK, port))
