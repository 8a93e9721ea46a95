from dataclasses import replace

import dask
import pandas as pd
import pytest
from helpers import read, replan, totals
from shops import CASES

import segmentation
from segmentation.compute.shuffle import Shuffle
from segmentation.core import days
from segmentation.customers.aggregate import aggregate, make_plan
from segmentation.features.catalogue import FEATURES, measure_all
from segmentation.pipeline import scanning
from segmentation.sources.delimited import DelimitedTable
from segmentation.transactions.dataframe import open_log
from segmentation.transactions.sniffing import sniff_formats


@pytest.mark.parametrize(
    "changes",
    [
        {"shuffle": Shuffle(7, "tasks")},
        {"shuffle": Shuffle(40, "disk")},
        {"shuffle": Shuffle(5, "tasks"), "two_stage": True},
    ],
)
def test_partitioning_and_row_order_change_nothing(
    shop_result, frame, tmp_path, monkeypatch, changes
):
    frame.sample(frac=1, random_state=0).to_csv(tmp_path / "shuffled.csv", index=False)
    replan(monkeypatch, **changes)
    result = segmentation.segment(tmp_path / "shuffled.csv", k=5, block_size="150kB")
    pd.testing.assert_frame_equal(
        *(each.customers.compute().reset_index(drop=True) for each in (result, shop_result)),
        check_exact=True,
    )
    assert result.ledger == shop_result.ledger
    assert result.model.segments == shop_result.model.segments


def test_centres_do_not_depend_on_partitioning_when_customers_are_sampled(tmp_path, monkeypatch):
    segmentation.generate(tmp_path / "log.parquet", 900_000, customers=600_000, lines_per_order=1)
    models = []
    for buckets in (1, 9):
        replan(monkeypatch, shuffle=Shuffle(buckets, "tasks"))
        result = segmentation.segment(tmp_path / "log.parquet", report=False)
        models.append(result.model)
    assert result.summary["customers"] > 300_000
    assert models[0] == models[1]


@pytest.mark.parametrize("name", CASES)
def test_two_shuffles_give_the_hand_solved_answers(write, monkeypatch, name):
    log, options, expected = CASES[name]
    replan(monkeypatch, shuffle=Shuffle(3, "tasks"), two_stage=True)
    assert totals(write(log), block_size=60, **options) == expected


def test_a_customer_who_crowds_a_bucket_gets_a_two_stage_shuffle(frame):
    crowded = frame.assign(
        CustomerID=frame.CustomerID.where(frame.index % 3 > 0, 77), InvoiceNo=frame.index
    )
    log = sniff_formats(open_log(crowded, {}))
    plan = replace(make_plan(log), shuffle=Shuffle(30, "tasks"), may_spill=True)
    customers = aggregate(log, plan, measure_all)
    assert customers.plan.two_stage
    assert customers.ledger.orders == read(crowded, keep_ids="77").summary["orders"]


def run_and_save(path, **options):
    result = segmentation.segment(path, **options)
    result.save(path.with_name("out"))
    result.customers.compute()


@pytest.mark.parametrize("job", [run_and_save, segmentation.inspect])
def test_a_clean_log_is_scanned_once(tmp_path, monkeypatch, job):
    path = tmp_path / "log.csv"
    segmentation.generate(path, 200_000)
    parsed, original = [], DelimitedTable.read
    monkeypatch.setattr(
        DelimitedTable,
        "read",
        lambda self, piece, wanted: (
            parsed.append(piece[1] - piece[0]) or original(self, piece, wanted)
        ),
    )
    job(path, block_size="1MB")
    assert 1 <= sum(parsed) / path.stat().st_size < 1.03  # the rest is the sample for formats


@pytest.mark.parametrize("buckets", [1, 6])
def test_the_sample_as_of_an_earlier_day_is_a_run_as_of_that_day(shop, monkeypatch, buckets):
    replan(monkeypatch, shuffle=Shuffle(buckets, "tasks"))
    log, day = open_log(shop, {}), days.to_day("2024-03-01")
    earlier = scanning.scan(log)[1].sample_as_of(day)
    assert set(FEATURES) < set(earlier)
    pd.testing.assert_frame_equal(earlier, scanning.scan(log, day)[1].sample, check_exact=True)


def test_only_the_samples_orders_are_kept(large_log, monkeypatch):
    replan(monkeypatch, shuffle=Shuffle(9, "tasks"))
    customers = scanning.scan(open_log(large_log, {}))[1]
    assert customers.buyers > 250_000
    assert 100_000 == len(customers.sample) <= sum(t.sampled for t in customers.tallies) < 115_000
    everyone = pd.concat(dask.compute(*customers.parts)).query("frequency > 0")
    assert customers.sample.key.tolist() == everyone.key.head(100_000).tolist()
