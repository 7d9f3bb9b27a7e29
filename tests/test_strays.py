from datetime import date, timedelta

import pytest

from nightfill.jobs.intake.strays import last_trading_day

START = date(2011, 1, 1)
BUSY = dict.fromkeys(range(60), 300)


@pytest.mark.parametrize(
    ("events", "last"),
    [
        pytest.param(BUSY | {425: 1}, 59, id="a mistyped year"),
        pytest.param(BUSY | {70: 2, 425: 20, 800: 1}, 59, id="several"),
        pytest.param(dict.fromkeys(range(60), 8) | {425: 1}, 59, id="in a small shop"),
        pytest.param(BUSY | {60: 3, 61: 1}, 61, id="a log that peters out"),
        pytest.param(BUSY | {75: 200}, 75, id="open again after a holiday"),
        pytest.param(dict.fromkeys(range(0, 300, 7), 300) | {301: 2}, 301, id="a weekly market"),
        pytest.param({0: 1, 2: 1, 400: 1}, 400, id="too little to tell"),
    ],
)
def test_the_last_trading_day(events, last):
    assert last_trading_day({START + timedelta(day): n for day, n in events.items()}) == START + timedelta(
        last
    )
