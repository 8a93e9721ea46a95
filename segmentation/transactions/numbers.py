"""Numbers in any format.

A column has few shapes (`$9,999.99`, `(99.99)`). A kernel splits each value into its digits and
its shape, and each shape is interpreted once, so that every format is as fast as the plainest.
"""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from segmentation.core.jit import GOLDEN, inline, int64, kernel, uint64
from segmentation.core.strings import Spans, contiguous, lookup, spans, word
from segmentation.sources.table import as_bytes
from segmentation.transactions import vocabulary
from segmentation.transactions.formats import BOTH_MARKS, AmbiguousFormat

_MAX_SHAPES = 1 << 14
_MAX_DIGITS = 18
_RECENT_BITS = 14
_WORDS = "|".join(vocabulary.CURRENCY_CODES + vocabulary.CURRENCY_WORDS)
# U+FFFD stands for a sign in a legacy encoding, such as a latin-1 pound.
_CURRENCY = rf"(?:[a-z]{{0,3}}[{vocabulary.CURRENCY_SIGNS}\ufffd]|(?:{_WORDS})\.?)"
_DRESSED = re.compile(
    rf"(?P<before>[-+(]?\s*(?P<prefix>{_CURRENCY})?\s*[-+(]?)\s*"
    r"(?P<body>[0-9.,](?:[0-9.,'’\s]*[0-9.,])?)(?P<exponent>e[-+]?[0-9]+)?\s*"
    rf"(?P<after>[-)]?\s*(?P<suffix>{_CURRENCY}|%)?\s*[-)]?)"
)
_ACCOUNTING_ZERO = re.compile(rf"{_CURRENCY}\s*-|-\s*{_CURRENCY}")
_BODIES = {
    mark: re.compile(
        rf"(?=.*\d)(\d*|[1-9]\d{{0,2}}(?:[{other}'’\s]\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}})"
        rf"(?:[{mark}](\d*))?"
    )
    for mark, other in (".,", ",.")
}


class Numbers(NamedTuple):
    values: np.ndarray  # float64, NaN where blank or unreadable
    unreadable: np.ndarray | None = None  # None if nothing is
    symbols: frozenset[str] = frozenset()


class _Reading(NamedTuple):
    value: float
    divisor: float | None  # turns the digits of any value of this shape into its number
    symbol: str = ""


def read_numbers(
    column: pa.Array | pa.ChunkedArray, decimal: str | None, expects_point: bool = True
) -> Numbers:
    """`decimal` decides values such as 1,234. One that fits only one mark is read with that.

    Raises `AmbiguousFormat` if such a value comes up and `decimal` is None or `BOTH_MARKS`.
    """
    column = contiguous(column)
    if pa.types.is_integer(column.type) or column.type == pa.float64():
        values = column.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
        if pa.types.is_integer(column.type) or np.isfinite(values.sum()):
            return Numbers(values)
        junk = ~np.isfinite(values) & np.array(column.is_valid())
        return Numbers(np.where(junk, np.nan, values), junk)
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        decimal = "."  # as text, a float32 2.55 is 2.55 again
    raw = as_bytes(column)
    digits, shapes, examples = _shapes(raw)
    if decimal in (None, BOTH_MARKS):
        _require_no_doubt(examples, decimal is None and expects_point, decimal is None)
    marks = ",." if decimal == "," else ".,"

    def read(text: str) -> _Reading | None:
        return _read(text, marks[0]) or _read(text, marks[1])

    readings = list(map(read, examples))
    divisors = np.array([r.divisor if r and r.divisor else np.nan for r in readings] + [np.nan])
    values = np.divide(digits, lookup(divisors, shapes), out=digits)
    if one_by_one := [shape for shape, r in enumerate(readings) if r and r.divisor is None]:
        rows = np.flatnonzero(np.isin(shapes, one_by_one))
        distinct = raw.take(rows).dictionary_encode()
        each = [read(_text(value)) for value in distinct.dictionary.to_pylist()]
        values[rows] = np.array([r.value if r else np.nan for r in each]).take(distinct.indices)
    junk = None
    if None in readings or len(readings) == _MAX_SHAPES:
        junk = np.array([reading is None for reading in readings] + [True]).take(shapes)
    symbols = frozenset(reading.symbol for reading in readings if reading) - {"", "\ufffd"}
    return Numbers(values, junk, symbols)


def decimal_evidence(column: pa.Array | pa.ChunkedArray) -> Counter[str]:
    """How many values can be read with only one of the two marks."""
    _, shapes, examples = _shapes(as_bytes(contiguous(column)))
    evidence: Counter[str] = Counter()
    for example, count in zip(examples, np.bincount(shapes).tolist(), strict=False):
        marks = [mark for mark in ".," if _read(example, mark)]
        if len(marks) == 1:
            evidence[marks[0]] += count
    return evidence


def _require_no_doubt(examples: list[str], expects_point: bool, unsampled: bool) -> None:
    for example in examples:
        point, comma = _read(example, "."), _read(example, ",")
        ambiguous = point and comma and abs(point.value - comma.value) > 0
        # A first decimal comma throws doubt on the points that other blocks took for granted.
        surprising = unsampled and comma and not point
        if surprising or (ambiguous and ("," in example or not expects_point)):
            raise AmbiguousFormat(
                f"holds {example!r}, and nothing shows whether its mark is for decimals or for "
                "thousands. Give the decimal mark: --decimal . or --decimal ,"
            )


@lru_cache(maxsize=1 << 14)
def _read(text: str, mark: str) -> _Reading | None:
    """None if `text` is no number. A blank reads as NaN."""
    plain_digits = all(c.isascii() for c in text if c.isdigit())
    text = (
        unicodedata.normalize("NFKC", text)
        .lower()
        .replace("\u2212", "-")
        .replace("\u2013", "-")
        .removeprefix("'")
    )
    if text in vocabulary.MISSING and text != "nan":
        return _Reading(np.nan, np.nan)
    if _ACCOUNTING_ZERO.fullmatch(text):
        return _Reading(0.0, 1.0)
    dressed = _DRESSED.fullmatch(text)
    body = dressed and _BODIES[mark].fullmatch(dressed["body"])
    if not dressed or not body:
        return None
    signs = re.sub(r"[^-+()]", "", dressed["before"] + dressed["after"])
    if signs not in ("", "+", "-", "()"):
        return None
    symbol = dressed["prefix"] or dressed["suffix"] or ""
    digits = re.sub(r"\D", "", dressed["body"])
    divisor = 10.0 ** min(len(body[2] or ""), 300) * (100 if dressed["suffix"] == "%" else 1)
    divisor *= -1 if signs in ("-", "()") else 1
    value = float(digits + (dressed["exponent"] or "")) / divisor
    by_digits = plain_digits and len(digits) <= _MAX_DIGITS and not dressed["exponent"]
    return _Reading(value, divisor if by_digits else None, symbol)


def _text(value: bytes | None) -> str:
    return (value or b"")[:400].decode(errors="replace").strip()


class _Shapes(NamedTuple):
    """The shapes met so far, told apart by a 64-bit hash."""

    hashes: np.ndarray  # by slot
    numbers: np.ndarray  # by slot
    firsts: np.ndarray  # by number: the first row of that shape


def _shapes(raw: pa.Array) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each value's digits, the number of its shape, and an example of each shape."""
    digits, shapes = np.empty(len(raw)), np.empty(len(raw), np.int16)
    known = _Shapes(
        np.zeros(2 * _MAX_SHAPES, np.uint64),
        np.empty(2 * _MAX_SHAPES, np.int16),
        np.empty(_MAX_SHAPES, np.int64),
    )
    recent = np.zeros((1 << _RECENT_BITS, 2), np.uint64)
    count = _split(spans(raw), known, recent, digits, shapes)
    return digits, shapes, [_text(value) for value in raw.take(known.firsts[:count]).to_pylist()]


@kernel
def _split(
    values: Spans, known: _Shapes, recent: np.ndarray, digits: np.ndarray, shapes: np.ndarray
) -> int:
    """Past `_MAX_SHAPES` shapes, the rest are junk.

    Prices and quantities repeat, so `recent` keeps short values with their digits and shapes.
    """
    starts, ends, data = values
    count = 0
    for row in range(len(digits)):
        start, end = int64(starts[row]), int64(ends[row])
        text = word(data, start, end) | uint64(end - start + 1) << uint64(56)
        place = (text * GOLDEN) >> uint64(64 - _RECENT_BITS)
        if recent[place, 0] == text and end - start < 8:
            both = int64(recent[place, 1])
            digits[row], shapes[row] = both >> 16, both & 0xFFFF
            continue
        number, shape = _digits_and_shape(data, start, end)
        slot = shape >> uint64(49)
        while known.hashes[slot] != shape and known.hashes[slot] != 0:
            slot = (slot + uint64(1)) & uint64(2 * _MAX_SHAPES - 1)
        if known.hashes[slot] == 0 and count < _MAX_SHAPES:
            known.hashes[slot], known.numbers[slot], known.firsts[count] = shape, count, row
            count += 1
        digits[row] = number
        shapes[row] = known.numbers[slot] if known.hashes[slot] == shape else _MAX_SHAPES
        if end - start < 8:
            recent[place, 0], recent[place, 1] = text, number << 16 | shapes[row]
    return count


@inline
def _digits_and_shape(data: np.ndarray, start: int, end: int) -> tuple[int, np.uint64]:
    number, shape = uint64(0), uint64(1)
    for at in range(start, end):
        byte = uint64(data[uint64(at)])
        digit = byte - uint64(48)
        if digit < 10:
            # A leading zero is part of the shape: 0,125 cannot be a thousands group.
            byte = uint64(48 + (digit > 0 or number > 0))
            number = number * uint64(10) + digit
        shape = shape * uint64(0x100000001B3) + byte
    return int64(number), (shape * GOLDEN) | uint64(1)
