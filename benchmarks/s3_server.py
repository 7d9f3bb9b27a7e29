"""A real S3 server on loopback, and the variables that lead to it and nowhere else."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import httpx

MINIO = shutil.which("minio")
BUCKET, KEY, SECRET = "shop", "dummy-access-key", "dummy-secret-key"


class S3Server:
    def __init__(self, folder: Path):
        self.folder, self.process = folder, None
        (folder / "data" / BUCKET).mkdir(parents=True)  # MinIO takes each folder for a bucket
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def environment(self):
        return {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": self.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_METADATA_ENDPOINT": self.url,  # obstore's own name; with keys given, it asks for none
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def start(self):
        settings = {
            "HOME": str(self.folder),
            "PATH": os.defpath,
            "MINIO_ROOT_USER": KEY,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",  # it would ask its makers for a newer release
            "MINIO_PROMETHEUS_AUTH_TYPE": "public",
        }
        command = [MINIO, "server", "--quiet", "--address", f"127.0.0.1:{self.port}", self.folder / "data"]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, env=settings, stdout=log, stderr=log)
        while True:
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with suppress(httpx.TransportError):
                if self._get("/minio/health/cluster").is_success:
                    return
            time.sleep(0.05)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def requests(self):
        """How many it has served, by its own count."""
        lines = self._get("/minio/metrics/v3/api/requests").text.splitlines()
        return int(
            sum(float(line.split()[-1]) for line in lines if line.startswith("minio_api_requests_total"))
        )

    def __enter__(self):
        """A developer's own variables must not lead to a real bucket."""
        others = {name: text for name, text in os.environ.items() if not name.startswith("AWS_")}
        self._variables = patch.dict(os.environ, others | self.environment, clear=True)
        self.start()
        self._variables.start()
        return self

    def __exit__(self, *_):
        self._variables.stop()
        self.stop()

    def _get(self, path):
        return httpx.get(self.url + path, trust_env=False, timeout=30)
