"""Kernels that hash and group the bytes of Arrow strings in place."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types, uint64
from numba.extending import intrinsic

from segmentation.jit import inline, kernel

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Spans(NamedTuple):
    """Value `i` is `data[starts[i]:ends[i]]`."""

    starts: np.ndarray
    ends: np.ndarray
    data: np.ndarray


def spans(values: pa.Array) -> Spans:
    """A view of a string or binary array, in which a null is an empty value."""
    if values.null_count:
        values = values.fill_null("")
    values = values.cast(pa.binary())
    _, offsets, data = values.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(values) + 1, 4 * values.offset)
    content = np.frombuffer(data or b"", np.uint8)
    # Numba would compile each kernel again for writable arrays.
    bounds.flags.writeable = content.flags.writeable = False
    return Spans(bounds[:-1], bounds[1:], content)


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The column as one array, copied only if it is in several."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def group(values: Spans, salt: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct values, or distinct (salt, value) pairs, in order of appearance.

    Returns each row's number and each number's first row. Bytes are compared, not hashes.
    """
    rows = len(values.starts)
    codes, firsts = np.empty(rows, np.int32), np.empty(rows, np.int32)
    slots = np.zeros(1 << (2 * rows).bit_length(), np.uint32)
    salts = np.empty(0, np.int64) if salt is None else salt
    return codes, firsts[: _group(*values, salts, slots, codes, firsts)]


def hashes(values: pa.Array) -> np.ndarray:
    """A well-mixed uint64 for each value, the same on every machine."""
    out = np.empty(len(values), np.uint64)
    _hashes(*spans(values), out)
    return out


@intrinsic
def _load_word(_context: Any, data: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, args[0])
        address = builder.gep(array.data, [args[1]])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.intp), emit


@kernel
def word(data: np.ndarray, at: int, end: int) -> np.uint64:
    """Up to eight bytes of `data[at:end]` as one integer."""
    if end - at >= 8:
        return _load_word(data, at)
    if at + 8 <= len(data):
        return _load_word(data, at) & ((uint64(1) << uint64(8 * (end - at))) - uint64(1))
    value = uint64(0)
    for i in range(end - at):
        value |= uint64(data[at + i]) << uint64(8 * i)
    return value


@inline
def same(data: np.ndarray, start: int, end: int, other_start: int, other_end: int) -> bool:
    equal = end - start == other_end - other_start
    while equal and start < end:
        equal = word(data, start, end) == word(data, other_start, other_end)
        start += 8
        other_start += 8
    return equal


@inline
def _hash(data: np.ndarray, start: int, end: int, salt: int) -> np.uint64:
    state = (uint64(salt) + uint64(1)) * _MULTIPLIER
    while start < end:
        state = ((state ^ (state >> uint64(29))) ^ word(data, start, end)) * _MULTIPLIER
        start += 8
    return (state ^ (state >> uint64(32))) * _MULTIPLIER


@kernel
def _hashes(starts: np.ndarray, ends: np.ndarray, data: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        out[row] = _hash(data, starts[row], ends[row], -7)


@kernel
def _group(
    starts: np.ndarray,
    ends: np.ndarray,
    data: np.ndarray,
    salts: np.ndarray,
    slots: np.ndarray,
    codes: np.ndarray,
    firsts: np.ndarray,
) -> int:
    """Open addressing. A slot holds 1 + a group's number, under spare bits of its hash."""
    mask = len(slots) - 1
    salted = len(salts) > 0
    count = 0
    for row in range(len(codes)):
        start, end = starts[row], ends[row]
        salt = salts[row] if salted else 0
        mixed = np.int64(_hash(data, start, end, salt) >> uint64(32))
        slot, tag = mixed & mask, mixed & ~mask
        while True:
            held = np.int64(slots[slot])
            if held == 0:
                slots[slot] = tag | (count + 1)
                firsts[count] = row
                codes[row] = count
                count += 1
                break
            if held & ~mask == tag:
                code = (held & mask) - 1
                first = firsts[code]
                if (not salted or salts[first] == salt) and same(
                    data, start, end, starts[first], ends[first]
                ):
                    codes[row] = code
                    break
            slot = (slot + 1) & mask
    return count
