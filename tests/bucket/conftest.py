import uuid

import pytest

from benchmarks.s3_server import BUCKET, MINIO, S3Server
from nightfill.storage.address import parse_address
from nightfill.storage.bucket.objects import PATIENCE


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    if not MINIO:
        pytest.skip("needs minio, which is conda-forge's minio-server")
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def place(s3):
    """A new address in the bucket."""
    return parse_address(f"s3://{BUCKET}/{uuid.uuid4().hex[:8]} [é]")


@pytest.fixture
def impatient(s3, monkeypatch):
    monkeypatch.setenv(PATIENCE, "3")
