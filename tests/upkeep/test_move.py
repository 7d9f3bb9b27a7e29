import pytest

from nightfill.errors import Refused
from nightfill.home import Home
from nightfill.jobs.nightly.publish import publish
from nightfill.jobs.upkeep.erase import erase
from nightfill.jobs.upkeep.move import move
from tests.support.lake import write_night
from tests.support.serving import serving


def test_a_running_server_names_the_new_home_which_serves_the_same(home, database_url, tmp_path):
    def history(api, user):
        return api.get(f"/users/{user}/history")

    write_night(home := Home.open(home.root), {"ann": ["tea", "jam"], "bob": ["tea"]})
    publish(home)
    erase(home, ["bob"])
    with serving(home) as api:
        anns = history(api, "ann").json()["items"]
        new = move(home, tmp_path / "there").home
        refusal = history(api, "ann")  # it can no longer tell who is erased
        assert refusal.status_code == 503 and f"moved to {new.root}" in refusal.json()["detail"]
    publish(new)
    with serving(new) as api:
        assert [history(api, user).json()["items"] for user in ("ann", "bob")] == [anns, []] and anns


def test_a_move_leaves_someone_elses_scratch_folder_alone(home, tmp_path):
    (notes := tmp_path / "there/scratch/notes.txt").parent.mkdir(parents=True)
    notes.write_text("mine")
    with pytest.raises(Refused, match="scratch is in the way"):
        move(home, tmp_path / "there")
    assert notes.read_text() == "mine"
