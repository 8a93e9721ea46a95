"""A chunk's raw columns to typed transactions, with the reason for each row that cannot be used."""

from functools import reduce
from operator import or_

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.core.keys import LARGEST_HASH, NO_ID, Ids, is_among
from segmentation.sources.chunks import Chunk
from segmentation.sources.table import as_bytes
from segmentation.transactions import consent, dates, filters, ids, matching, vocabulary
from segmentation.transactions.amounts import NUMBERS, Amounts, combine_amounts
from segmentation.transactions.classing import class_rows
from segmentation.transactions.exports import export_named
from segmentation.transactions.labels import DISPLAYED, PROFILE
from segmentation.transactions.mapping import EXTRA, FEATURE, WHERE
from segmentation.transactions.numbers import read_numbers
from segmentation.transactions.rows import (
    MAX_EXAMPLES,
    UNREADABLE,
    Flag,
    Notes,
    Reason,
    Rejected,
    Transactions,
    drop,
)
from segmentation.transactions.schema import Schema
from segmentation.transactions.statuses import StatusRules

_EXAMPLE_LENGTH = 500
_MAX_CURRENCIES = 20


def convert(schema: Schema, chunk: Chunk) -> Transactions:
    """`chunk` holds `schema.columns`. Blank rows, totals and repeated headers are left out."""
    with chunk.error_context("date"):
        day = dates.read_days(chunk.columns["date"], schema.formats[chunk.table.format])
    if day.min(initial=0) <= dates.UNREADABLE:
        chunk = chunk.without_non_data(np.flatnonzero(day <= dates.UNREADABLE))
        day = day if chunk.kept is None else day[chunk.kept]
    return _Converter(schema, chunk).transactions(day)


class _Converter:
    """Fills in each row's reason and flags, in the order of `Reason`."""

    def __init__(self, schema: Schema, chunk: Chunk) -> None:
        self.schema, self.chunk, self.columns = schema, chunk, chunk.columns
        self.reason, self.flags = np.zeros(len(chunk), np.uint8), np.zeros(len(chunk), np.uint8)
        self.notes = Notes(piece_lengths={id: block.length for id, block in chunk.blocks.items()})
        self.notes.matches = chunk.count_matches()

    def transactions(self, day: np.ndarray) -> Transactions:
        if (malformed := self.chunk.malformed()) is not None:
            drop(self.reason, malformed, Reason.MALFORMED_ROW)
        self._filter()
        amounts = self._amounts()
        status = self._statuses(amounts.millionths)
        customer, order = self._customers(amounts.millionths), self._orders()
        day = self._check_days(day)
        self._check_amounts(amounts)
        self._note_currencies()
        self._note_rejected()
        labels = {
            role: column
            for role, column in self.columns.items()
            if role in (*DISPLAYED, "currency") or role.startswith((EXTRA, PROFILE))
        }
        return Transactions(
            customer,
            order,
            day,
            amounts.millionths,
            amounts.blank | amounts.unreadable,
            self.reason,
            self.flags,
            amounts.refund,
            status,
            self._sources(),
            labels,
            self._attributes(),
            self.notes,
        )

    def _attributes(self) -> dict[str, np.ndarray]:
        found = {}
        if roles := [role for role in self.columns if role.startswith(consent.ROLE)]:
            found[consent.CONSENT], self.notes.consents = consent.read_consent(self.chunk, roles)
        decimal, table = self.schema.formats[self.chunk.table.format].decimal, self.chunk.table
        for role in (role for role in self.columns if role.startswith(FEATURE)):
            with self.chunk.error_context(role):
                numbers = read_numbers(self.columns[role], decimal, table.expects_point)
            found[role.removeprefix(FEATURE)] = numbers.values
        return found

    def _filter(self) -> None:
        def compare(condition: filters.Filter) -> np.ndarray:
            value_format = self.schema.formats[self.chunk.table.format]
            found = matching.compare(self.chunk, WHERE + condition.column, value_format, condition)
            self.notes.matched |= {str(condition)} if found.any() else set()
            return found

        for name, conditions in filters.by_column(self.schema.options.where).items():
            matches = filters.passes(conditions, compare)
            if "order_total" in self.columns:
                # A total cannot be split, so its order is kept whole if any line matches. A blank
                # says nothing on a line that only continues an order.
                continues = self._is_blank(WHERE + name) & self._is_blank("order_total")
                self.flags[~matches | continues] |= Flag.NO_MATCH
            else:
                drop(self.reason, ~matches, Reason.FILTERED_OUT)

    def _customers(self, amounts: np.ndarray) -> Ids:
        column, options = self.columns["customer"], self.schema.options
        if "payee" in self.columns:
            column = pc.if_else(amounts < 0, as_bytes(self.columns["payee"]), as_bytes(column))
        with self.chunk.error_context("customer"):
            keys, texts = ids.read_ids(column, options.guests)
        if self.schema.excluded is not None:
            drop(self.reason, is_among(keys, self.schema.excluded), Reason.FILTERED_OUT)
        drop(self.reason, keys == NO_ID, Reason.MISSING_CUSTOMER)
        guest = keys == ids.GUEST
        if keys.min(initial=0) <= LARGEST_HASH:
            guest |= is_among(keys, ids.till_keys(tuple(options.keep_ids)))
        drop(self.reason, guest, Reason.GUEST_CUSTOMER)
        return Ids(np.where(guest, NO_ID, keys) if guest.any() else keys, texts)

    def _sources(self) -> np.ndarray | None:
        if not self.schema.with_sources:
            return None
        if "source" in self.columns:
            return np.nan_to_num(read_numbers(self.columns["source"], ".").values).astype(np.int32)
        return self.chunk.table_numbers()

    def _orders(self) -> Ids:
        if "order" not in self.columns:
            return ids.no_ids(len(self.chunk))
        with self.chunk.error_context("order"):
            return ids.read_ids(self.columns["order"])

    def _check_days(self, day: np.ndarray) -> np.ndarray:
        """The days, with the implausible ones marked as absurd."""
        first, last = self.schema.first_day, self.schema.last_day
        if day.size and (day.min() < first or day.max() > last):
            drop(self.reason, day == dates.BLANK, Reason.MISSING_DATE)
            drop(self.reason, day == dates.UNREADABLE, Reason.UNREADABLE_DATE)
            implausible = (day < first) | (day > last)
            drop(self.reason, implausible, Reason.IMPLAUSIBLE_DATE)
            return np.where(implausible, np.minimum(day, dates.ABSURD), day)
        return day

    def _amounts(self) -> Amounts:
        table, numbers = self.chunk.table, {}
        decimal = self.schema.formats[table.format].decimal
        for role in self.columns.keys() & NUMBERS:
            with self.chunk.error_context(role):
                numbers[role] = read_numbers(self.columns[role], decimal, table.expects_point)
            if "currency" not in self.columns and not self.schema.options.where:
                self.notes.symbols |= numbers[role].symbols - {"%"}
        percent = "discount_rate" in numbers and vocabulary.PERCENT.search(
            self.chunk.header("discount_rate")
        )
        return combine_amounts(numbers, bool(percent))

    def _check_amounts(self, amounts: Amounts) -> None:
        if "order_total" in self.columns:
            self.flags[amounts.blank] |= Flag.NO_TOTAL
        else:
            drop(self.reason, amounts.blank, Reason.MISSING_AMOUNT)
        drop(self.reason, amounts.unreadable, Reason.UNREADABLE_AMOUNT)

    def _statuses(self, amounts: np.ndarray) -> np.ndarray | None:
        """Set the flags, make the refunds among `amounts` negative, and return the rows' codes."""
        options, export = self.schema.options, self.schema.mapping(self.chunk.table).export
        rules = StatusRules(export, tuple(options.count_status), tuple(options.drop_status))
        if classed := class_rows(self.chunk, rules):
            self.flags |= classed.flags
            self.notes.statuses = classed.values
            if (layout := export_named(export)) and layout.has_outgoings:
                # What the shop paid others, and what they paid back.
                outgoing = np.where(classed.is_refund, amounts > 0, amounts < 0)
                self.flags[outgoing & (classed.flags == 0)] |= Flag.CANCELLED | Flag.LINE_ONLY
            amounts[classed.is_refund] = -np.abs(amounts[classed.is_refund])
        if "cancelled_at" in self.columns:
            cancelled = ~self._is_blank("cancelled_at")
            self.flags[cancelled] |= Flag.CANCELLED
            self.flags[cancelled] &= ~np.uint8(Flag.LINE_ONLY)
        return classed.codes if classed else None

    def _note_currencies(self) -> None:
        if "currency" in self.columns:
            codes, values = self.chunk.factorize("currency")
            counted = (self.reason | self.flags & (Flag.CANCELLED | Flag.NO_MATCH)) == 0
            used = values.filter(np.bincount(codes[counted], minlength=len(values)) > 0)
            named = {n.upper() for n in used.to_pylist() if n.lower() not in vocabulary.MISSING}
            self.notes.currencies = set(sorted(named)[:_MAX_CURRENCIES])

    def _note_rejected(self) -> None:
        unreadable = reduce(or_, (self.reason == why.value for why in UNREADABLE))
        rows = np.flatnonzero(unreadable)[:MAX_EXAMPLES]
        self.notes.rejected = [
            Rejected(piece, position, Reason(why).name.lower(), text[:_EXAMPLE_LENGTH])
            for (piece, position, text), why in zip(
                self.chunk.as_written(rows), self.reason[rows].tolist(), strict=True
            )
        ]

    def _is_blank(self, role: str) -> np.ndarray:
        codes, values = self.chunk.factorize(role)
        return np.array(pc.is_in(pc.utf8_lower(values), pa.array(vocabulary.MISSING))).take(codes)
