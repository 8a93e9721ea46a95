"""Before the shuffle: neighbouring lines of one order become one row, addressed to a bucket."""

import pickle
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from segmentation import days, strings
from segmentation.customers.plan import Plan
from segmentation.jit import kernel, read_only
from segmentation.transactions import DISPLAYED, Flag, Notes, Reason, Transactions, drop

_TYPES = {"day": "int32", "amount": "int64", "lines": "int32", "reason": "uint8", "flags": "uint8"}
_NO_ROWS = pa.schema({"customer": "string", "order": "string", **_TYPES}).empty_table()
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Crowded(Exception):
    """A few customers own so much of the log that their bucket would not fit in memory."""


class _Columns(NamedTuple):
    """What the kernels need of some rows. Customers and orders are codes."""

    customer: np.ndarray
    order: np.ndarray
    day: np.ndarray
    amount: np.ndarray
    reason: np.ndarray
    flags: np.ndarray


def combine(plan: Plan, batches: list[Transactions]) -> pd.DataFrame:
    """Parcels for each bucket. Every parcel also tells the partition's range of days."""
    notes, first_day, last_day = Notes(), days.LATEST, days.EARLIEST
    frames = []
    for rows in batches:
        notes.add(rows.notes)
        if plan.as_of is not None:
            drop(rows.reason, rows.day > plan.as_of, Reason.AFTER_AS_OF)
        table, sizes = _order_rows(rows, plan)
        frames.append(plan.shuffle.pack(table, sizes))
        day, reason, flags = (table[name].to_numpy() for name in ("day", "reason", "flags"))
        counted = day[(reason | (flags & (Flag.CANCELLED | Flag.REFUNDED))) == 0]
        first_day, last_day = counted.min(initial=first_day), counted.max(initial=last_day)
    frames = frames or [plan.shuffle.pack(_NO_ROWS, np.zeros(plan.shuffle.buckets, int))]
    return with_envelope(pd.concat(frames, ignore_index=True), first_day, last_day, notes)


def with_envelope(
    parcels: pd.DataFrame, first_day: int, last_day: int, notes: Notes
) -> pd.DataFrame:
    """The days go on every parcel, and the notes on just one."""
    bearer = min(notes.piece_lengths, default=0) % max(1, len(parcels))
    note = [pickle.dumps(notes) if row == bearer else None for row in range(len(parcels))]
    column = pd.arrays.ArrowExtensionArray(pa.array(note, pa.large_binary()))
    return parcels.assign(first_day=int(first_day), last_day=int(last_day), notes=column)


def _order_rows(rows: Transactions, plan: Plan) -> tuple[pa.Table, np.ndarray]:
    """Rows in the order of their buckets, and the size of each bucket."""
    count, buckets = len(rows.day), plan.shuffle.buckets
    labels = {name: rows.labels[name] for name in DISPLAYED if name in rows.labels}
    alone = np.zeros(count, np.bool_)  # rows that carry something of their own
    if labels:
        alone[:: plan.label_stride] = True
    if rows.refund is not None:
        alone |= rows.refund > 0
    arrays = (rows.customer.codes, rows.order.codes, rows.day, rows.amount, rows.reason, rows.flags)
    source = _Columns(*map(read_only, arrays))
    edges, sums = np.zeros(count + 1, np.intp), np.empty(count, np.int64)
    runs = _merge_runs(source, alone, plan.order_totals, edges, sums) if count else 0

    bucket = plan.shuffle.bucket_of(_keys(rows, edges[:runs], plan.spread))
    sizes = np.bincount(bucket, minlength=buckets)
    if plan.tight and not plan.spread and sizes.max() > 4 * count / buckets + 1_000:
        raise Crowded
    target = _Columns(*(np.empty(runs, column.dtype) for column in source))
    firsts, lines = np.empty(runs, np.int32), np.empty(runs, np.int32)
    _arrange(source, edges, sums, bucket, sizes.cumsum() - sizes, target, firsts, lines)

    columns = target._asdict() | {"lines": lines}
    columns["customer"] = strings.take(rows.customer.values, target.customer)
    columns["order"] = strings.take(rows.order.values, target.order)
    if rows.refund is not None:
        columns["refund"] = rows.refund.take(firsts)
    if labels:
        sampled = np.arange(0, count, plan.label_stride)
        place, rest = np.divmod(firsts, plan.label_stride)
        place[rest > 0] = len(sampled)
    for name, read in labels.items():
        columns[name] = strings.take(pa.concat_arrays([read(sampled), pa.array([""])]), place)
    return pa.table(columns), sizes


def _keys(rows: Transactions, firsts: np.ndarray, spread: bool) -> np.ndarray:
    """Rows meet by customer. With no customer, or when spreading, by order is enough."""
    keys = strings.hashes(rows.customer.values).take(rows.customer.codes.take(firsts))
    no_id = strings.hashes(pa.array([""]))[0]
    loose = np.arange(len(firsts)) if spread else np.flatnonzero(keys == no_id)
    at = firsts.take(loose)
    orders = strings.hashes(rows.order.take(at))
    # Rows with no order id can only be of one order if they are of one customer and day.
    apart = np.where(keys[loose] == no_id, at, rows.day.take(at)).astype(np.uint64)
    keys[loose] ^= np.where(orders == no_id, apart, orders) * _MIX
    return keys


@kernel
def _merge_runs(
    rows: _Columns, alone: np.ndarray, order_totals: bool, edges: np.ndarray, sums: np.ndarray
) -> int:
    """Fill the edges between runs, and their amounts. Purchases and returns never share a run."""
    customer, order, day, amount, reason, flags = rows
    run, total = 0, amount[0]
    for row in range(1, len(day)):
        this, last = amount[row], amount[row - 1]
        differs = (
            (customer[row] != customer[row - 1])
            | (order[row] != order[row - 1])
            | (day[row] != day[row - 1])
            | (reason[row] != reason[row - 1])
            | (flags[row] != flags[row - 1])
            | alone[row]
            | ((this != last) if order_totals else ((this < 0) != (last < 0)))
            | (abs(total) > 1 << 62)
        )
        # Written without branches: where orders are short, they could not be predicted.
        sums[np.uint64(run)] = total
        edges[np.uint64(run + 1)] = row
        run += differs
        total = this + total * (not (differs | order_totals))
    sums[run], edges[run + 1] = total, len(day)
    return run + 1


@kernel
def _arrange(
    rows: _Columns,
    edges: np.ndarray,
    sums: np.ndarray,
    bucket: np.ndarray,
    next_free: np.ndarray,
    out: _Columns,
    firsts: np.ndarray,
    lines: np.ndarray,
) -> None:
    """Write each run to the next free place in its bucket."""
    for run in range(len(bucket)):
        row, place = np.uint64(edges[run]), np.uint64(next_free[bucket[run]])
        next_free[bucket[run]] += 1
        out.customer[place], out.order[place] = rows.customer[row], rows.order[row]
        out.day[place], out.amount[place] = rows.day[row], sums[run]
        out.reason[place], out.flags[place] = rows.reason[row], rows.flags[row]
        firsts[place], lines[place] = row, edges[run + 1] - edges[run]
