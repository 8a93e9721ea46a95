"""Customer and order ids, in the one spelling by which they are compared."""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.errors import InputError
from segmentation.jit import inline, int64, kernel, read_only
from segmentation.logs.table import as_bytes
from segmentation.logs.vocabulary import MISSING
from segmentation.strings import Spans, from_buffers, lookup, same, spans, whole, word
from segmentation.transactions import Coded

# Codes below `FIRST_ID` stand for no id, and their values are empty.
NO_ID, GUEST, FIRST_ID = 0, 1, 2
_NO_VALUES = pa.array([""] * FIRST_ID)
_EXACT_FLOAT = 2.0**53
_EXPONENT = re.compile(r"\d([.,]\d+)?[eE]\+(\d\d)")
_SPREADSHEET_TEXT = re.compile(r'="(.*)"')
_SPACES = " \t\r\n\u00a0\u2007\u202f\u3000\u200b\ufeff"


def no_ids(rows: int) -> Coded:
    return Coded(np.zeros(rows, np.int32), _NO_VALUES)


def read_ids(column: pa.Array | pa.ChunkedArray, guests: Sequence[str] = ()) -> Coded:
    """Trim, drop a trailing `.0`, lower the case of emails, and set aside blanks and guests.

    Neighbouring rows with one id share a code, so each order's id is worked on once.
    """
    column = whole(column)
    if pa.types.is_dictionary(column.type):
        codes, values = read_ids(column.dictionary, guests)
        positions = column.indices.cast(pa.int32())
        positions = positions.fill_null(len(codes)) if column.null_count else positions
        return Coded(lookup(np.append(codes, np.int32(NO_ID)), positions), values)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return _read_numbers(column, guests)
    raw = as_bytes(column)
    coded, unusual = _tidy(raw, guests)
    return _tidy(_plain(raw, unusual), guests)[0] if unusual.any() else coded


def _read_numbers(column: pa.Array, guests: Sequence[str]) -> Coded:
    if column.type.bit_width < 64:
        column = column.cast(pa.int64() if pa.types.is_integer(column.type) else pa.float64())
    bits = np.frombuffer(column.buffers()[1] or b"", np.int64, len(column), 8 * column.offset)
    runs, firsts = np.empty(len(column), np.int32), np.empty(len(column) + 1, np.int32)
    count = _number_runs(read_only(bits), np.array(column.is_valid()), runs, firsts)
    codes, values = read_ids(_number_texts(column.take(firsts[:count])), guests)
    return Coded(lookup(codes, runs), values)


@kernel
def _number_runs(bits: np.ndarray, valid: np.ndarray, runs: np.ndarray, firsts: np.ndarray) -> int:
    """Fill each row's run of equal neighbours, and each run's first row."""
    count, last, last_valid = 0, 0, 2
    for row in range(len(bits)):
        this, this_valid = bits[row] * valid[row], int64(valid[row])
        firsts[np.uint64(count)] = row
        count += (this != last) | (this_valid != last_valid)
        runs[row], last, last_valid = count - 1, this, this_valid
    return count


def _number_texts(numbers: pa.Array) -> pa.Array:
    if pa.types.is_integer(numbers.type):
        return numbers.cast(pa.string())
    values = numbers.to_numpy(zero_copy_only=False)
    missing = ~np.isfinite(values)
    values = np.where(missing, 0, values)
    if (largest := np.abs(values).max(initial=0)) > _EXACT_FLOAT:
        raise _rounded(str(largest))
    integers = values.astype(np.int64)
    if (integers == values).all():
        return pa.array(integers, mask=missing).cast(pa.string())
    return pa.array(values.astype(str), mask=missing)


def _rounded(example: str) -> InputError:
    return InputError(
        f"holds {example}, an id that was rounded as if it were a number, so different ids may "
        "have become one. Export the column as text."
    )


def _plain(raw: pa.Array, unusual: np.ndarray) -> pa.Array:
    """Respell the few ids that need more than ASCII rules."""
    distinct = raw.filter(unusual).dictionary_encode()
    respelled = pa.array(map(_respell, distinct.dictionary.to_pylist()), pa.binary())
    return pc.replace_with_mask(raw, unusual, respelled.take(distinct.indices))


def _respell(raw: bytes) -> str:
    try:
        text = raw.decode().strip(_SPACES)
    except UnicodeDecodeError:
        raise InputError(
            f"holds {raw.decode(errors='replace')!r}, which cannot be decoded. Name the file's "
            "encoding with --encoding, for example --encoding cp1252."
        ) from None
    if quoted := _SPREADSHEET_TEXT.fullmatch(text):
        return quoted[1]
    if exponent := _EXPONENT.fullmatch(text):
        if int(exponent[2]) >= 11:  # from where spreadsheets round
            raise _rounded(text)
        return format(Decimal(text.replace(",", ".")), "f")
    return text.lower() if "@" in text else text


def _tidy(raw: pa.Array, guests: Sequence[str]) -> tuple[Coded, np.ndarray]:
    source = spans(raw)
    words = [*MISSING, *(guest.strip().lower() for guest in guests)]
    special = spans(pa.array(words, pa.string()))
    # Most ids are told from every special word by their first byte and length alone.
    suspects = np.zeros((256, 64), np.bool_)
    for spelling in filter(None, words):
        for first in (spelling.encode()[0], spelling.encode().upper()[0]):
            suspects[first, min(len(spelling.encode()), 63)] = True
    codes, unusual = np.empty(len(raw), np.int32), np.zeros(len(raw), np.bool_)
    offsets = np.zeros(len(raw) + FIRST_ID + 1, np.int32)
    data = np.empty(len(source.data), np.uint8)
    count = _tidy_ascii(source, special, len(MISSING), suspects, codes, unusual, offsets, data)
    return Coded(codes, from_buffers(offsets[: count + 1], data, pa.string())), unusual


@inline
def _lower(byte: int) -> int:
    return byte + 32 if 65 <= byte <= 90 else byte


@kernel
def _tidy_ascii(
    source: Spans,
    special: Spans,
    missing_words: int,
    suspects: np.ndarray,
    codes: np.ndarray,
    unusual: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
) -> int:
    """Fill `codes`, the values (`offsets`, `out`), and `unusual` for ids that need Python."""
    starts, ends, data = source
    count, size = FIRST_ID, 0
    for row in range(len(codes)):
        start, end = int64(starts[row]), int64(ends[row])
        if row and same(data, start, end, starts[row - 1], ends[row - 1]):
            codes[row], unusual[row] = codes[row - 1], unusual[row - 1]
            continue
        while start < end and data[start] <= 32:
            start += 1
        while start < end and data[end - 1] <= 32:
            end -= 1
        kinds = 0
        for at in range(start, end):
            byte = data[np.uint64(at)]
            out[np.uint64(size + at - start)] = byte
            kinds |= _BYTE_KINDS[byte]
        if kinds & _MARK and not kinds & _NOT_NUMERIC:
            end = _without_zero_fraction(data, start, end)
        if kinds & _AT:
            for at in range(size, size + end - start):
                out[at] = _lower(out[at])
        unusual[row] = kinds & _UNUSUAL or (kinds & _PLUS and not kinds & _AT and data[start] != 43)
        code = count if end > start else NO_ID
        if end > start and suspects[data[start], min(end - start, 63)]:
            found = _find(special, data, start, end)
            code = code if found < 0 else NO_ID if found < missing_words else GUEST
        codes[row] = code
        if code == count:
            size += end - start
            count += 1
            offsets[count] = size
    return count


@inline
def _without_zero_fraction(data: np.ndarray, start: int, end: int) -> int:
    """The end of `17850` in `17850.0` or `17850,00`. Three zeros may be a thousands group."""
    mark = start + (data[start] == 45)
    while 48 <= data[mark] <= 57:
        mark += 1
    fraction = word(data, mark + 1, end)
    zeros = _BYTE_KINDS[data[mark]] & _MARK and (fraction == 0x30 or fraction == 0x3030)
    return mark if zeros and mark > start else end


@inline
def _find(words: Spans, data: np.ndarray, start: int, end: int) -> int:
    for index in range(len(words.starts)):
        first = words.starts[index]
        equal = words.ends[index] - first == end - start
        for at in range(end - start):
            equal = equal and words.data[first + at] == _lower(data[start + at])
        if equal:
            return index
    return -1


_MARK, _NOT_NUMERIC, _AT, _PLUS, _UNUSUAL = 1, 2, 4, 8, 16
_BYTE_KINDS = np.full(256, _NOT_NUMERIC, np.uint8)
_BYTE_KINDS[list(b"-0123456789")] = 0
_BYTE_KINDS[list(b".,")] = _MARK
_BYTE_KINDS[ord("@")] |= _AT
_BYTE_KINDS[ord("+")] |= _PLUS
_BYTE_KINDS[[ord('"'), *range(128, 256)]] |= _UNUSUAL
