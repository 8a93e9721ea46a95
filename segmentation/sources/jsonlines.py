"""JSON Lines. Nested fields are columns with dotted names."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from segmentation.core.errors import InputError
from segmentation.sources import lines as text
from segmentation.sources.files import Source
from segmentation.sources.table import Block, require_width

_HEAD_BYTES = 1 << 20
_ARROW_TYPES = {
    frozenset([str]): pa.string(),
    frozenset([bool]): pa.bool_(),
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
}

Path = tuple[str, ...]


class JsonLinesTable(text.TextTable):
    format = "JSON Lines"

    def __init__(self, source: Source, encoding: str) -> None:
        self.source, self.name, self.encoding = source, source.name, encoding
        self.start = len(text.BYTE_ORDER_MARK) * (source.head(3) == text.BYTE_ORDER_MARK)
        head = bytes(self.content((0, _HEAD_BYTES)))
        tail = bytes(self.content((max(_HEAD_BYTES, source.size - _HEAD_BYTES), source.size)))
        kinds: dict[Path, set[type]] = {}
        for record in _unlike(filter(None, map(_record, (head + tail).splitlines()))):
            for path, value in _flatten(record):
                kinds.setdefault(path, set()).add(type(value))
        if not kinds:
            raise InputError(
                f"{self.name} is not JSON Lines: each line should be one object. "
                "A JSON array can be converted with jq -c '.[]'."
            )
        require_width(self.name, len(kinds))
        self.paths = list(kinds)
        self.types = [_ARROW_TYPES.get(frozenset(k - {type(None)})) for k in kinds.values()]
        self.columns = [".".join(path) for path in self.paths]
        self.estimated_rows = source.size * (head.count(b"\n") + 1) // max(1, len(head))

    def read(self, piece: tuple[int, int], wanted: Sequence[int]) -> Block:
        content = self.content(piece)
        count = text.count_lines(content)
        lines = cache(lambda: text.split_lines(bytes(content)))
        columns = self._parse_if_regular(content, wanted)
        if columns and len(columns[0]) == count:
            return Block(columns, count, lines=lines)
        positions = np.flatnonzero(pc.match_substring_regex(lines(), r"\S"))
        written = lines().take(positions)
        if columns and len(columns[0]) == len(written):
            return Block(columns, count, positions, lines=lambda: written)
        # A field changes type, or a line is broken: take each line on its own.
        records = [_record(line, parse_int=str, parse_float=str) for line in written.to_pylist()]
        columns = [
            pa.array([_cell(record, self.paths[position]) for record in records], pa.binary())
            for position in wanted
        ]
        malformed = np.array([record is None for record in records], bool)
        return Block(columns, count, positions, malformed, lambda: written)

    def _parse_if_regular(
        self, content: pa.Buffer, wanted: Sequence[int]
    ) -> list[pa.ChunkedArray] | None:
        types = {self.paths[position]: self.types[position] for position in wanted}
        if any(kind is None for kind in types.values()):
            return None
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(content),
                pyarrow.json.ReadOptions(use_threads=False, block_size=max(content.size, 1)),
                pyarrow.json.ParseOptions(
                    pa.schema(_nest(types)), unexpected_field_behavior="ignore"
                ),
            )
        except pa.ArrowInvalid:
            return None
        paths = [self.paths[position] for position in wanted]
        return [pc.struct_field(table[p[0]], list(p[1:])) if p[1:] else table[p[0]] for p in paths]


def _record(line: bytes, **hooks: Any) -> dict[str, Any] | None:
    try:
        record = json.loads(line.decode(errors="surrogateescape"), **hooks)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _unlike(records: Iterable[dict[str, Any]]) -> Iterable[dict[str, Any]]:
    """One of each flat layout, and all that are nested."""
    found: dict[object, dict[str, Any]] = {}
    for number, record in enumerate(records):
        kinds = tuple(map(type, record.values()))
        found.setdefault(number if dict in kinds else (*record, kinds), record)
    return found.values()


def _flatten(record: dict[str, Any], above: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, (*above, key))
        elif value is not None or key.lower() not in ("customer", "user"):  # a guest's null object
            yield (*above, key), value


def _nest(types: dict[Path, pa.DataType]) -> list[tuple[str, pa.DataType]]:
    fields = []
    for key in dict.fromkeys(path[0] for path in types):
        inner = {path[1:]: kind for path, kind in types.items() if path[0] == key}
        fields.append((key, inner[()] if () in inner else pa.struct(_nest(inner))))
    return fields


def _cell(value: Any, path: Path) -> bytes | None:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return None if value is None else str(value).encode(errors="surrogatepass")
