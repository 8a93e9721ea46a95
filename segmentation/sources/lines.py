"""Text files as lines: byte ranges that start and end where lines do."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.core.errors import InputError
from segmentation.core.jit import int64, kernel
from segmentation.sources.files import Source
from segmentation.sources.table import Block, Table

MAX_LINE = 16 << 20
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
LINE_END = re.compile(rb"\r\n?|\n")
PIECE_BYTES = 16 << 20  # small enough to stay in the cache, large enough to hide Python's share
_SAMPLE_BYTES = 1 << 15
_SAMPLE_PLACES = 8


class TextTable(Table):
    """A table whose pieces are byte ranges. Each row belongs to the range in which it starts."""

    source: Source
    encoding: str
    start: int  # of the first row

    def split(self, block_size: int, wanted: Sequence[int]) -> list[tuple[tuple[int, int], int]]:
        size = self.source.size
        if self.source.is_local:  # elsewhere, each piece costs several requests
            block_size //= -(-block_size // PIECE_BYTES)
        count = -(-(size - self.start) // block_size)
        edges = np.linspace(self.start, size, count + 1).astype(int).tolist()
        return [((start, end), end - start) for start, end in pairwise(edges)]

    def sample(self, wanted: Sequence[int]) -> Iterator[Block]:
        size, first_end = self.source.size, min(self.start + _SAMPLE_BYTES, self.source.size)
        places = np.linspace(first_end, size, _SAMPLE_PLACES, dtype=int).tolist()
        ranges = [(self.start, first_end)]
        ranges += [(max(start, end - _SAMPLE_BYTES), end) for start, end in pairwise(places)]
        return (self.read(piece, wanted) for piece in ranges if piece[0] < piece[1])

    def row_start(self, offset: int) -> int:
        """Where the first row at or after `offset` starts."""
        return line_start(self.source, offset) if offset > self.start else self.start

    def content(self, piece: tuple[int, int]) -> pa.Buffer:
        """The piece's rows, as UTF-8."""
        content = self.source.read(*map(self.row_start, piece))
        return content if self.encoding == "utf-8" else pa.py_buffer(self.utf8(bytes(content)))

    def utf8(self, content: bytes) -> bytes:
        # What cannot be decoded stays invalid, to be refused in an id and replaced elsewhere.
        text = content.decode(self.encoding, "surrogateescape")
        return text.encode(
            "utf-8", "surrogateescape" if self.encoding == "utf-8" else "surrogatepass"
        )


def line_start(source: Source, offset: int) -> int:
    """Where the first line at or after `offset` starts."""
    if offset >= source.size:
        return source.size
    for reach in (1 << 12, 1 << 18, MAX_LINE):
        window = bytes(source.read(offset - 1, offset + reach))
        found = LINE_END.search(window)
        if found and found.end() < len(window):  # at the very end, it might be half of CR LF
            return offset - 1 + found.end()
        if offset + reach >= source.size:
            return source.size
    raise too_long(source.name)


def too_long(name: str) -> InputError:
    return InputError(f"{name} has a line longer than the limit of {MAX_LINE >> 20} MiB.")


def split_lines(content: bytes) -> pa.Array:
    """The lines of `content`, whatever their endings."""
    if not content:
        return pa.array([], pa.binary())
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text = pa.array([content.removesuffix(b"\n")], pa.binary())
    return pc.split_pattern(text, "\n").values


def join_lines(lines: pa.Array) -> pa.Buffer:
    ended = pc.binary_join_element_wise(lines, b"", b"\n")
    return ended.buffers()[2][: pc.sum(pc.binary_length(ended), min_count=0).as_py()]


def count_lines(content: pa.Buffer) -> int:
    data = np.frombuffer(content, np.uint8)
    return _count_inner_line_ends(data) + 1 if len(data) else 0


@kernel
def _count_inner_line_ends(data: np.ndarray) -> int:
    total = 0
    for start in range(0, len(data) - 1, 1 << 15):
        these, nexts = data[start:], data[start + 1 : start + 1 + (1 << 15)]
        count = np.uint16(0)  # narrow, so that more bytes fit one vector
        for i in range(len(nexts)):
            count = np.uint16(count + ((these[i] == 10) | ((these[i] == 13) & (nexts[i] != 10))))
        total += int64(count)
    return total
