from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nightfill.layouts.times import days_of, parse_times

TIMES = st.datetimes(datetime(1990, 1, 1), datetime(2036, 1, 1))
QUICK = settings(derandomize=True, deadline=None, max_examples=50)


def parse(text, zone="UTC"):
    """Alone, a value may take the quick way; beside a bad one it takes the slow way. They must agree."""
    alone, beside = (parse_times(pa.array(values), zone)[0].as_py() for values in ([text], [text, "?"]))
    assert alone == beside
    return alone


@QUICK
@given(time=TIMES, minutes=st.integers(-720, 840))
def test_every_spelling_of_an_instant(time, minutes):
    instant = time.replace(tzinfo=UTC)
    micros = (instant - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    elsewhere = instant.astimezone(timezone(timedelta(minutes=minutes)))
    spellings = [
        *(f"{micros}", f"{micros}999", f"{micros // 10**6}.{micros % 10**6:06}"),
        *(elsewhere.isoformat(), f"{elsewhere:%Y/%m/%d %H:%M:%S.%f %z}"),
        *(f"{time} UTC", f"{time:%Y-%m-%dT%H:%M:%S.%f}000Z"),
    ]
    assert {parse(text, "Asia/Tokyo") for text in spellings} == {instant}
    assert parse(str(micros // 10**6)) == instant.replace(microsecond=0)
    assert parse(str(micros // 10**3)) == instant.replace(microsecond=time.microsecond // 1000 * 1000)


@QUICK
@given(time=TIMES, zone=st.sampled_from(["Europe/London", "America/Sao_Paulo", "Australia/Lord_Howe"]))
@example(time=datetime(2024, 3, 31, 1, 30), zone="Europe/London")  # skipped
@example(time=datetime(2024, 10, 27, 1, 30), zone="Europe/London")  # repeated
@example(time=datetime(2017, 10, 15), zone="America/Sao_Paulo")  # a day with no midnight
def test_a_time_with_no_zone_is_shop_time(time, zone):
    instant = parse(str(time), zone)
    assert instant == time.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)
    assert days_of(pa.array([instant]), zone)[0].as_py() == time.date()


@pytest.mark.parametrize(
    "text",
    [
        "01/02/2024",
        "Mar 2024",
        "14 Mar",
        "2024-13-01 4:05 PM",
        "14 Mar 2024 10:00 CST",
        "1.7E+09",
        "-1700000000",
        "2024-01-02-05:00",
        "2024-01-02 25:00",
    ],
)
def test_nothing_is_guessed(text):
    assert parse(text) is None


@pytest.mark.parametrize(
    "text",
    [
        *("14 Mar 2025 16:05", "March 14, 2025 4:05 PM", "14-Mar-25 16:05", "2025.03.14 16:05"),
        *("Fri, 14 Mar 2025 17:05:00 +0100", "Fri Mar 14 2025 17:05:00 GMT+0100 (CET)", "2025-03-14 4:05 pm"),
        *("20250314160500", "45730.670139", "1.7419683E9"),
    ],
)
def test_times_that_have_one_reading(text):
    assert parse(text) == datetime(2025, 3, 14, 16, 5, tzinfo=UTC)
