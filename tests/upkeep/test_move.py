import pytest

from nightfill.errors import Refused
from nightfill.jobs.upkeep.move import move


def test_a_move_leaves_someone_elses_scratch_folder_alone(home, tmp_path):
    (notes := tmp_path / "there/scratch/notes.txt").parent.mkdir(parents=True)
    notes.write_text("mine")
    with pytest.raises(Refused, match="scratch is in the way"):
        move(home, tmp_path / "there")
    assert notes.read_text() == "mine"
