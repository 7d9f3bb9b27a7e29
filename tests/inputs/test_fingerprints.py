from nightfill.layouts import input as input_settings
from nightfill.layouts.input import Source
from nightfill.layouts.layout import IDENTITY, LogLayout

OWN = {
    "title": "name",
    "events": {"look": "view"},
    "filters": [{"reason": "staff", "column": "role", "matches": "staff"}],
}


def test_only_a_change_to_how_files_are_read_changes_the_fingerprint():
    plain = Source(preset="ga4")
    same = Source(preset="ga4", files="web/*", timestamp="event_timestamp", events={"view_item": "view"})
    assert same.fingerprint() == plain.fingerprint() != Source(preset="segment").fingerprint()
    for name, value in OWN.items():
        changed = Source(preset="ga4", **{name: value})
        assert changed.fingerprint() != plain.fingerprint()
        assert changed.fingerprint(IDENTITY) == plain.fingerprint(IDENTITY)
    assert Source(preset="ga4", item_id="sku").fingerprint(IDENTITY) != plain.fingerprint(IDENTITY)


def test_a_release_may_change_a_preset(monkeypatch):
    before = [Source(preset="ga4", **own).fingerprint() for own in ({}, OWN)]
    later = LogLayout(item_id="sku", filters=[{"reason": "bot", "column": "agent", "matches": "bot"}])
    monkeypatch.setattr(input_settings, "preset", lambda *_: later)
    assert [Source(preset="ga4", **own).fingerprint() for own in ({}, OWN)] == before
