"""Dates and guests, which a source's files settle between them."""

import pytest

from nightfill.layouts.facts import SourceFacts, settle_facts
from nightfill.layouts.input import Input, Source
from nightfill.layouts.layout import IDENTITY

HEADER = "user_id,item_id,timestamp\n"
KEY = Source().facts_key()


def dated(*times):
    return HEADER + "".join(f'1,A,"{time}"\n' for time in times)


def shopped(*users):
    return HEADER + "".join(f"{user},A,{1700000000 + n}\n" for n, user in enumerate(users))


def times(reader):
    assert reader.error is None
    return [event[3] for event in reader.events]


@pytest.mark.parametrize(
    "dates",
    [("04/03/2025 16:05", "14/03/2025"), ("4.3.2025, 16:05", "14.3.2025"), ("3/4/25 4:05 PM", "3/14/25")],
)
def test_one_date_proves_the_order_of_the_others(read, dates):
    assert times(read(dated(*dates))) == ["2025-03-04T16:05:00", "2025-03-14T00:00:00"]


def test_the_proof_may_come_late_in_a_file(read, monkeypatch):
    monkeypatch.setattr("nightfill.layouts.blocks.MAX_RECORD", 50)
    assert times(read(dated(*["04/03/2025"] * 9, "14/03/2025")))[0] == "2025-03-04T00:00:00"


def test_a_batch_settles_its_dates_and_later_files_read_alike(read, tmp_path):
    third, fourteenth = tmp_path / "3.csv", tmp_path / "14.csv"
    third.write_text(dated("03/04/2025"))
    fourteenth.write_text(dated("14/04/2025"))
    assert "day-first or month-first" in read(third).error
    facts = settle_facts([(third, Source()), (tmp_path / "gone.csv", Source()), (fourteenth, Source())], {})
    reader = read(third, facts=facts)
    assert (times(reader), reader.facts) == (["2025-04-03T00:00:00"], facts[KEY])

    contrary = read(dated("04/15/2025", "04/03/2025"), facts=facts)
    assert "fit only the order month-first" in contrary.error
    assert settle_facts([(contrary.path, Source())], facts) == facts
    assert "day-first or month-first" in read(third, facts=facts, files="other/*").error


def test_dates_of_both_orders_are_refused_but_a_stray_is_only_rejected(read):
    assert "some month-first" in read(dated("14/03/2025", "03/15/2025", "16/03/2025")).error
    reader = read(dated(*(f"{day}/03/2025" for day in range(13, 30)), "03/15/2025"))
    assert (reader.error, len(reader.rejects)) == (None, 1)


def test_dates_that_a_spreadsheet_rewrote_prove_nothing_of_the_others(read):
    mixed = dated("03-04-2025", "3/14/2025")
    assert "day-first or month-first" in read(mixed).error
    found = times(read(mixed, time_format=["%d-%m-%Y", "%m/%d/%Y"]))
    assert found == ["2025-04-03T00:00:00", "2025-03-14T00:00:00"]


@pytest.mark.parametrize(
    "source",
    [{"timestamp": "Date", "time_of_day": "At"}, {"timestamp": ["Date", "At"]}],
)
def test_a_date_and_a_time_in_two_columns(read, source):
    content = "user_id,item_id,Date,At\n1,A,2025-03-30,4:20 PM\n1,A,14/03/2025,08:05:00\n"
    found = times(read(content, zone="Europe/Berlin", **source))
    assert found == ["2025-03-30T14:20:00", "2025-03-14T07:05:00"]


@pytest.mark.parametrize(
    ("users", "is_guest"),
    [
        ([0] * 8 + [1, 2, 3], True),
        ([0, 12346, 12350, 12351], True),
        ([0, "ann", "bo"], True),
        ([0, 0, 1, 2, 2, 3], False),
        ([0, 40, 532, 900], False),
    ],
)
def test_zero_is_a_guest_unless_it_is_a_shopper_like_the_others(read, users, is_guest):
    reader = read(shopped(*users))
    assert reader.facts.zero_is_guest == is_guest
    assert reader.filtered["no shopper"] == users.count(0) * is_guest


def test_what_was_decided_of_zero_holds(read):
    guest, shopper = ({KEY: SourceFacts(zero_is_guest=decided)} for decided in (True, False))
    assert read(shopped(0, 1, 2), facts=guest).good == 2
    assert read(shopped(0, 12346), facts=shopper).good == 2
    assert read(shopped(*[0] * 60, 1, 2), facts=shopper).advice == {"zero_is_guest": True}


def test_literal_ids_are_shoppers_as_they_are_written(read):
    users = ["guest", "None", "NaN", *["0"] * 6, "12.0", "12"]
    assert [event[0] for event in read(shopped(*users, "NULL")).events] == ["12", "12"]
    assert [event[0] for event in read(shopped(*users, "NULL"), ids="literal").events] == users
    literal, resolved = Input(ids="literal", sources=[{"files": "web/*"}]), Input()
    assert (literal.id_as_read("12.0"), resolved.id_as_read("12.0")) == ("12.0", "12")
    for path in ("web/a.csv", "a.csv"):
        assert literal.source_for(path).fingerprint(IDENTITY) != resolved.source_for(path).fingerprint(
            IDENTITY
        )


def test_a_file_fails_if_almost_no_row_has_a_shopper(read):
    guests = shopped(*[""] * 30, 1)
    assert "30 lack a shopper" in read(guests).error
    assert read(guests, mostly_guests=True).error is None
    assert read(guests, filters=[{"reason": "guest", "column": "user_id", "unless": "."}]).error is None
    assert "2 lack a shopper" in read(shopped("", "guest"), mostly_guests=True).error
    assert read(shopped(*[""] * 30, *[7] * 9), erased=["7"]).error is None
