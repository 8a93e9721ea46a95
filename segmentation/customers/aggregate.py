"""The graph from a log to its customers: combine, shuffle once, finish."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import TypeVar

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dask.delayed import Delayed

from segmentation.compute.execution import compute, compute_each
from segmentation.compute.shuffle import Shuffle, keeping_objects
from segmentation.compute.sizing import Resources
from segmentation.core import days
from segmentation.customers import buckets, combine
from segmentation.customers.baskets import Baskets, baskets
from segmentation.customers.buckets import HISTORY_SIZE, SAMPLE_SIZE, Bucket, Measure, Tally
from segmentation.customers.envelope import Envelope, Observations
from segmentation.customers.ledger import Ledger
from segmentation.customers.orders import Orders
from segmentation.customers.plan import Plan
from segmentation.customers.totals import snapshot
from segmentation.transactions.rows import Notes, Scannable

T = TypeVar("T")
SAMPLED_LINES = 2_000_000  # of the customers whose products and countries are looked at
_MOST_LINES_EACH = 20_000  # that count towards those, so that no one customer uses them up


@dataclass(frozen=True)
class Customers:
    """The table of customers, held where it was computed, and the account of how it came about.

    Customers stand in the order of a hash of their ids, whatever the partitioning. So the first
    of them are a random sample, and everything computed from the table is reproducible.
    """

    plan: Plan
    measure: Measure
    # One of each for each bucket. See `Bucket`.
    parts: Sequence[Delayed]
    histories: Sequence[Delayed]
    products: Sequence[Delayed]
    spellings: Sequence[Delayed]
    tallies: Sequence[Tally]
    ledger: Ledger
    observations: Observations

    @property
    def notes(self) -> Notes:
        return self.observations.notes

    @property
    def count(self) -> int:
        return sum(tally.customers for tally in self.tallies)

    @property
    def buyers(self) -> int:
        return sum(tally.buyers for tally in self.tallies)

    @property
    def as_of(self) -> int:
        return self.tallies[0].day

    @property
    def covered_days(self) -> int:
        """Days from the first usable row to the as-of date, both included."""
        return self.as_of - min(self.ledger.rows_by_day) + 1

    @property
    def span(self) -> int:
        """The days that the totals are over."""
        return min(self.covered_days, self.plan.span or self.covered_days)

    @cached_property
    def sample(self) -> pd.DataFrame:
        """Up to `SAMPLE_SIZE` customers who ever had an order, in random order and without ids."""
        heads = map(dask.delayed(_first_buyers), self.parts, self._sample_sizes(SAMPLE_SIZE))
        return pd.concat(compute(list(heads)), ignore_index=True)

    def sample_as_of(self, day: int, size: int = HISTORY_SIZE) -> pd.DataFrame:
        """The first `size` of `sample` who had an order by an earlier `day`, as they stood then."""
        task = dask.delayed(partial(_earlier_buyers, self.measure, day, self.plan.span, size))
        frames = map(task, self.histories, self._sample_sizes(HISTORY_SIZE))
        return pd.concat(compute(list(frames)), ignore_index=True).head(size)

    def map_sample_orders(
        self, functions: Sequence[Callable[[Orders], T]], size: int = HISTORY_SIZE
    ) -> list[list[T]]:
        """Each function on the orders of the first `size` of `sample`, in parts, where they lie."""
        parts = list(map(dask.delayed(_first_orders), self.histories, self._sample_sizes(size)))
        found = iter(compute([dask.delayed(each)(part) for each in functions for part in parts]))
        return [list(islice(found, len(parts))) for _ in functions]

    def labelled_sample_size(self, lines: int = SAMPLED_LINES) -> int:
        """How many of the first of `sample` have their labels, and come to at most `lines`."""
        running = np.minimum(self.sample["lines"].to_numpy(), _MOST_LINES_EACH).cumsum()
        return int(
            np.sum(self.plan.is_labelled(self.sample["key"].to_numpy()) & (running <= lines))
        )

    def sample_baskets(
        self, role: str, size: int, since: int | None = None, until: int = days.LATEST
    ) -> Baskets:
        """Of the first `size` of `sample`; by default over the span."""
        since = self.as_of - self.span + 1 if since is None else since
        task = partial(_first_baskets, role, since, until)
        return Baskets.concatenate(
            compute_each(task, self.histories, self._sample_sizes(size) or [0])
        )

    def spell(self, keys: np.ndarray) -> list[str]:
        """The text of labels that customers of the sample have."""
        found = pa.concat_tables(compute_each(partial(_spellings_of, keys), self.spellings))
        return list(
            found["text"].take(pc.index_in(keys, found["key"].combine_chunks())).to_pylist()
        )

    def transformed(self, function: Callable[[pd.DataFrame], pd.DataFrame]) -> "Customers":
        """The same customers, with the columns that `function` makes of each part's."""
        return replace(self, parts=dask.persist(*map(dask.delayed(function), self.parts)))

    def _sample_sizes(self, room: int) -> list[int]:
        """How many customers each of the first buckets gives."""
        sizes = []
        for tally in self.tallies:
            if room > 0:
                sizes.append(min(room, tally.sampled))
                room -= tally.sampled
        return sizes


def make_plan(
    log: Scannable, as_of: int | None = None, span: int | None = None, all_products: bool = False
) -> Plan:
    spare = 1.25  # so that a rough count of rows has no say in who is sampled
    return Plan(
        Shuffle.for_job(log.size),
        log.order_totals,
        log.order_refunds,
        may_spill=not Resources.current().holds(log.size),
        labels=log.labels,
        labelled_share=1 if log.size.is_guess else spare * SAMPLED_LINES / max(log.size.rows, 1),
        all_products=all_products,
        attributes=log.attributes,
        as_of=as_of,
        span=span,
        overlap=log.overlap,
    )


def aggregate(log: Scannable, plan: Plan, measure: Measure) -> Customers:
    """One pass over the log. It starts again only if a few customers crowd one bucket."""
    try:
        return _aggregate(log, plan, measure)
    except combine.Crowded:
        return _aggregate(log, replace(plan, two_stage=True), measure)


def _aggregate(log: Scannable, plan: Plan, measure: Measure) -> Customers:
    meta = plan.shuffle.empty_shards(**Envelope(0, Observations()).columns(plan.shuffle.buckets))
    with keeping_objects():
        delivered = plan.shuffle.deliver(log.map(partial(combine.combine, plan), meta))
        if plan.two_stage:
            condensed = list(map(dask.delayed(partial(buckets.condense, plan)), delivered))
            delivered = plan.shuffle.deliver(dd.from_delayed(condensed, meta))
    width = len(Bucket._fields)
    finish = dask.delayed(partial(buckets.finish, plan, measure), nout=width)
    # Each field is kept apart, so that using one does not bring the others back from disk.
    fields = dask.persist(*(f for each in enumerate(delivered) for f in finish(*each)))
    parts, histories, products, spellings, counts = (fields[at::width] for at in range(width))
    tallies, ledger, observations = compute(counts), Ledger(), Observations()
    for tally in tallies:
        ledger.add(tally.ledger)
        observations.add(tally.observations)
    return Customers(
        plan, measure, parts, histories, products, spellings, tallies, ledger, observations
    )


def _first_buyers(customers: pd.DataFrame, count: int) -> pd.DataFrame:
    buyers = np.flatnonzero(customers["last_day"])[:count]
    return customers.drop(columns="customer_id").take(buyers)


def _first_baskets(role: str, since: int, until: int, history: Orders, count: int) -> Baskets:
    return baskets(history, np.arange(count), role, since, until)


def _spellings_of(keys: np.ndarray, spellings: pa.Table) -> pa.Table:
    return spellings.filter(pc.is_in(spellings["key"], pa.array(keys)))


def _first_orders(history: Orders, count: int) -> Orders:
    return history.of_customers(np.arange(count))


def _earlier_buyers(
    measure: Measure, day: int, span: int | None, size: int, history: Orders, sampled: int
) -> pd.DataFrame:
    then = snapshot(history, day, span)
    wanted = np.flatnonzero((then.frequency > 0) & (then.customers < sampled))
    return buckets.describe(measure, then.take(wanted[:size]))
