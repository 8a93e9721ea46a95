"""Which lines of a delimited file make which records.

Arrow splits the fields. It cannot tell where a record starts in the middle of a file, and it
lets an unclosed quote swallow the rows that follow, so those two questions are settled here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.logs.lines import join_lines
from segmentation.strings import spans

MAX_QUOTED = 1 << 20  # bytes in a record that runs over several lines


class Records(NamedTuple):
    fit_to_parse: pa.Array  # one line each, with the right number of fields
    as_written: pa.Array
    positions: np.ndarray
    malformed: np.ndarray


@dataclass
class Grammar:
    separator: bytes
    width: int
    ragged: bool  # the file's writer leaves off blank fields at the end of a row

    def records(self, lines: pa.Array) -> Records:
        """Join the lines of each record, and blank the lines that belong to none."""
        irregular = ~self._regular(lines)
        present = np.array(pc.binary_length(lines)) > 0
        malformed = np.zeros(len(lines), bool)
        mended: dict[int, bytes] = {}
        for first, last, record in self.multiline_records(lines, irregular):
            mended[first] = record.replace(b"\n", b" ")
            present[first + 1 : last + 1] = False
        rows = np.flatnonzero(irregular & present)
        for row, line in zip(rows.tolist(), lines.take(rows).to_pylist(), strict=True):
            if row not in mended:
                fitted = self._fit_width(line)
                malformed[row] = fitted is None
                mended[row] = fitted or self.separator * (self.width - 1) or b'""'
        changed = np.zeros(len(lines), bool)
        changed[list(mended)] = True
        replacements = pa.array([mended[row] for row in sorted(mended)], pa.binary())
        fit = pc.replace_with_mask(lines, changed, replacements)
        positions = np.flatnonzero(present)
        return Records(fit.take(positions), lines.take(positions), positions, malformed[positions])

    def multiline_records(
        self, lines: pa.Array, irregular: np.ndarray | None = None
    ) -> Iterator[tuple[int, int, bytes]]:
        """The first line, last line and text of each record that has a quoted line break."""
        opens = np.array(pc.match_substring(lines, '"')) & (
            ~self._regular(lines) if irregular is None else irregular
        )
        if not opens.any():
            return
        text = bytes(join_lines(lines))
        starts = spans(lines).starts - spans(lines).starts[0] + np.arange(len(lines))
        last = -1
        for first in np.flatnonzero(opens).tolist():
            if first > last:
                found = self._record.match(text, starts[first], starts[first] + MAX_QUOTED)
                if found and not self._are_whole_rows(parts := found[1].split(b"\n")):
                    last = first + len(parts) - 1
                    yield first, last, found[1]

    def may_be_in_quotes(self, before: bytes) -> bool | None:
        """False if the line after `before` surely starts a record. None if it has no lone quote.

        Inside a quoted field, the last unpaired quote is the opening one, and starts a field.
        """
        end = len(before)
        while (last := before.rfind(b'"', 0, end)) >= 0:
            end = last
            while before.endswith(b'"', 0, end):
                end -= 1
            if (last - end) % 2 == 0:
                return before[max(end - 1, 0) : end] in self.separator + b"\r\n"
        return None

    def is_closed(self, line: bytes) -> bool:
        return b'"' not in line or self._closed_line.fullmatch(line) is not None

    def _regular(self, lines: pa.Array) -> np.ndarray:
        field = self._field(b"")
        leading = b"(?:%b%b)" % (field, self._escaped)
        thousands, rest = divmod(self.width - 1, 1000)  # RE2 counts no higher
        pattern = b"^%b%b{%d}%b$" % ((leading + b"{1000}") * thousands, leading, rest, field)
        return np.array(pc.match_substring_regex(lines, pattern))

    def _fit_width(self, line: bytes) -> bytes | None:
        """The line with blank fields added or removed at its end, if that is all it lacks."""
        if not self.is_closed(line):
            return None
        surplus = len(self._fields.findall(line + self.separator)) - self.width
        if surplus > 0:
            return line[:-surplus] if line.endswith(self.separator * surplus) else None
        return line + self.separator * -surplus if self.ragged else None

    def _are_whole_rows(self, lines: list[bytes]) -> bool:
        """An unclosed quote and a later inch mark can pass for a field that holds whole rows."""
        ends = (lines[0], lines[-1])
        return len(lines) == 1 or all(x.count(self.separator) == self.width - 1 for x in ends)

    def _field(self, possessive: bytes) -> bytes:
        """A field on one line as Arrow reads it: a quote counts only at the start."""
        bare = b'(?:[^"%b][^%b]*%b)?' % (self._escaped, self._escaped, possessive)
        return b'(?:"(?:[^"]|"")*%b"%b|%b)' % (possessive, bare, bare)

    @cached_property
    def _escaped(self) -> bytes:
        return b"\\x%02x" % self.separator[0]

    @cached_property
    def _fields(self) -> re.Pattern[bytes]:
        return re.compile(self._field(b"+") + self._escaped)

    @cached_property
    def _closed_line(self) -> re.Pattern[bytes]:
        return re.compile(b"(?:%b)*+%b" % (self._fields.pattern, self._field(b"+")))

    @cached_property
    def _record(self) -> re.Pattern[bytes]:
        """Strict, because a line break is data only inside a field that is properly closed."""
        field = b'(?:"(?:[^"]++|"")*+"|(?!")[^%b\\n]*+)' % self._escaped
        return re.compile(b"((?:%b%b){%d}%b)\\n" % (field, self._escaped, self.width - 1, field))
