"""Before the shuffle: neighbouring lines of one order become one row, addressed to a bucket."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa

from segmentation import days, shuffle
from segmentation.customers.plan import Plan
from segmentation.jit import kernel
from segmentation.strings import hashes
from segmentation.transactions import Flag, Notes, Reason, Transactions, drop

LABELS = ("product", "country")
ORDER_ROWS = pa.schema(
    {
        "customer": pa.string(),
        "order": pa.string(),
        "day": pa.int32(),
        "amount": pa.int64(),
        "lines": pa.int32(),
        "reason": pa.uint8(),
        "flags": pa.uint8(),
    }
)
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Crowded(Exception):
    """A few customers own so much of the log that their bucket would not fit in memory."""


def combine(plan: Plan, batches: list[Transactions]) -> pd.DataFrame:
    """One parcel for each bucket. Every parcel also tells the partition's range of days."""
    notes, first_day, last_day = Notes(), days.LATEST, days.EARLIEST
    frames = []
    for rows in batches:
        notes.add(rows.notes)
        if plan.as_of is not None:
            drop(rows.reason, rows.day > plan.as_of, Reason.AFTER_AS_OF)
        table, sizes = _order_rows(rows, plan)
        frames.append(shuffle.pack(table, sizes))
        counted = table["reason"].to_numpy() == 0
        counted &= table["flags"].to_numpy() & (Flag.CANCELLED | Flag.REFUNDED) == 0
        first_day = table["day"].to_numpy().min(initial=first_day, where=counted)
        last_day = table["day"].to_numpy().max(initial=last_day, where=counted)
    if not frames:
        frames.append(shuffle.pack(ORDER_ROWS.empty_table(), np.zeros(plan.buckets, int)))
    parcels = pd.concat(frames, ignore_index=True) if len(frames) > 1 else frames[0]
    return with_envelope(parcels, first_day, last_day, notes)


def no_parcels() -> pd.DataFrame:
    return with_envelope(shuffle.no_parcels(), 0, 0, Notes())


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
    count = len(rows.day)
    labels = {name: rows.labels[name] for name in LABELS if name in rows.labels}
    alone = np.zeros(count, np.bool_)  # rows that carry something of their own
    if labels:
        alone[:: plan.label_stride] = True
    if rows.refund is not None:
        alone |= rows.refund > 0
    firsts, amounts = np.empty(count + 1, np.intp), np.empty(count, np.int64)
    customers, orders = rows.customer.codes, rows.order.codes
    runs = _merge_runs(
        customers,
        orders,
        rows.day,
        rows.amount,
        rows.reason,
        rows.flags,
        alone,
        plan.order_totals,
        firsts,
        amounts,
    )
    firsts[runs] = count
    lines, firsts = np.diff(firsts[: runs + 1]).astype(np.int32), firsts[:runs]

    order, sizes = shuffle.arrange(_keys(rows, firsts, plan.spread), plan.buckets)
    if plan.spill and not plan.spread and sizes.max() > 4 * count / plan.buckets + 1_000:
        raise Crowded
    firsts = firsts.take(order)
    columns = {
        "customer": rows.customer.take(firsts),
        "order": rows.order.take(firsts),
        "day": rows.day.take(firsts),
        "amount": amounts.take(order),
        "lines": lines.take(order),
        "reason": rows.reason.take(firsts),
        "flags": rows.flags.take(firsts),
    }
    if rows.refund is not None:
        columns["refund"] = rows.refund.take(firsts)
    for name, (codes, values) in labels.items():
        columns[name] = values.take(
            pa.array(codes.take(firsts), mask=firsts % plan.label_stride > 0)
        )
    return pa.table(columns), sizes


def _keys(rows: Transactions, firsts: np.ndarray, spread: bool) -> np.ndarray:
    """Rows meet by customer. With no customer, or when spreading, by order is enough."""
    keys = hashes(rows.customer.values).take(rows.customer.codes.take(firsts))
    no_id = hashes(pa.array([""]))[0]
    loose = np.arange(len(firsts)) if spread else np.flatnonzero(keys == no_id)
    if len(loose):
        at = firsts.take(loose)
        orders = hashes(rows.order.take(at))
        by_day = rows.day.take(at).astype(np.uint64) * _MIX
        keys[loose] ^= np.where(orders == no_id, by_day, orders * _MIX)
    return keys


@kernel
def _merge_runs(
    customer: np.ndarray,
    order: np.ndarray,
    day: np.ndarray,
    amount: np.ndarray,
    reason: np.ndarray,
    flags: np.ndarray,
    alone: np.ndarray,
    order_totals: bool,
    firsts: np.ndarray,
    sums: np.ndarray,
) -> int:
    """Fill each run's first row and amount. Purchases and returns never share a run."""
    if len(day) == 0:
        return 0
    run, total = 0, amount[0]
    firsts[0] = 0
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
        sums[run] = total
        firsts[run + 1] = row
        run += differs
        total = this + total * (not (differs | order_totals))
    sums[run] = total
    return run + 1
