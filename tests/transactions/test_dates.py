import itertools
import random
from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import dropped, log_of, read, refusal, totals

from segmentation import read_log
from segmentation.core import days
from segmentation.transactions.dates import read_days
from segmentation.transactions.formats import ValueFormat


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-15",
        "2024/3/15",
        "2024-03-15 23:59:59.123456",
        "2024-03-15T23:30:00-08:00",
        "2024-03-15T00:30:00+14:00",
        "2024-03-15 00:10:00 +0530",
        "2024-03-15T08:00:00Z",
        "15/03/2024 8:05",
        "3/15/24 11:59 PM",
        "15.03.2024 10.30.00",
        "15-Mar-24",
        "15MAR2024",
        "March 15th, 2024",
        "Fri, 15 Mar 2024 08:26:00 GMT",
        "Fri Mar 15 08:26:00 UTC 2024",
        "08:26 15/03/2024",
        "20240315",
        "20240315083000",
        "20240315T083000Z",
        "45366",
        "45366.75",
        "1710500000",
        "1710500000123",
        "1710500000123456789",
        " 2024-03-15 ",
    ],
)
def test_date_spellings(write, text):
    assert list(read_log(log_of(write, date=[text])).compute().date) == [pd.Timestamp("2024-03-15")]


def test_doubtful_dates_are_refused(write):
    path = log_of(write, date=["01/02/2024"])
    assert all(part in refusal(path) for part in ("log.csv", "'date'", "01/02/2024", "--day-first"))
    assert read(path, day_first=False).summary["as_of"] == "2024-01-02"
    assert "--day-first" in refusal(log_of(write, date=["13/01/2024", "01/13/2024"]))
    path = log_of(write, date=[f"24-01-{day:02}" for day in range(1, 29)])
    assert "--date-format" in refusal(path)
    assert read(path, date_format="%y-%m-%d").summary["as_of"] == "2024-01-28"


@pytest.mark.parametrize(
    "absurd", ["9999-12-31", "1900-01-01", "1970-01-01", "31/12/9999", "2042-01-02", "2004-01-02"]
)
def test_one_absurd_date_moves_nobody(write, absurd):
    path = log_of(write, date=["2024-01-02"] * 30 + [absurd])
    assert totals(path) == {"a": (0, 1, 30, 30)}
    assert dropped(read(path)) == {"implausible_date": (1, 1)}


DAYS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%d%b%y", "%d%b%Y", "%d/%b/%Y", "%d-%b-%y"]
DAYS += ["%Y%m%d", "%Y:%m:%d", "%B %d, %Y", "%a, %d %b %Y", "%A %d %B %Y", "%Y %b %d"]
TIMES = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S%p", "%H.%M.%S", "%H:%M:%S %z"]
TIMES += ["%H:%M:%S%z", "%H:%M:%S UTC", "%H%M", "%H%M%S", "%Hh%M"]
ODD = ["%b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S %z %Y", "%H:%M %d %b %Y", "%I:%M %p, %B %d, %Y"]
YEARLESS = ["%b %d %H:%M:%S", "%d %b %H:%M", "%m/%d %H:%M:%S", "%H:%M:%S", "%Y-%m %H:%M"]


def days_read(pattern, case):
    rng, zone = random.Random(pattern), timezone(timedelta(hours=-8))
    moments = [
        datetime(2021, 1, 1, tzinfo=zone) + timedelta(seconds=rng.randrange(10**8))
        for _ in range(40)
    ]
    day_first = pattern.find("%d") < pattern.find("%m")
    texts = pa.array([case(moment.strftime(pattern)) for moment in moments])
    found = read_days(texts, ValueFormat(day_first, day_order_given=True))
    return found, np.array([days.to_day(moment) for moment in moments])


@pytest.mark.parametrize("case", [str, str.upper, str.lower])
def test_a_date_is_read_rightly_or_not_at_all(case):
    joined = {
        joint: [day + joint + time for day in DAYS for time in TIMES]
        for joint in [*" T:.-_", ", ", ""]
    }
    usual = [*DAYS, *ODD, *(p for p in joined[" "] + joined["T"] + joined[":"] if ":%M" in p)]
    for pattern in [*usual, *itertools.chain(*joined.values())]:
        found, expected = days_read(pattern, case)
        assert ((found == expected) | (found < days.EARLIEST)).all(), pattern
        assert pattern not in usual or (found == expected).all(), pattern
    for pattern in [*YEARLESS, "%Y-%m-%d %H:%M to %Y-%m-%d"]:
        assert (days_read(pattern, case)[0] < days.EARLIEST).all(), pattern


@pytest.mark.parametrize(
    "names", [("order_date", "order_time"), ("Date", "Order Time"), ("OrderDateKey", "time")]
)
def test_a_date_beside_a_time(write, names):
    path = write(f"customer,amount,{names[1]},{names[0]}\na,1,13:12:57,20240102\n")
    assert read(path).summary["as_of"] == "2024-01-02"


def test_a_gap_is_judged_by_the_logs_own_rhythm(write):
    def last_day(step, later, **options):
        usual = pd.date_range(end="2024-06-30", periods=150, freq=f"{step}D").repeat(2)
        return read(log_of(write, date=[*usual, *pd.to_datetime(later)]), **options).summary

    assert last_day(1, ["2024-10-01"])["as_of"] == "2024-06-30"
    assert last_day(1, ["2024-10-01", "2025-06-30"])["as_of"] == "2024-06-30"
    assert last_day(40, ["2024-10-01"])["as_of"] == "2024-10-01"
    assert last_day(1, ["2024-10-01"] * 30)["as_of"] == "2024-10-01"
    assert last_day(1, ["2024-10-01"], as_of="2024-10-01")["ledger"]["dropped"] == {}


def test_more_days_than_the_table_of_recent_ones_holds_in_any_order():
    rng = np.random.default_rng(0)
    stamps = pd.to_datetime(rng.integers(40_000_000, 4_000_000_000, 150_000), unit="s")
    texts = [f"{t.year}-{t.month}-{t.day} {t.hour}:{t.minute:02}" for t in stamps]
    found = read_days(pa.array(texts), ValueFormat())
    assert np.array_equal(found, stamps.to_numpy().astype("datetime64[D]").astype(int))
