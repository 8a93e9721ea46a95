"""The bytes of Arrow strings, for kernels to work on in place."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.core.jit import inline, int64, kernel, load_word, store_word, uint64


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
    return Spans(bounds[:-1], bounds[1:], content)


def contiguous(column: pa.Array | pa.ChunkedArray) -> pa.Array:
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
    positions = positions.astype(np.int32, copy=False)
    offsets = np.zeros(len(positions) + 1, np.int32)
    if (size := _measure(starts, ends, positions, offsets)) >= 1 << 31:
        raise MemoryError("a partition's ids take more than 2 GiB")
    out = np.empty(size + 8, np.uint8)  # room for the last whole word
    _copy(starts, data, positions, offsets, out)
    return from_buffers(offsets, out, values.type)


def decoded(codes: np.ndarray, words: dict[float, str]) -> pa.Array:
    """The word for each code, or null."""
    positions = pc.index_in(codes, pa.array(words.keys(), pa.float64()))
    return pa.array(words.values(), pa.string()).take(positions)


def from_buffers(offsets: np.ndarray, data: np.ndarray, kind: pa.DataType) -> pa.Array:
    return pa.Array.from_buffers(
        kind, len(offsets) - 1, [None, *map(pa.py_buffer, (offsets, data))]
    )


@inline
def word(data: np.ndarray, at: int, end: int) -> np.uint64:
    """Up to eight bytes of `data[at:end]` as one integer."""
    if at + 8 <= len(data):
        spare = uint64(64 - 8 * min(end - at, 8))
        return (load_word(data, at) << spare) >> spare if end > at else uint64(0)
    value = uint64(0)
    while end > at:  # in a form that LLVM does not spend time on vectorising
        end -= 1
        value = value << uint64(8) | uint64(data[uint64(end)])
    return value


@inline
def same(data: np.ndarray, start: int, end: int, other_start: int, other_end: int) -> bool:
    if end - start != other_end - other_start:
        return False
    if end - start < 8:
        return word(data, start, end) == word(data, other_start, other_end)
    # The last word may overlap the one before it.
    differences = load_word(data, end - 8) ^ load_word(data, other_end - 8)
    while start < end - 8 and not differences:
        differences = load_word(data, start) ^ load_word(data, other_start)
        start, other_start = start + 8, other_start + 8
    return not differences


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
        start, target = int64(starts[positions[row]]), int64(offsets[row])
        while target < offsets[row + 1]:
            store_word(out, target, word(data, start, len(data)))
            start, target = start + 8, target + 8
