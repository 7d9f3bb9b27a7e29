import subprocess
import sys
from pathlib import Path

import pytest

from nightfill.cli import inputs
from nightfill.cli.validate import validate
from nightfill.errors import NightfillError
from nightfill.jobs.intake import validate as job
from nightfill.layouts import blocks
from nightfill.storage.pseudonyms import KEY_FILE, resolve_user

LOG = (
    "user_id,item_id,timestamp\nann@example.com,[bold]A,2024-01-01\n"
    + "2,B,2024-01-03\n" * 9
    + "3,,2024-01-02\n"
)


def test_validate_shows_the_reading_and_loads_nothing(home, capsys):
    (home.inbox / "a.csv").write_text(LOG)
    before = sorted(home.root.rglob("*"))
    validate(home.inbox / "a.csv", home=home.root)
    shown = " ".join(capsys.readouterr().out.split())
    for text in (
        "read 11 kept 2 duplicate 8",
        "no item 1",
        "[bold]A",
        "to 2024-01-03",
        "The file would load.",
    ):
        assert text in shown
    assert "ann@" not in shown
    assert sorted(home.root.rglob("*")) == before


def test_validate_names_a_better_preset_with_no_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("timestamp,visitorid,event,itemid\n1700000000000,1,view,2\n")
    with pytest.raises(NightfillError, match=r"no column user_id.*retailrocket fits"):
        validate(tmp_path / "a.csv")
    assert job.validate(None, tmp_path / "a.csv", "retailrocket").better_preset is None


def test_validate_reads_only_the_start_of_a_large_file(home, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_RECORD", 50)
    (home.inbox / "a.csv").write_text(LOG + "2,B,2024-01-03\n" * 1000)
    reader = job.validate(home, home.inbox / "a.csv").reader
    assert not reader.complete
    assert 0 < reader.rows_read < 100


def test_validate_knows_a_catalog_by_its_folder(home):
    (home.catalog / "a.csv").write_text("item_id,available\nA,no\nB,\nC,soon\n")
    result = job.validate(home, home.catalog / "a.csv")
    assert (result.rows["available"].to_pylist(), result.reader.rejected.total()) == ([False, None], 1)


def test_validate_escapes_what_the_locale_cannot_spell(tmp_path):
    (tmp_path / "a.csv").write_text("user_id,item_id,timestamp,title\n1,A,2024-01-01,Café\n", "utf-8")
    command = [Path(sys.executable).with_name("nightfill"), "validate", "a.csv"]
    shown = subprocess.check_output(command, cwd=tmp_path, env={"PYTHONIOENCODING": "ascii"})
    assert b"Caf\\xe9" in shown


def test_ids_maps_emails_with_a_private_key(home, capsys):
    inputs.ids([" Ann@Example.com", "007"], home.root)
    ann = resolve_user(home, "ann@example.com")
    assert capsys.readouterr().out == f"email,user_id\n Ann@Example.com,{ann}\n007,007\n"
    assert "@" not in ann
    assert (home.root / KEY_FILE).stat().st_mode & 0o077 == 0
