"""Before the shuffle: neighbouring lines of one order become one row, addressed to a bucket."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from segmentation.core import days, strings
from segmentation.core.jit import kernel
from segmentation.core.keys import NO_ID, scatter
from segmentation.customers.envelope import NO_SPELLINGS, Envelope, Observations, distinct_spellings
from segmentation.customers.orders import ATTRIBUTE, LABEL, PAID, id_columns
from segmentation.customers.overlap import Coverage
from segmentation.customers.plan import Plan
from segmentation.transactions.labels import PRODUCT, Labels
from segmentation.transactions.rows import Flag, Notes, Reason, Transactions, drop

_LONGEST_RUN, _LARGEST_MERGED = 1 << 12, 1 << 50  # so that a run's sum fits in 63 bits
_NO_ROWS = pa.schema(
    {
        **dict.fromkeys(["customer", "order", "amount"], "int64"),
        **dict.fromkeys(["day", "lines"], "int32"),
        **dict.fromkeys(["reason", "flags"], "uint8"),
    }
).empty_table()


class Crowded(Exception):
    """A few customers own so much of the log that their bucket would not fit in memory."""


class _Columns(NamedTuple):
    """What the kernel needs of some rows. Customers and orders are keys."""

    customer: np.ndarray
    order: np.ndarray
    day: np.ndarray
    amount: np.ndarray
    reason: np.ndarray
    flags: np.ndarray


def combine(plan: Plan, chunks: Iterable[Transactions]) -> pd.DataFrame:
    """A partition's rows as one shard for each bucket. Raises `Crowded` if one is far too large."""
    notes, tables, spellings, count = Notes(), [], [NO_SPELLINGS], 0
    for rows in chunks:
        notes.add(rows.notes)
        if plan.as_of is not None:
            drop(rows.reason, rows.day > plan.as_of, Reason.AFTER_AS_OF)
        table = _order_rows(rows, plan)
        tables.append(_with_labels(table, rows, plan, spellings) if plan.labels else table)
        count += len(rows.day)
        del rows  # so that the next chunk can reuse the memory
    table = pa.concat_tables(tables or [_NO_ROWS], promote_options="default").combine_chunks()
    day, reason, flags = (table[name].to_numpy() for name in ("day", "reason", "flags"))
    counted = day[(reason | (flags & (Flag.CANCELLED | Flag.REFUNDED))) == 0]
    envelope = Envelope(counted.max(initial=days.EARLIEST), Observations(notes))
    if "source" in table.column_names:
        coverage = Coverage.of(table["source"].to_numpy(), day, table["lines"].to_numpy())
        envelope = Envelope(envelope.last_day, Observations(notes, [coverage]), coverage.ends())
    envelope = envelope._replace(spellings=distinct_spellings(spellings))
    keys = _shuffle_keys(table, plan.two_stage)
    shards = plan.shuffle.pack(table, keys, **envelope.columns(plan.shuffle.buckets))
    is_skewed = shards["rows"].max() > 4 * count / len(shards) + 1_000
    if is_skewed and plan.may_spill and not plan.two_stage:
        raise Crowded
    return shards


def _order_rows(rows: Transactions, plan: Plan) -> pa.Table:
    count = len(rows.day)
    alone = np.zeros(count, np.bool_)  # rows that carry something of their own
    if rows.refund is not None:
        alone |= rows.refund > 0
    optional = {"status": rows.status, "source": rows.source}
    carried = {name: values for name, values in optional.items() if values is not None}
    carried |= {ATTRIBUTE + name: values for name, values in rows.attributes.items()}
    for values in carried.values():
        bits = values.view(f"i{values.itemsize}")  # so that blanks equal each other
        alone[1:] |= bits[1:] != bits[:-1]
    source = _Columns(
        rows.customer.keys, rows.order.keys, rows.day, rows.amount, rows.reason, rows.flags
    )
    edges, running = np.zeros(count + 1, np.int32), np.zeros(count + 1, np.int64)
    runs = _merge_runs(source, alone, plan.order_totals, edges, running) if count else 0

    firsts = edges[:runs]
    columns = id_columns(rows.customer.at(firsts))
    for name in ("order", "day", "reason", "flags"):
        columns[name] = strings.lookup(getattr(source, name), firsts)
    columns["lines"] = np.diff(edges[: runs + 1])
    columns["amount"] = (
        rows.amount.take(firsts) if plan.order_totals else np.diff(running[: runs + 1])
    )
    columns |= {name: strings.lookup(values, firsts) for name, values in carried.items()}
    if rows.refund is not None:
        columns["refund"] = rows.refund.take(firsts)
    return pa.table(columns)


def _with_labels(
    table: pa.Table, rows: Transactions, plan: Plan, spellings: list[pa.Table]
) -> pa.Table:
    """Give each merged row lists of its lines' labels, and add their text to `spellings`."""
    customer, lines = (table[name].to_numpy() for name in ("customer", "lines"))
    is_sampled = plan.is_labelled(scatter(customer)) & (customer != NO_ID)
    sampled = np.flatnonzero(np.repeat(is_sampled, lines))
    for role in filter(rows.labels.__contains__, plan.labels):
        is_whole = role == PRODUCT and plan.all_products
        labels = Labels.of(rows.labels[role] if is_whole else rows.labels[role].take(sampled))
        spellings.append(labels.spellings(sampled if is_whole else slice(None)))
        lists = {role: labels.keys}
        if role == PRODUCT:
            amounts = rows.amount if is_whole else rows.amount.take(sampled)
            # An order's total says nothing of its lines but whether they were bought or returned.
            lists[PAID] = ((amounts >> 63 | 1) if plan.order_totals else amounts).astype(np.float32)
        offsets = np.zeros(len(table) + 1, np.int32)
        np.cumsum(lines if is_whole else lines * is_sampled, out=offsets[1:])
        for name, values in lists.items():
            table = table.append_column(LABEL + name, pa.ListArray.from_arrays(offsets, values))
    return table


def _shuffle_keys(table: pa.Table, two_stage: bool) -> np.ndarray:
    """A hash of each row's customer; or of its order, with no customer or in the first stage."""
    customer, order, day = (table[name].to_numpy() for name in ("customer", "order", "day"))
    places = scatter(customer)
    loose = np.arange(len(table)) if two_stage else np.flatnonzero(customer == NO_ID)
    # Rows with no order id can only be of one order if they are of one customer and day.
    # With no customer either, they need to meet only where files might repeat them.
    apart = day[loose]
    if "source" not in table.column_names:
        apart = np.where(customer[loose] == NO_ID, loose, apart)
    order = order[loose]
    places[loose] = scatter(places[loose].view(np.int64) ^ np.where(order == NO_ID, apart, order))
    return places


@kernel
def _merge_runs(
    rows: _Columns, fresh: np.ndarray, order_totals: bool, edges: np.ndarray, running: np.ndarray
) -> int:
    """Fill the edges between runs, and the running total at each, which may wrap around.

    `fresh` marks rows that must start a run, and is overwritten. Purchases and returns never
    share one. Written without branches: where orders are short, they could not be predicted.
    """
    customer, order, day, amount, reason, flags = rows
    for last in range(len(day) - 1):
        row = last + 1
        repeated, signs = amount[row] == amount[last], amount[row] ^ amount[last]
        fresh[row] |= (
            (customer[row] != customer[last])
            | (order[row] != order[last])
            | (day[row] != day[last])
            | (reason[row] != reason[last])
            | (flags[row] != flags[last])
            | ((not repeated) if order_totals else (signs < 0))
            | (row % _LONGEST_RUN == 0)
            | (abs(amount[row]) > _LARGEST_MERGED)
        )
    runs, total = 1, amount[0]
    for row in range(1, len(day)):
        edges[np.uint64(runs)], running[np.uint64(runs)] = row, total
        runs += fresh[row]
        total += amount[row]
    edges[runs], running[runs] = len(day), total
    return runs
