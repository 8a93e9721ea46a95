"""Typed rows: what a log hands to `customers`."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from segmentation.compute.sizing import JobSize
from segmentation.core.keys import Ids
from segmentation.sources.chunks import PieceId
from segmentation.sources.table import Match

if TYPE_CHECKING:
    import dask.dataframe as dd

MAX_EXAMPLES = 200


class Reason(IntEnum):
    """Why a row is dropped. Where several apply, the first one listed is the one recorded."""

    KEPT = 0
    MALFORMED_ROW = 1
    FILTERED_OUT = 2
    MISSING_CUSTOMER = 3
    GUEST_CUSTOMER = 4
    MISSING_DATE = 5
    UNREADABLE_DATE = 6
    IMPLAUSIBLE_DATE = 7
    MISSING_AMOUNT = 8
    UNREADABLE_AMOUNT = 9
    AFTER_AS_OF = 10
    ORDER_STATUS = 11
    BEFORE_SPAN = 12
    REPEATED_ORDER = 13  # which is recorded before any other


UNREADABLE = (
    Reason.MALFORMED_ROW,
    Reason.UNREADABLE_DATE,
    Reason.IMPLAUSIBLE_DATE,
    Reason.UNREADABLE_AMOUNT,
)


class Flag:
    """Facts about a line whose meaning depends on the other lines of its order."""

    CANCELLED = 1  # also voided or failed
    REFUNDED = 2
    NO_TOTAL = 4  # kept if another line gives the order's total
    NO_MATCH = 8  # kept if another line matches --where
    LINE_ONLY = 16  # its status does not speak for the other lines


def drop(reason: np.ndarray, where: np.ndarray, why: Reason) -> None:
    """Give `why` to the rows in `where` that are still kept. Overwrites `reason`."""
    if where.any():
        reason[where & (reason == 0)] = why


class Rejected(NamedTuple):
    """An unreadable row. `position` counts from the start of its piece of the file."""

    piece: PieceId
    position: int
    reason: str
    text: str


class StatusValue(NamedTuple):
    role: str
    column: str
    value: str
    status: str  # what it counts as


@dataclass
class Notes:
    """What reading noticed besides the rows. Its size does not grow with theirs."""

    rejected: list[Rejected] = field(default_factory=list)
    piece_lengths: dict[PieceId, int] = field(default_factory=dict)
    currencies: set[str] = field(default_factory=set)
    symbols: set[str] = field(default_factory=set)
    statuses: dict[int, tuple[StatusValue, ...]] = field(default_factory=dict)  # by their code
    matched: set[str] = field(default_factory=set)  # the filters that some row compared true to
    consents: dict[float, str] = field(default_factory=dict)  # the word for each code of consent

    matches: Counter[tuple[int, Match]] = field(default_factory=Counter)  # rows, by join
    survey: Counter[tuple[str, ...]] = field(default_factory=Counter)  # of every column, if asked

    def add(self, other: "Notes") -> None:
        self.matches.update(other.matches)
        self.survey.update(other.survey)
        self.statuses |= other.statuses
        self.matched |= other.matched
        self.consents |= other.consents
        self.rejected = sorted(self.rejected + other.rejected)[:MAX_EXAMPLES]
        self.piece_lengths |= other.piece_lengths
        self.currencies |= other.currencies
        self.symbols |= other.symbols


@dataclass
class Transactions:
    """A stretch of the log. Every array has one entry per row."""

    customer: Ids
    order: Ids
    day: np.ndarray  # int32
    amount: np.ndarray  # int64 millionths, 0 where there is none
    unpriced: np.ndarray  # bool: the amount is blank or unreadable
    reason: np.ndarray  # uint8 Reason
    flags: np.ndarray  # uint8 Flag bits
    refund: np.ndarray | None  # int64 millionths, never negative
    status: np.ndarray | None  # int32 codes of `Notes.statuses`, if the log has any
    source: np.ndarray | None  # int32: which file, if there are several that might overlap
    labels: dict[str, pa.Array]  # the product and the like by role, as they were written
    attributes: dict[str, np.ndarray]  # float64 facts about the customer, NaN where blank
    notes: Notes


class Scannable(Protocol):
    """A log, as far as aggregation needs to know it."""

    @property
    def size(self) -> JobSize: ...

    @property
    def order_totals(self) -> bool:
        """Whether an amount belongs to its whole order rather than to its line."""

    @property
    def order_refunds(self) -> bool:
        """Likewise for a refund."""

    @property
    def overlap(self) -> bool | None:
        """Whether its files are exports of the same orders, if the user has said."""

    @property
    def attributes(self) -> tuple[str, ...]:
        """The names of those that its rows may have."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The roles of those that its rows may have."""

    def map(
        self, function: Callable[[Iterable[Transactions]], pd.DataFrame], meta: pd.DataFrame
    ) -> "dd.DataFrame":
        """Apply `function` to the rows of each partition, where they are read."""
