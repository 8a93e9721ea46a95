import dask
import distributed.system
import pandas as pd

import segmentation
from segmentation.compute.sizing import JobSize, Resources, available_memory
from segmentation.transactions.dataframe import open_log

SMALL, LARGE = Resources(2, 1 << 30), Resources(2, 16 << 30)


def test_sizes_follow_the_memory():
    size = JobSize(100_000_000)
    assert SMALL.block_size(size.rows) < LARGE.block_size(size.rows)
    assert SMALL.buckets(size) > LARGE.buckets(size)
    assert (SMALL.holds(size), LARGE.holds(size)) == (False, True)


def test_a_text_file_keeps_every_thread_busy_to_the_end(tmp_path):
    segmentation.generate(tmp_path / "log.csv", 500_000)
    log = open_log(tmp_path / "log.csv", {})
    with dask.config.set(num_workers=2):
        partitions = log.dataset.partitions(log.schema.columns)
    sizes = [sum(p.address[1] - p.address[0] for p in each.pieces) for each in partitions]
    assert (len(sizes), round(max(sizes) / min(sizes), 3)) == (6, 1)


def test_long_orders_need_fewer_buckets_unless_memory_is_short(tmp_path):
    segmentation.generate(tmp_path / "log.parquet", 250_000, lines_per_order=20)
    long = open_log(tmp_path / "log.parquet", {}).size._replace(rows=20_000_000)
    assert 12 < long.lines_per_order < 30
    assert LARGE.buckets(long) < LARGE.buckets(long._replace(lines_per_order=1))
    assert SMALL.buckets(long) == SMALL.buckets(long._replace(lines_per_order=1))


def test_long_ids_count():
    ids = [f"{number:032}@shop.example" for number in range(250_000)]
    log = open_log(pd.DataFrame({"customer": ids, "date": "2024-01-02", "amount": 1}), {})
    assert log.size.text_bytes == 45
    long, short = log.size._replace(rows=6_000_000), JobSize(6_000_000)
    assert SMALL.buckets(long) > SMALL.buckets(short)
    assert len(long.output_slices(1_000_000)) > len(short.output_slices(1_000_000))
    with segmentation.connect(workers=2, memory_limit="768MiB", rows=long) as connection:
        assert "2 local workers" in connection.description


def test_output_slices_hold_every_row_once():
    for rows in (0, 1, 999_983):
        slices = JobSize(rows, 45).output_slices(rows)
        assert [row for piece in slices for row in range(rows)[piece]] == list(range(rows))


def test_the_memory_limit_is_distributeds():
    assert 0 < available_memory() <= distributed.system.memory_limit()
