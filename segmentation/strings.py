"""Kernels that hash and group the bytes of Arrow strings in place."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from llvmlite import ir
from numba import types, uint64
from numba.extending import intrinsic

from segmentation.jit import inline, kernel, read_only

_intrinsic: Any = intrinsic
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Spans(NamedTuple):
    """Value `i` is `data[starts[i]:ends[i]]`."""

    starts: np.ndarray
    ends: np.ndarray
    data: np.ndarray


def spans(values: pa.Array) -> Spans:
    """A view of a string or binary array, in which a null is an empty value."""
    values = values.cast(pa.binary())
    _, offsets, data = values.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(values) + 1, 4 * values.offset)
    # Arrow allows bytes under a null, though its readers leave none.
    if values.null_count and pc.sum(pc.binary_length(values)).as_py() != bounds[-1] - bounds[0]:
        return spans(values.fill_null(b""))
    content = np.frombuffer(data or b"", np.uint8)
    return Spans(read_only(bounds[:-1]), read_only(bounds[1:]), read_only(content))


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The column as one array, copied only if it is in several."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def lookup(table: np.ndarray, positions: np.ndarray | pa.Array) -> np.ndarray:
    """`table[positions]`, read-only, for positions known to be in range. Faster than NumPy's."""
    return pc.take(table, positions, boundscheck=False).to_numpy(zero_copy_only=False)


def take(values: pa.Array, positions: np.ndarray) -> pa.Array:
    """`values.take(positions)` for strings with no nulls, several times faster on short ones."""
    starts, ends, data = spans(values)
    positions, offsets = (
        read_only(positions.astype(np.int32, copy=False)),
        np.zeros(len(positions) + 1, np.int32),
    )
    if (size := _measure(starts, ends, positions, offsets)) >= 1 << 31:
        raise MemoryError("a partition's ids take more than 2 GiB")
    out = np.empty(size + 8, np.uint8)  # room for the last whole word
    _copy(starts, data, positions, offsets, out)
    return from_buffers(offsets, out, values.type)


def from_buffers(offsets: np.ndarray, data: np.ndarray, kind: pa.DataType) -> pa.Array:
    return pa.Array.from_buffers(
        kind, len(offsets) - 1, [None, *map(pa.py_buffer, (offsets, data))]
    )


def group(values: Spans, salt: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct values, or distinct (salt, value) pairs, in order of appearance.

    Returns each row's number and each number's first row. Bytes are compared, not hashes.
    """
    rows = len(values.starts)
    codes, firsts = np.empty(rows, np.int32), np.empty(rows, np.int32)
    slots = np.zeros(1 << (3 * rows // 2 + 1).bit_length(), np.uint32)
    salts = np.empty(0, np.int64) if salt is None else salt
    return codes, firsts[: _group(*values, salts, slots, codes, firsts)]


def hashes(values: pa.Array) -> np.ndarray:
    """A well-mixed uint64 for each value, the same on every machine."""
    out = np.empty(len(values), np.uint64)
    _hashes(*spans(values), out)
    return out


def _word_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.bitcast(builder.gep(array.data, [args[1]]), ir.IntType(64).as_pointer())


@_intrinsic
def _load_word(_context: Any, data: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_word_address(context, builder, signature, args), align=1)

    return types.uint64(data, types.intp), emit


@_intrinsic
def _store_word(_context: Any, data: Any, at: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _word_address(context, builder, signature, args), align=1)

    return types.void(data, types.intp, types.uint64), emit


@inline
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
def _measure(
    starts: np.ndarray, ends: np.ndarray, positions: np.ndarray, offsets: np.ndarray
) -> int:
    size = 0
    for row in range(len(positions)):
        size += ends[positions[row]] - starts[positions[row]]
        offsets[row + 1] = size
    return size


@kernel
def _copy(
    starts: np.ndarray,
    data: np.ndarray,
    positions: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(positions)):
        start, target = np.int64(starts[positions[row]]), np.int64(offsets[row])
        while target < offsets[row + 1]:
            _store_word(out, target, word(data, start, len(data)))
            start, target = start + 8, target + 8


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
