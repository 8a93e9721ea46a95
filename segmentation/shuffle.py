"""Dask's shuffle, moving parcels rather than rows.

A partition packs its rows for each bucket into one Arrow message, so the shuffle copies a few
large values in place of sorting millions of small ones. Buckets are consecutive ranges of a hash.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.delayed import Delayed

from segmentation.sizing import Resources, active_client
from segmentation.strings import hashes, whole


def bucket_of(keys: np.ndarray, buckets: int) -> np.ndarray:
    return (((keys >> np.uint64(32)) * np.uint64(buckets)) >> np.uint64(32)).astype(np.uint16)


def arrange(keys: np.ndarray, buckets: int) -> tuple[np.ndarray, np.ndarray]:
    """The order that sorts rows by the bucket of their key, and each bucket's size."""
    bucket = bucket_of(keys, buckets)
    return np.argsort(bucket, kind="stable"), np.bincount(bucket, minlength=buckets)


def pack(arranged: pa.Table, sizes: np.ndarray) -> pd.DataFrame:
    """One row for each bucket, with its rows as a parcel."""
    sink, offsets = pa.BufferOutputStream(), [0]
    for start, end in pairwise([0, *sizes.cumsum().tolist()]):
        with pa.ipc.new_stream(sink, arranged.schema) as stream:
            stream.write_table(arranged.slice(start, end - start))
        offsets.append(sink.tell())
    buffers = [None, pa.py_buffer(np.array(offsets, np.int64)), sink.getvalue()]
    parcels = pa.Array.from_buffers(pa.large_binary(), len(sizes), buffers)
    return pd.DataFrame(
        {"bucket": np.arange(len(sizes)), "parcel": pd.arrays.ArrowExtensionArray(parcels)}
    )


def pack_by(table: pa.Table, keys: np.ndarray, buckets: int) -> pd.DataFrame:
    order, sizes = arrange(keys, buckets)
    return pack(table.take(order), sizes)


def no_parcels() -> pd.DataFrame:
    """The `meta` of a frame of parcels."""
    return pack(pa.table({}), np.zeros(0, int))


def deliver(parcels: dd.DataFrame, buckets: int, spill: bool = False) -> list[Delayed]:
    """For each bucket in turn, a frame of all the parcels addressed to it."""
    method = "p2p" if active_client() else "disk" if spill else "tasks"
    if buckets == 1:
        return list(parcels.repartition(npartitions=1).to_delayed())
    # The last two divisions are equal because Dask's last range includes its end.
    divisions = [*range(buckets), buckets - 1]
    return list(
        parcels.set_index("bucket", divisions=divisions, shuffle_method=method).to_delayed()
    )


def join(
    left: list[Delayed],
    right: list[Delayed],
    key: str,
    rows: int,
    combine: Callable[[pa.Table, pa.Table], Any],
) -> list[Delayed]:
    """`combine` on each bucket of two partitioned tables that have about `rows` rows in all."""
    resources = Resources.current()
    buckets = resources.buckets(2 * rows)
    address = dask.delayed(partial(_address, key, buckets))
    packed = [address(table, side) for side, tables in enumerate((left, right)) for table in tables]
    parcels = dd.from_delayed(packed, no_parcels().assign(side=0), verify_meta=False)
    return list(
        map(
            dask.delayed(partial(_meet, combine)),
            deliver(parcels, buckets, not resources.holds(rows)),
        )
    )


def _address(key: str, buckets: int, table: pa.Table, side: int) -> pd.DataFrame:
    return pack_by(table, hashes(whole(table[key])), buckets).assign(side=side)


def _meet(combine: Callable[[pa.Table, pa.Table], Any], delivered: pd.DataFrame) -> Any:
    return combine(*(unpack(delivered[delivered["side"] == side]) for side in (0, 1)))


def unpack(delivered: pd.DataFrame) -> pa.Table:
    """The rows of all the parcels. Columns that a parcel lacks are null for its rows."""
    return pa.concat_tables(_tables(delivered), promote_options="default")


def _tables(delivered: pd.DataFrame) -> Iterator[pa.Table]:
    for parcel in pa.array(delivered["parcel"]):
        yield pa.ipc.open_stream(parcel.as_buffer()).read_all()
