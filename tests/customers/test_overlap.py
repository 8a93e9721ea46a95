"""Exports that repeat each other count once, and parts of one log count whole."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import dropped, read, refusal, replan, table, totals

import segmentation
from segmentation.compute.shuffle import Shuffle
from segmentation.customers.aggregate import aggregate
from segmentation.pipeline import scanning

HEADER = "order,customer,date,amount,status\n"


def random_log(rng, orders=600):
    """In date order, with guests, returns, and orders that have identical lines."""
    head = pd.DataFrame(
        {
            "order_id": np.arange(orders) + 1,
            "customer": pd.array(rng.integers(60, size=orders), "Int64"),
            "date": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(np.sort(rng.integers(120, size=orders)), "D"),
        }
    )
    log = head.loc[head.index.repeat(rng.integers(1, 5, orders))].reset_index(drop=True)
    log["amount"] = rng.integers(-300, 9_000, len(log)) / 100
    return log.loc[log.index.repeat(1 + (rng.random(len(log)) < 0.05))].reset_index(drop=True)


def cut(log, rng, how):
    count = rng.integers(2, 7)
    if how == "shuffled parts":
        return [part for _, part in log.groupby(rng.integers(count, size=len(log)))]
    if how == "copies":
        return [log] * count
    by_days = how in ("months", "overlapping days", "growing")
    place = (log.date - log.date.min()).dt.days if by_days else log.index.to_series()
    edges = np.linspace(0, place.max() + 1, count + 1).astype(int)
    edges[1:-1] += rng.integers(-4, 5, count - 1)
    reach = {"overlapping days": rng.integers(1, 15), "overlapping rows": rng.integers(20, 150)}
    starts = edges[:-1] * (how != "growing") - reach.get(how, 0)
    return [
        log[(place >= start) & (place < end)] for start, end in zip(starts, edges[1:], strict=True)
    ]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "how",
    [
        "months",
        "rows",
        "shuffled parts",
        "copies",
        "overlapping days",
        "overlapping rows",
        "growing",
    ],
)
def test_however_a_log_is_cut_it_has_the_same_customers(tmp_path, monkeypatch, how, seed):
    rng = np.random.default_rng([seed, len(how)])
    log = random_log(rng).drop(columns=["order_id"] * (seed % 4 == 3))
    expected = read(log)
    parts = cut(log, rng, how)
    for name, part in zip(rng.permutation(len(parts)), parts, strict=True):
        rows = part.sample(frac=1, random_state=seed) if seed % 2 else part
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    replan(monkeypatch, shuffle=Shuffle(int(rng.integers(1, 9)), "tasks"), two_stage=seed == 5)
    result = read(tmp_path, block_size=int(rng.integers(2_000, 50_000)))
    pd.testing.assert_frame_equal(table(result), table(expected))
    lost = dropped(result)
    assert lost.pop("repeated_order", (0, 0))[0] == sum(map(len, parts)) - len(log)
    assert lost == dropped(expected)


def exports(write, tmp_path, *contents):
    for number, rows in enumerate(contents):
        write(HEADER + rows, f"exports/{9 - number}.csv")
    return tmp_path / "exports"


def test_the_newer_export_wins(write, tmp_path):
    shared = "2,b,2024-01-10,20,{}\n3,c,2024-01-11,30,{}\n4,d,2024-01-12,40,paid\n"
    folder = exports(
        write,
        tmp_path,
        "1,a,2024-01-02,10,paid\n" + shared.format("paid", "pending"),
        shared.format("cancelled", "paid") + "4,d,2024-01-20,-5,paid\n1,a,2024-01-21,-1,paid\n",
    )
    expected = {"a": (19, 1, 9, 2), "c": (10, 1, 30, 1), "d": (9, 1, 35, 2)}
    assert totals(folder) == expected
    assert dropped(read(folder)) == {"order_status": (1, 20), "repeated_order": (3, 90)}
    assert totals(folder, where="status=paid") == expected
    assert totals(segmentation.read_log(folder).repartition(npartitions=2)) == expected
    assert totals(folder, overlap=False, count_status="pending")["c"][2] == 60


def test_of_exports_that_end_on_one_day_the_one_that_undoes_more_is_newer(write, tmp_path):
    rows = "1,a,2024-01-02,10,{}\n2,b,2024-01-03,20,paid\n"
    for order in (["paid", "refunded"], ["refunded", "paid"]):
        assert list(totals(exports(write, tmp_path, *map(rows.format, order)))) == ["b"]


def test_where_the_rows_do_not_settle_it_the_run_asks(write, tmp_path):
    def rows(numbers):
        return "".join(f"{n},c{n},2024-01-{n % 20 + 1:02},{n + 5},paid\n" for n in numbers)

    folder = exports(write, tmp_path, rows(range(1, 60)), rows(range(55, 120)))
    assert all(option in refusal(folder) for option in ("--overlap", "--no-overlap", "9.csv"))
    assert read(folder, overlap=True).ledger["rows_kept"] == 119
    assert read(folder, overlap=False).ledger["rows_kept"] == 124


@pytest.mark.parametrize("how", ["overlapping days", "shuffled parts", "rows"])
def test_one_pass_is_enough(tmp_path, monkeypatch, how):
    rng, passes = np.random.default_rng(1), []
    for number, part in enumerate(cut(random_log(rng, 5_000), rng, how)):
        part.to_csv(tmp_path / f"{number}.csv", index=False)

    def counted(log, plan, measure):
        passes.append(plan)
        return aggregate(log, replace(plan, shuffle=Shuffle(4, "tasks")), measure)

    monkeypatch.setattr(scanning, "aggregate", counted)
    read(tmp_path)
    assert len(passes) == 1
