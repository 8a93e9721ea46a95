"""Dates, numbers and ids in their many spellings."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import dropped, read, refusal, totals

from segmentation import read_log


def log_of(write, separator=",", name="log.csv", **columns):
    frame = pd.DataFrame({"customer": "a", "date": "2024-01-02", "amount": "1"} | columns)
    return write(frame.to_csv(index=False, sep=separator), name)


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


@pytest.mark.parametrize(
    ("evidence", "as_of"), [("13/01/2023", "2024-02-01"), ("01/13/2023", "2024-01-02")]
)
def test_day_order_is_settled_by_one_late_row_or_by_another_file(write, evidence, as_of):
    dates = ["01/02/2024"] * 60_000
    alone = log_of(write, date=dates, name="alone.csv")
    late = log_of(write, date=[*dates[:41_234], evidence, *dates[41_234:]], name="late.csv")
    assert read(late, block_size="100kB").summary["as_of"] == as_of
    assert read([alone, log_of(write, date=[evidence])]).summary["as_of"] == as_of


def test_a_spelling_that_the_sample_missed_costs_a_second_pass(write):
    dates, amounts = ["2024-01-02"] * 60_000, ["1"] * 60_000
    dates[41_234:41_236], amounts[41_300:41_302] = ["01/03/2024", "13/01/2024"], ["1.000", "0,5"]
    result = read(log_of(write, ";", date=dates, amount=amounts))
    assert (result.summary["as_of"], result.ledger["amount_kept"]) == ("2024-03-01", 60_998.5)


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


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1,234.50", "1,234", "-.5", "+3", "1e3", "1.5E-2"], [1234.5, 1234, -0.5, 3, 1000, 0.015]),
        (["1.234,50", "1.234", "22,368", "0,5"], [1234.5, 1234, 22.368, 0.5]),
        (["1 234,5", "1\u00a0234,5", "1'234"], [1234.5, 1234.5, 1234]),
        (
            ["$1,963.10 ", "-$5", "$-5", "£2", "12.50 EUR", "Rs. 1,00,000", "$ -"],
            [1963.1, -5, -5, 2, 12.5, 1e5, 0],
        ),
        (["(12.50)", "12.50-", "($3)", "\u22124", "４２", "５７"], [-12.5, -12.5, -3, -4, 42, 57]),
        (["15.299999999999999", "0.1000000000000000055511"], [15.3, 0.1]),
        (["nan", "inf", "12abc", "1.2.3", "--1", "1e400", "", "2.5"], [np.nan] * 7 + [2.5]),
    ],
)
def test_number_spellings(write, texts, values):
    np.testing.assert_array_equal(
        read_log(log_of(write, ";", amount=texts)).compute().amount, values
    )


def test_files_of_one_set_may_differ_in_decimal_mark(write):
    point, comma = log_of(write, amount=["1.5"]), log_of(write, amount=["2,25"], name="b.csv")
    assert totals([point, comma])["a"][2] == 3.75
    assert "--decimal" in refusal([point, comma, log_of(write, amount=["1.234"], name="c.csv")])


def test_a_sheets_number_cells_ignore_the_mark_of_its_text_cells(tmp_path):
    log = pd.DataFrame({"customer": "a", "date": "2024-01-02", "amount": [22.368, "1,5", "1.000"]})
    log.to_excel(tmp_path / "log.xlsx", engine="xlsxwriter")
    assert totals(tmp_path / "log.xlsx", decimal=",")["a"][2] == 1023.868


def test_doubtful_numbers_are_refused(write):
    for separator, text in [(",", "1,234"), (";", "1,234"), (";", "1.234")]:
        assert "--decimal" in refusal(log_of(write, separator, amount=[text, "5"]))
    assert totals(log_of(write, amount=["1,234"]), decimal=",")["a"][2] == 1.234
    assert totals(log_of(write, amount=["1.234"]))["a"][2] == 1.234


def test_junk_goes_to_the_ledger_and_to_rejected_csv(write, tmp_path):
    path = log_of(
        write,
        amount=["1"] * 20 + ["=oops", "NaN", "", "1"],
        date=["2024-01-02"] * 23 + ["2024-02-31"],
    )
    result = read(path, block_size=100)
    assert dropped(result) == {
        "unreadable_date": (1, 1),
        "missing_amount": (1, 0),
        "unreadable_amount": (2, 0),
    }
    result.save(tmp_path / "out")
    rejected = pd.read_csv(tmp_path / "out/rejected.csv")
    assert list(rejected.position) == [22, 23, 25]
    assert list(rejected.iloc[0]) == [str(path), 22, "unreadable_amount", "a,2024-01-02,=oops"]


def test_too_much_junk_fails_with_examples(write):
    message = refusal(log_of(write, amount=["1"] * 95 + ["lots"] * 6))
    assert "6 of 101" in message
    assert "log.csv:97" in message


def test_ids(write):
    ids = [
        "007",
        "7",
        " 7.0 ",
        "7,00",
        "12345678901234567890",
        "12345678901234567891",
        "Ann@X.com",
        "ann@x.com\u00a0",
        "ÉLO@x.com",
        "élo@x.com",
        "Bob",
        "bob",
        "1e+05",
        '="007"',
        "+447700900123",
        "1.5",
    ]
    ids += ["", "NA", "null", "nan", "0", "0.0", "-1", "Guest", "ANONYMOUS"]
    path = log_of(write, customer=ids)
    assert {name: row[3] for name, row in totals(path).items()} == {
        "007": 2, "7": 3, "12345678901234567890": 1, "12345678901234567891": 1,
        "ann@x.com": 2, "élo@x.com": 2,
        "Bob": 1, "bob": 1, "100000": 1, "+447700900123": 1, "1.5": 1,
    }  # fmt: skip
    assert dropped(read(path)) == {"missing_customer": (4, 4), "guest_customer": (5, 5)}
    assert dropped(read(path, guest_ids=["bob"]))["guest_customer"] == (2, 2)


def test_ids_that_a_spreadsheet_rounded_are_refused(write):
    assert "rounded" in refusal(log_of(write, customer=["1.23457E+15"]))


@pytest.mark.parametrize(
    "column",
    [
        {"customer": pa.array([17850.0, None])},
        {"customer": pa.array([17850, 0], pa.uint16())},
        {"customer": pa.array(["17850", None]).dictionary_encode()},
        {"customer": pa.array([Decimal("17850.00"), None])},
        {"date": pa.array([date(2024, 1, 2)] * 2)},
        {"date": pa.array([20240102] * 2)},
        {
            "date": pa.array(
                pd.to_datetime(["2024-01-02 23:30"] * 2).tz_localize("America/Los_Angeles")
            )
        },
        {"amount": pa.array([1234.56, 1], pa.float32())},
        {"amount": pa.array([Decimal("1234.56"), Decimal(1)])},
    ],
)
def test_typed_columns(tmp_path, column):
    columns = {
        "customer": ["17850", None],
        "date": ["2024-01-02"] * 2,
        "amount": [1234.56, 1],
    } | column
    pq.write_table(pa.table(columns), tmp_path / "log.parquet")
    for source in (tmp_path / "log.parquet", pa.table(columns).to_pandas()):
        assert totals(source) == {"17850": (0, 1, 1234.56, 1)}
        assert read(source).summary["as_of"] == "2024-01-02"


def test_many_distinct_and_repeated_amounts(write):
    rng = np.random.default_rng(0)
    cents = rng.integers(-(10 ** rng.integers(1, 10, 60_000)), 10 ** rng.integers(1, 10, 60_000))
    path = log_of(write, amount=[f"{each / 100:.2f}".removesuffix(".00") for each in cents])
    np.testing.assert_array_equal(read_log(path).compute().amount, cents / 100)
