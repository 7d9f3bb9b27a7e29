import os

import pytest

from nightfill.setup import create_home


@pytest.fixture(autouse=True, scope="session")
def no_outside_settings():
    """A developer's own NIGHTFILL_ variables must not point a test at a real home or database."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("NIGHTFILL_"):
                patch.delenv(name)
        yield


@pytest.fixture
def home(tmp_path):
    return create_home(tmp_path / "home")
