"""Ids as 64-bit keys, which are cheaper than text to compare, hash and move.

A plain whole number is its own key. Any other id has a negative hash of its text.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.core.jit import (
    GOLDEN,
    LOOK_AHEAD,
    inline,
    int64,
    kernel,
    load_word,
    prefetch,
    uint64,
)
from segmentation.core.strings import Spans, lookup, same, spans, word

NO_ID = -1
LARGEST_HASH = -3  # which leaves room for markers
LARGEST_NUMBER = 10**18 - 1

_EACH_BYTE = 0x0101010101010101
_ZEROS, _PAST_NINE, _HIGH_BITS = (np.uint64(byte * _EACH_BYTE) for byte in (0x30, 0x76, 0x80))
_NO_TEXTS = spans(pa.array([], pa.string()))


class Ids(NamedTuple):
    keys: np.ndarray  # int64, one for each row
    texts: Callable[[np.ndarray], pa.Array]  # of the given rows; right at least for hashed keys

    def at(self, positions: np.ndarray) -> "Ids":
        return Ids(lookup(self.keys, positions), lambda rows: self.texts(positions.take(rows)))

    def hashed_texts(self) -> pa.Array | None:
        """Each row's text, or None if every key is a plain number that needs none."""
        needed = self.keys.min(initial=0) <= LARGEST_HASH
        return self.texts(np.arange(len(self.keys), dtype=np.int32)) if needed else None

    def as_text(self) -> pa.Array:
        """Each id as text, or null."""
        numbers = pa.array(self.keys, mask=self.keys < 0).cast(pa.string())
        texts = self.hashed_texts()
        return numbers if texts is None else pc.if_else(self.keys <= LARGEST_HASH, texts, numbers)


def no_texts(rows: np.ndarray) -> pa.Array:
    """For `Ids` whose text is not at hand."""
    return pa.nulls(len(rows), pa.string())


def keys_of(values: Spans) -> np.ndarray:
    """The int64 key of each text. An empty one gets `NO_ID`."""
    keys = np.empty(len(values.starts), np.int64)
    _keys_of(values, keys)
    return keys


def scatter(keys: np.ndarray) -> np.ndarray:
    """A well-mixed uint64 for each key: distinct for distinct keys, and the same everywhere."""
    out = np.empty(len(keys), np.uint64)
    _scatter(keys, out)
    return out


def is_among(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`np.isin` for sorted `known` keys. Their low bits rule out most keys at a glance."""
    possible = np.zeros(1 << 16, bool)
    possible[known & 0xFFFF] = True
    found = possible.take(keys & 0xFFFF)
    rows = np.flatnonzero(found)
    found[rows] = known.take(np.searchsorted(known, keys[rows]), mode="clip") == keys[rows]
    return found


def group(
    keys: np.ndarray, within: np.ndarray | None = None, texts: Spans | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct keys, or distinct pairs with `within`, in order of appearance.

    Returns each row's number and each number's first row. With `texts`, rows whose hashes
    collide stay apart.
    """
    codes, firsts = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    slots = np.zeros(1 << (3 * len(keys) // 2 + 1).bit_length(), np.uint32)
    scopes = np.empty(0, np.int32) if within is None else within
    count = _group(keys, scopes, texts or _NO_TEXTS, slots, codes, firsts)
    return codes, firsts[:count]


class KeyIndex:
    """Finds keys among distinct ones, in time that does not depend on how many those are."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys, self.slots = keys, np.zeros(1 << (2 * len(keys) + 1).bit_length(), np.int32)
        _probe(keys, self.slots, keys, np.empty(len(keys), np.int32), True)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The position of each of `keys`, or -1."""
        found = np.empty(len(keys), np.int32)
        _probe(self.keys, self.slots, keys, found, False)
        return found


@kernel
def _probe(
    known: np.ndarray, slots: np.ndarray, keys: np.ndarray, found: np.ndarray, fill: bool
) -> None:
    """Open addressing. A slot holds 1 + a position in `known`."""
    mask = uint64(len(slots) - 1)
    for row in range(len(keys)):
        prefetch(slots, _mix(uint64(keys[min(row + LOOK_AHEAD, len(keys) - 1)])) & mask)
        slot = _mix(uint64(keys[row])) & mask
        while slots[slot] and known[uint64(slots[slot] - 1)] != keys[row]:
            slot = (slot + uint64(1)) & mask
        if fill:
            slots[slot] = row + 1
        found[row] = slots[slot] - 1


@inline
def _mix(state: np.uint64) -> np.uint64:
    """SplitMix64's finaliser (Steele, Lea and Flood, 2014), which is one-to-one."""
    state = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> uint64(27))) * uint64(0x94D049BB133111EB)
    return state ^ (state >> uint64(31))


@inline
def _eight_digits(text: np.uint64, size: int) -> int:
    """The number that the first `size` bytes of a word spell, or -1."""
    digits = (text ^ _ZEROS) << uint64(64 - 8 * size)
    pairs = (digits * uint64(10) + (digits >> uint64(8))) & uint64(0x00FF00FF00FF00FF)
    fours = (pairs * uint64(100) + (pairs >> uint64(16))) & uint64(0x0000FFFF0000FFFF)
    number = (fours * uint64(10_000) + (fours >> uint64(32))) & uint64(0xFFFFFFFF)
    return -1 if ((digits + _PAST_NINE) | digits) & _HIGH_BITS else int64(number)


@inline
def _key_of(data: np.ndarray, start: int, end: int) -> int:
    size = end - start
    if size == 0:
        return NO_ID
    if size <= 18 and (size == 1 or data[uint64(start)] != 48):  # 007 is not 7
        at = start + ((size - 1) & 7) + 1
        number = _eight_digits(word(data, start, at), at - start)
        while at < end and number >= 0:
            more = _eight_digits(word(data, at, end), int64(8))
            number, at = -1 if more < 0 else number * 100_000_000 + more, at + 8
        if number >= 0:
            return number
    state = uint64(size) * GOLDEN
    while start < end:
        state = _mix(state ^ word(data, start, end))
        start += 8
    return min(int64(state | uint64(1 << 63)), LARGEST_HASH)


@kernel
def _keys_of(values: Spans, keys: np.ndarray) -> None:
    starts, ends, data = values
    for row in range(len(keys)):
        start, end = int64(starts[row]), int64(ends[row])
        number = -1
        if 1 < end - start <= 8 and start + 8 <= len(data):  # the usual case, in few steps
            text = load_word(data, start)
            number = _eight_digits(text, end - start) if text & uint64(15) else -1
        keys[row] = number if number >= 0 else _key_of(data, start, end)


@kernel
def _scatter(keys: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(keys)):
        out[row] = _mix(uint64(keys[row]) + GOLDEN)


@kernel
def _group(
    keys: np.ndarray,
    scopes: np.ndarray,
    texts: Spans,
    slots: np.ndarray,
    codes: np.ndarray,
    firsts: np.ndarray,
) -> int:
    """Open addressing. A slot holds 1 + a group's first row, under spare bits of its hash."""
    mask, count = uint64(len(slots) - 1), 0
    for row in range(len(keys)):  # until a row has its code, it holds its hash
        scope = uint64(scopes[row]) if len(scopes) else uint64(0)
        codes[row] = _mix(uint64(keys[row]) + scope * GOLDEN)
    for row in range(len(keys)):
        prefetch(slots, uint64(codes[min(row + LOOK_AHEAD, len(keys) - 1)]) & mask)
        mixed = uint64(np.uint32(codes[row]))
        slot, tag = mixed & mask, mixed & ~mask
        first = uint64(row)
        while slots[slot]:
            held = (slots[slot] & mask) - uint64(1)
            if slots[slot] & ~mask == tag and _alike(keys, scopes, texts, uint64(row), held):
                first = held
                break
            slot = (slot + uint64(1)) & mask
        if first == uint64(row):
            slots[slot], firsts[uint64(count)], codes[row] = tag | uint64(row + 1), row, count
            count += 1
        else:
            codes[row] = codes[first]
    return count


@inline
def _alike(keys: np.ndarray, scopes: np.ndarray, texts: Spans, row: int, other: int) -> bool:
    starts, ends, data = texts
    if keys[row] != keys[other] or (len(scopes) > 0 and scopes[row] != scopes[other]):
        return False
    if len(starts) == 0 or keys[row] > LARGEST_HASH:
        return True
    return same(
        data, int64(starts[row]), int64(ends[row]), int64(starts[other]), int64(ends[other])
    )
