"""What each customer has bought, or where: a sparse table of customers by products or by labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segmentation.core import days
from segmentation.core.jit import kernel
from segmentation.core.keys import NO_ID, group
from segmentation.core.strings import lookup
from segmentation.customers.orders import PAID, Orders
from segmentation.transactions.labels import PRODUCT

_ROUNDING = 1e-5  # of amounts, which travel as float32


class Baskets(NamedTuple):
    """Compressed sparse rows: customer `i` has the pairs from `offsets[i]` to `offsets[i + 1]`."""

    offsets: np.ndarray
    items: np.ndarray  # of each pair: a position in `keys`
    counts: np.ndarray  # of each pair: the days on which it was bought
    keys: np.ndarray

    @property
    def customers(self) -> int:
        return len(self.offsets) - 1

    @property
    def owners(self) -> np.ndarray:
        """The customer of each pair."""
        return np.repeat(np.arange(self.customers, dtype=np.int32), np.diff(self.offsets))

    def where(self, kept: np.ndarray) -> "Baskets":
        """The same customers, with only some of the pairs."""
        offsets = np.append(0, kept.cumsum()).take(self.offsets)
        return Baskets(offsets, self.items[kept], self.counts[kept], self.keys)

    @classmethod
    def concatenate(cls, parts: Sequence["Baskets"]) -> "Baskets":
        """With the keys in order, so that it does not matter how customers lay in parts."""
        keys = np.unique(np.concatenate([part.keys for part in parts]))
        items = [np.searchsorted(keys, p.keys).astype(np.int32).take(p.items) for p in parts]
        offsets = np.append(0, np.concatenate([np.diff(part.offsets) for part in parts]).cumsum())
        return cls(offsets, np.concatenate(items), np.concatenate([p.counts for p in parts]), keys)


def baskets(
    orders: Orders, customers: np.ndarray, role: str, since: int = 0, until: int = days.LATEST
) -> Baskets:
    """For `customers`, in that order, from their kept lines. What was all returned is left out."""
    offsets = np.zeros(len(customers) + 1, np.int64)
    if role not in orders.labels:
        return Baskets(offsets, np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.int64))
    lists, places = orders.labels[role], np.full(len(orders.ids.keys), -1, np.int32)
    places[customers] = np.arange(len(customers))
    place, keys = lookup(places, orders.customer), lists.values.to_numpy()
    paid = orders.labels[PAID].values.to_numpy() if role == PRODUCT else np.ones(len(keys), "f4")
    rows = np.flatnonzero(
        (orders.reason == 0) & (place >= 0) & (orders.day >= since) & (orders.day <= until)
    )
    rows = rows.take(np.argsort(orders.day.take(rows).astype(np.uint16), kind="stable"))
    ends = np.zeros(len(customers) + 2, np.int64)
    np.cumsum(np.bincount(place.take(rows), minlength=len(customers)), out=ends[2:])
    items, firsts = group(keys)
    lines = _Lines(place, orders.day, lists.offsets.to_numpy(), items, paid)
    found = Baskets(offsets, np.empty_like(items), np.empty_like(items), keys.take(firsts))
    tallies = np.zeros((len(firsts), 4))
    _count(lines, rows, ends, np.empty_like(rows), tallies, found)
    return found._replace(
        items=found.items[: offsets[-1]].copy(), counts=found.counts[: offsets[-1]].copy()
    )


class _Lines(NamedTuple):
    customer: np.ndarray  # these three are by row
    day: np.ndarray
    offsets: np.ndarray
    item: np.ndarray  # and these by line
    paid: np.ndarray


@kernel
def _count(
    lines: _Lines,
    rows: np.ndarray,
    ends: np.ndarray,
    ordered: np.ndarray,
    tallies: np.ndarray,
    found: Baskets,
) -> None:
    """`rows` are in order of day. `tallies` has, by item: days, the last day, paid, returned."""
    for row in rows:  # a counting sort by customer
        ordered[ends[lines.customer[row] + 1]] = row
        ends[lines.customer[row] + 1] += 1
    pairs = 0
    for customer in range(len(found.offsets) - 1):
        met = pairs
        for row in ordered[ends[customer] : ends[customer + 1]]:
            day = lines.day[row]
            for line in range(lines.offsets[row], lines.offsets[row + 1]):
                item, paid = np.uint64(lines.item[line]), lines.paid[line]
                if paid != 0:
                    found.items[met] = item
                    met += tallies[item, 2] + tallies[item, 3] == 0
                    if paid > 0:
                        tallies[item, 0] += tallies[item, 1] != day
                        tallies[item, 1] = day
                    tallies[item, 2 + (paid < 0)] += abs(paid)
        for pair in range(pairs, met):
            item = np.uint64(found.items[pair])
            found.items[pairs], found.counts[pairs] = item, tallies[item, 0]
            is_kept = tallies[item, 2] > tallies[item, 3] * (1 + _ROUNDING)
            pairs += is_kept and found.keys[item] != NO_ID
            for figure in range(4):
                tallies[item, figure] = 0
        found.offsets[customer + 1] = pairs
