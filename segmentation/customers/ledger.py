"""The ledger: every row of the log is kept, or dropped for one named reason."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from segmentation import money
from segmentation.customers.orders import Rows
from segmentation.transactions import UNREADABLE, Reason

MAX_UNREADABLE_SHARE = 0.02
_ALWAYS_TOLERATED = 5
# A late stray would move everyone's recency. An early one does little harm, and may well be real.
_LATE_GAP, _EARLY_GAP = 3 * 365, 10 * 365
_STRAY_SHARE = 0.01


@dataclass
class Ledger:
    """Ledgers of different buckets add up exactly."""

    rows: Counter[Reason] = field(default_factory=Counter)
    millionths: Counter[Reason] = field(default_factory=Counter)
    rows_by_day: Counter[int] = field(default_factory=Counter)  # with the rows before the span
    orders: int = 0

    @classmethod
    def of(cls, rows: Rows) -> "Ledger":
        ledger = cls(orders=int(rows.orders.sum()))
        dropped = np.flatnonzero(rows.reason)
        reasons = rows.reason[dropped]
        for reason in np.flatnonzero(np.bincount(reasons)).tolist():
            these = dropped[reasons == reason]
            ledger.rows[Reason(reason)] = int(rows.lines[these].sum())
            ledger.millionths[Reason(reason)] = money.exact_sum(rows.amount[these])
        ledger.rows[Reason.KEPT] = int(rows.lines.sum()) - ledger.rows.total()
        total = money.exact_sum(rows.amount) - money.exact_sum(rows.refund[rows.reason == 0])
        ledger.millionths[Reason.KEPT] = total - sum(ledger.millionths.values())
        dated = (rows.reason == 0) | (rows.reason == Reason.BEFORE_SPAN.value)
        by_day = np.bincount(rows.day * dated, rows.lines * dated).astype(np.int64)
        active = np.flatnonzero(by_day)
        ledger.rows_by_day.update(dict(zip(active.tolist(), by_day[active].tolist(), strict=True)))
        return ledger

    def add(self, other: "Ledger") -> None:
        self.rows.update(other.rows)
        self.millionths.update(other.millionths)
        self.rows_by_day.update(other.rows_by_day)
        self.orders += other.orders

    @property
    def unreadable(self) -> int:
        return sum(self.rows[reason] for reason in UNREADABLE)

    @property
    def too_much_is_unreadable(self) -> bool:
        """Measured against the rows that could otherwise have been used."""
        candidates = self.unreadable + self.rows[Reason.KEPT] + self.rows[Reason.AFTER_AS_OF]
        tolerated = max(
            MAX_UNREADABLE_SHARE * self.rows.total(), min(_ALWAYS_TOLERATED, candidates / 2)
        )
        return self.unreadable > tolerated

    def days_without_strays(self) -> tuple[int, int]:
        """The first and last day, leaving out a few rows that lie years from all the others."""
        active = sorted(self.rows_by_day)
        below = np.cumsum([self.rows_by_day[day] for day in active])
        few = max(_STRAY_SHARE * below[-1], below[-1] >= 20)
        first, last = 0, len(active) - 1
        for gap in np.flatnonzero(np.diff(active) > _LATE_GAP).tolist():
            if below[gap] <= few and active[gap + 1] - active[gap] > _EARLY_GAP:
                first = gap + 1
            elif below[-1] - below[gap] <= few:
                last = min(last, gap)
        return active[first], active[last]

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows_read": self.rows.total(),
            "rows_kept": self.rows[Reason.KEPT],
            "amount_kept": self.millionths[Reason.KEPT] / money.SCALE,
            "dropped": {
                reason.name.lower(): {"rows": rows, "amount": self.millionths[reason] / money.SCALE}
                for reason, rows in sorted(self.rows.items())
                if reason and rows
            },
        }
