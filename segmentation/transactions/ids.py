"""Customer and order ids, normalised so that equal ids compare equal."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.core.errors import InputError
from segmentation.core.jit import inline, int64, kernel
from segmentation.core.keys import LARGEST_NUMBER, NO_ID, Ids, keys_of, no_texts
from segmentation.core.strings import Spans, contiguous, from_buffers, same, spans, take
from segmentation.sources.table import as_bytes, displayed
from segmentation.transactions import languages
from segmentation.transactions.options import GUEST_IDS
from segmentation.transactions.vocabulary import MISSING

GUEST = NO_ID - 1  # a key
_EXPONENT = re.compile(r"\d([.,]\d+)?[eE]\+(\d\d)")
_SPREADSHEET_TEXT = re.compile(r'="(.*)"')
_SPACES = " \t\r\n\u00a0\u2007\u202f\u3000\u200b\ufeff"


class _Markers(NamedTuple):
    """The words that stand for no id or for a guest, in lower case."""

    words: Spans
    keys: np.ndarray  # NO_ID or GUEST
    suspects: np.ndarray  # by first byte and length, which tell most ids from all the words
    numbers: np.ndarray  # the words that are numbers, in order


def no_ids(rows: int) -> Ids:
    return Ids(np.full(rows, NO_ID), no_texts)


def read_ids(column: pa.Array | pa.ChunkedArray, guests: tuple[str, ...] = ()) -> Ids:
    """Trim, drop a trailing `.0`, lower the case of emails, and set aside blanks and guests."""
    column = contiguous(column)
    if pa.types.is_dictionary(column.type):
        distinct = pa.concat_arrays([column.dictionary, pa.nulls(1, column.type.value_type)])
        positions = column.indices.cast(pa.int32())
        positions = positions.fill_null(len(distinct) - 1) if column.null_count else positions
        return read_ids(distinct, guests).at(positions.to_numpy())
    if pa.types.is_floating(column.type):
        column = _without_fractions(column)
    if pa.types.is_decimal(column.type):
        with suppress(pa.ArrowInvalid):  # unless some are not whole
            column = column.cast(pa.decimal256(76, 0))
    if pa.types.is_integer(column.type):
        return _read_integers(column, guests)
    raw = as_bytes(column)
    if not _may_need_tidying(source := spans(raw)):
        return Ids(_keys(source, guests), partial(take, raw.view(pa.string())))
    runs, values, unusual = _tidy(raw)
    if unusual.any():
        runs, values, _ = _tidy(_plain(raw, unusual))
    return Ids(_keys(spans(values), guests), partial(take, values)).at(runs)


def till_words(kept: tuple[str, ...]) -> list[str]:
    """What tills write in place of a customer, as it is usually typed, less the `kept` ids."""
    words = {
        e for each in languages.section("customers") for e in languages.entries(each["guests"])
    }
    words = {word.replace("-", " ") for word in words} - set(GUEST_IDS)
    cased = {each for w in words for each in (w, w.upper(), w.title(), w.capitalize())}
    joined = {w.replace(" ", mark, n) for w in cased for mark in ("-", "_", "") for n in (0, 1, -1)}
    joined |= {word.replace("-In", "-in") for word in joined}
    real = {each.lower() for each in kept}
    return sorted(word for word in joined if word.lower() not in real)


@lru_cache
def till_keys(kept: tuple[str, ...]) -> np.ndarray:
    """The sorted keys of `till_words`."""
    return np.sort(keys_of(spans(pa.array(till_words(kept), pa.string()))))


def _keys(tidy: Spans, guests: tuple[str, ...]) -> np.ndarray:
    keys = keys_of(tidy)
    _set_markers(tidy, _markers(guests), keys)
    return keys


@lru_cache
def _markers(guests: tuple[str, ...]) -> _Markers:
    words = [*MISSING, *(guest.strip().lower() for guest in guests)]
    suspects = np.zeros((256, 64), np.bool_)
    for marker in filter(None, words):
        for first in (marker.encode()[0], marker.encode().upper()[0]):
            suspects[first, min(len(marker.encode()), 63)] = True
    keys = np.repeat([NO_ID, GUEST], [len(MISSING), len(guests)])
    spelled = spans(pa.array(words, pa.string()))
    own = np.unique(keys_of(spelled))
    return _Markers(spelled, keys, suspects, own[own >= 0])


def _read_integers(column: pa.Array, guests: tuple[str, ...]) -> Ids:
    """Most are their own keys. The others are read as the text that they would be in a CSV file."""

    def texts(rows: np.ndarray) -> pa.Array:
        return column.take(rows).cast(pa.string())

    keys = column.cast(pa.int64(), safe=False).fill_null(NO_ID).to_numpy()
    odd = keys.view(np.uint64) > LARGEST_NUMBER
    for guest in _markers(guests).numbers:
        odd |= keys == guest
    if column.null_count:
        odd &= np.array(column.is_valid())
    if len(rows := np.flatnonzero(odd)):
        keys = keys.copy()
        keys[rows] = _keys(spans(texts(rows)), guests)
    return Ids(keys, texts)


def _without_fractions(numbers: pa.Array) -> pa.Array:
    """Integers, or text if some of the numbers are not whole."""
    stored = numbers.to_numpy(zero_copy_only=False)
    values = stored.astype(np.float64, copy=False)
    missing = ~np.isfinite(values)
    values = np.where(missing, 0, values)
    if (largest := np.abs(values).max(initial=0)) > 2.0 ** (np.finfo(stored.dtype).nmant + 1):
        raise _rounded(str(largest))
    integers = values.astype(np.int64)
    return pa.array(integers if (integers == values).all() else values.astype(str), mask=missing)


def _rounded(example: str) -> InputError:
    return InputError(
        f"holds {example}, an id that was rounded as if it were a number, so different ids may "
        "have become one. Export the column as text."
    )


def _plain(raw: pa.Array, unusual: np.ndarray) -> pa.Array:
    """Respell the ids that need more than ASCII rules."""
    odd = raw.filter(unusual)
    try:
        texts = pc.utf8_trim(odd.cast(pa.string()), _SPACES)
    except pa.ArrowInvalid:
        example = next(text for text in displayed(odd).to_pylist() if "\ufffd" in text)
        raise InputError(
            f"holds {example!r}, which cannot be decoded. Name the file's encoding with "
            "--encoding, for example --encoding cp1252."
        ) from None
    marked = pc.match_substring_regex(texts, '["+@]')
    distinct = texts.filter(marked).dictionary_encode()
    respelled = pa.array(map(_respell, distinct.dictionary.to_pylist()), pa.string())
    texts = pc.replace_with_mask(texts, marked, respelled.take(distinct.indices))
    return pc.replace_with_mask(raw, unusual, texts.cast(pa.binary()))


def _respell(text: str) -> str:
    if quoted := _SPREADSHEET_TEXT.fullmatch(text):
        return quoted[1]
    if exponent := _EXPONENT.fullmatch(text):
        if int(exponent[2]) >= 11:  # from where spreadsheets round
            raise _rounded(text)
        return format(Decimal(text.replace(",", ".")), "f")
    return text.lower() if "@" in text else text


def _tidy(raw: pa.Array) -> tuple[np.ndarray, pa.Array, np.ndarray]:
    """Each row's run of equal neighbours, each run's id, and the rows that need Python."""
    source = spans(raw)
    runs, unusual = np.empty(len(raw), np.int32), np.zeros(len(raw), np.bool_)
    offsets, data = np.zeros(len(raw) + 1, np.int32), np.empty(len(source.data), np.uint8)
    count = _tidy_ascii(source, runs, unusual, offsets, data)
    return runs, from_buffers(offsets[: count + 1], data, pa.string()), unusual


@kernel
def _may_need_tidying(values: Spans) -> bool:
    starts, ends, data = values
    found = False
    used = data[starts[0] : ends[-1]] if len(starts) else data[:0]
    for at in range(len(used)):
        byte = used[at]
        found |= (byte < 45) | (byte == 46) | (byte == 64) | (byte > 127)  # also "." and "@"
    return found


@kernel
def _set_markers(values: Spans, markers: _Markers, keys: np.ndarray) -> None:
    starts, ends, data = values
    largest = markers.numbers[-1] if len(markers.numbers) else NO_ID
    for row in range(len(keys)):
        if keys[row] > largest:
            continue
        start, end = int64(starts[row]), int64(ends[row])
        if (
            end > start
            and markers.suspects[data[np.uint64(start)], np.uint64(min(end - start, 63))]
        ):
            found = _find(markers.words, data, start, end)
            keys[row] = keys[row] if found < 0 else markers.keys[found]


@inline
def _lower(byte: int) -> int:
    return byte + 32 if 65 <= byte <= 90 else byte


@kernel
def _tidy_ascii(
    source: Spans, runs: np.ndarray, unusual: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> int:
    starts, ends, data = source
    count = size = 0
    for row in range(len(runs)):
        start, end = int64(starts[row]), int64(ends[row])
        if row and same(data, start, end, int64(starts[row - 1]), int64(ends[row - 1])):
            runs[row], unusual[row] = count - 1, unusual[row - 1]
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
        size += end - start
        runs[row], offsets[count + 1] = count, size
        count += 1
    return count


@inline
def _without_zero_fraction(data: np.ndarray, start: int, end: int) -> int:
    """The end of `17850` in `17850.0` or `17850,0000`. But `17.000` may be seventeen thousand."""
    first = mark = start + (data[start] == 45)
    while 48 <= data[mark] <= 57:
        mark += 1
    zeros = _BYTE_KINDS[data[mark]] & _MARK > 0 and first < mark < end - 1
    for at in range(mark + 1, end):
        zeros = zeros and data[at] == 48
    return mark if zeros and (end - mark != 4 or mark - first > 3) else end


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
