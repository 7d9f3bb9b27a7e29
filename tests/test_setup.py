import re
from pathlib import Path

import pytest

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.settings import Settings
from nightfill.setup import create_home


def test_the_commented_lines_are_the_defaults(home):
    file = home.root / "nightfill.toml"
    file.write_text(re.sub(r"(?m)^# (\w+ = .+)$", r"\1", file.read_text()))
    assert "\nk = 10\n" in file.read_text()
    assert Home.open(home.root).settings == home.settings == Settings()


def test_the_zone_defaults_to_the_presets(tmp_path):
    assert create_home(tmp_path / "a", "online-retail").settings.shop.timezone == "Europe/London"
    assert create_home(tmp_path / "b", "online-retail", "Asia/Tokyo").settings.shop.timezone == "Asia/Tokyo"


def test_an_existing_home_is_kept_and_not_set_up_otherwise(home):
    file = home.root / "nightfill.toml"
    file.write_text("[recommend]\nk = 3\n")
    assert create_home(home.root, "native", "UTC").settings.recommend.k == 3
    for other in [{"preset": "online-retail"}, {"timezone": "Asia/Tokyo"}]:
        with pytest.raises(NightfillError, match="is set up for"):
            create_home(home.root, **other)
    assert file.read_text() == "[recommend]\nk = 3\n"


@pytest.mark.parametrize("wrong", [{"preset": "abacus"}, {"timezone": "Mars/Olympus"}])
def test_a_mistake_leaves_no_home_behind(tmp_path, wrong):
    with pytest.raises(NightfillError):
        create_home(tmp_path / "home", **wrong)
    assert not (tmp_path / "home").exists()


def test_every_setting_is_in_the_manual():
    manual = (Path(__file__).parents[1] / "docs/settings.md").read_text()
    names = [f"{section}.{key}" for section, values in Settings().model_dump().items() for key in values]
    assert [name for name in names if f"`{name}" not in manual] == []
