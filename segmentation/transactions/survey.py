"""Every column of a log: its type and its share of nulls."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.compute.execution import compute
from segmentation.core.strings import contiguous, spans
from segmentation.sources.chunks import Chunk
from segmentation.sources.dataset import Dataset
from segmentation.sources.partitions import Partition
from segmentation.sources.table import Table, as_bytes, displayed, is_text
from segmentation.transactions import dates, vocabulary
from segmentation.transactions.formats import ValueFormat
from segmentation.transactions.numbers import read_numbers
from segmentation.transactions.schema import Schema

Counts = Counter[tuple[str, ...]]  # of values by column and kind, and under () of rows

_SURVEYED = ":"  # before a column's name, so that it is taken for no role
_TYPED_FROM = 300  # values of each chunk
_FIRST_ROWS = 5
_LONGEST_NULL = max(map(len, vocabulary.MISSING))


def all_columns(table: Table) -> dict[str, int]:
    return {_SURVEYED + name: position for position, name in enumerate(_names(table))}


def count(chunk: Chunk) -> Counts:
    """`chunk` holds `all_columns`, and the date if there is one."""
    suspects = np.arange(len(chunk))
    if "date" in chunk.columns:
        suspects = np.flatnonzero(_days(chunk.columns["date"]) <= dates.UNREADABLE)
    chunk = chunk.without_non_data(suspects)
    counts = Counts({(): len(chunk)})
    for key, column in chunk.columns.items():
        if key.startswith(_SURVEYED) and len(present := np.flatnonzero(~_is_null(column))):
            kind = _kind(column.take(present[:: len(present) // _TYPED_FROM + 1]))
            counts[key.removeprefix(_SURVEYED), kind] = len(present)
    return counts


def count_all(dataset: Dataset, schema: Schema) -> Counts:
    """In a pass of its own, for a log that cannot be scanned."""

    def columns(table: Table) -> dict[str, int]:
        roles = schema.mapping(table).positions
        return all_columns(table) | ({"date": roles["date"]} if "date" in roles else {})

    return sum(compute(dataset.tasks(_count_partition, columns)), Counts())


def describe(counts: Counts, tables: Sequence[Table]) -> dict[str, Any]:
    """The number of rows, and a description of each column."""
    rows, columns = counts[()], []
    kinds: dict[str, dict[str, int]] = {name: {} for table in tables for name in _names(table)}
    for name, kind in filter(None, counts):
        kinds[name][kind] = counts[name, kind]
    for name, filled in kinds.items():
        nulls = rows - sum(filled.values())
        seen = filled.keys() - ({"integer"} if "number" in filled else set())
        columns.append(
            {
                "name": name,
                "type": "text" if len(seen) > 1 else next(iter(seen), "empty"),
                "nulls": nulls,
                "null_percent": round(100 * nulls / max(rows, 1), 6),
            }
        )
    return {"rows": rows, "columns": columns}


def first_rows(table: Table) -> list[dict[str, str]]:
    table = table.unjoined
    blocks = islice(table.sample(range(len(table.columns))), 1)
    columns = [
        displayed(contiguous(column[:_FIRST_ROWS])).to_pylist()
        for block in blocks
        for column in block.columns
    ]
    return [dict(zip(_names(table), row, strict=True)) for row in zip(*columns, strict=True)]


def _names(table: Table) -> list[str]:
    """Distinct, even where the header repeats a name or leaves one out."""
    seen: dict[str, None] = {}
    for position, name in enumerate(table.columns, 1):
        seen[name if name and name not in seen else f"{name} (column {position})".strip()] = None
    return list(seen)


def _count_partition(partition: Partition) -> Counts:
    return sum(map(count, partition.chunks()), Counts())


def _days(column: pa.Array) -> np.ndarray:
    """Read day first or, where that fails, month first."""
    found = dates.read_days(column, ValueFormat(day_first=True, day_order_given=True))
    if found.min(initial=0) > dates.UNREADABLE:
        return found
    return np.maximum(found, dates.read_days(column, ValueFormat(False, day_order_given=True)))


def _is_null(column: pa.Array) -> np.ndarray:
    null = np.array(column.is_null(nan_is_null=True))
    if is_text(column.type):
        raw = as_bytes(column)
        starts, ends, data = spans(raw)
        first = data.take(starts, mode="clip") if len(data) else np.zeros_like(null, np.uint8)
        numeric = (first - np.uint8(ord("0")) < 10) & (ends > starts)  # as no word for null is
        short = np.flatnonzero((ends - starts <= _LONGEST_NULL) & ~numeric)
        distinct = raw.take(short).fill_null("").dictionary_encode()
        missing = pc.is_in(
            pc.utf8_lower(displayed(distinct.dictionary)), pa.array(vocabulary.MISSING)
        )
        null[short] = np.array(missing).take(distinct.indices)
    return null


def _kind(values: pa.Array) -> str:
    if pa.types.is_temporal(values.type):
        return "date"
    if pa.types.is_boolean(values.type):
        return "boolean"
    for mark in ".,":
        numbers = read_numbers(values, mark)
        if numbers.unreadable is None:
            return "number" if (numbers.values % 1).any() else "integer"
    return "date" if (_days(values) > dates.UNREADABLE).all() else "text"
