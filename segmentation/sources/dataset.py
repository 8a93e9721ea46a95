"""Any number of tables, read as one in partitions."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import dask
import dask.dataframe as dd
import pandas as pd
from dask.delayed import Delayed

from segmentation.compute.readiness import unseen_input
from segmentation.compute.sizing import Resources, active_client
from segmentation.core.scratch import Scratch
from segmentation.core.storage import Path
from segmentation.sources.chunks import Chunk, PieceId
from segmentation.sources.databases import plain_url
from segmentation.sources.files import Source
from segmentation.sources.frames import FrameTable
from segmentation.sources.lines import TextTable
from segmentation.sources.opening import called, choose, open_paths
from segmentation.sources.options import KnownNames, SourceOptions
from segmentation.sources.partitions import Columns, Partition, Piece, cut
from segmentation.sources.table import Table, as_bytes

DataSource: TypeAlias = Path | Sequence[Path] | pd.DataFrame | dd.DataFrame
_GUESSED_TEXT_BYTES = 40


@dataclass(frozen=True)
class Dataset:
    tables: tuple[Table, ...]
    options: SourceOptions
    scratch: Scratch
    paths: tuple[str, ...] = ()  # as the user gave them. A frame has none.
    files: tuple[Source, ...] = ()  # which workers must be able to read
    incidental: frozenset[str] = frozenset()  # tables found in a folder or archive, not named
    everything: tuple[Table, ...] = ()  # that the source holds, chosen or not

    @classmethod
    def open(
        cls,
        source: DataSource,
        options: SourceOptions,
        known: KnownNames | None = None,
        scratch: Scratch | None = None,
    ) -> "Dataset":
        """Read the start of each file, and unpack those that are compressed."""
        scratch = scratch or Scratch()
        if isinstance(source, pd.DataFrame | dd.DataFrame):
            return cls((FrameTable(source),), options, scratch)
        listed = [source] if isinstance(source, str | os.PathLike) else source
        paths = tuple(plain_url(os.fspath(path)) for path in listed)
        found, files, incidental = open_paths(paths, options, known or KnownNames(), scratch)
        name = options.table[0] if takes_a_name(found, options) else None
        chosen = choose(found, name, options.query)
        return cls(
            tuple(chosen),
            options,
            scratch,
            paths,
            tuple(files),
            frozenset(incidental),
            tuple(found),
        )

    @property
    def estimated_rows(self) -> int:
        return sum(table.estimated_rows for table in self.tables)

    def map(
        self, function: Callable[[Partition], pd.DataFrame], columns: Columns, meta: pd.DataFrame
    ) -> dd.DataFrame:
        """A lazy frame of `function`'s result for each partition, which holds `columns`."""
        partitions = self.partitions(columns)
        self.release()
        if not isinstance(partitions[0], Partition):
            return dd.from_delayed([call(function, each) for each in partitions], meta)
        return dd.from_map(function, partitions, meta=meta, enforce_metadata=False, label="read")

    def tasks(self, function: Callable[[Partition], Any], columns: Columns) -> list[Delayed]:
        """Like `map`, for results that are not frames."""
        partitions = self.partitions(columns)
        self.release()
        return [call(function, each) for each in partitions]

    def partitions(self, columns: Columns) -> list[Any]:
        """Each is a `Partition`, or stands for one that lies on the workers."""
        if frame := self._lazy_frame:
            table, positions = self.tables[0], columns(self.tables[0])
            parts = frame.select(table.own_columns(list(positions.values()))).to_delayed()
            return list(map(dask.delayed(partial(_frame_partition, table, positions)), parts))
        unjoined = [table.unjoined for table in self.tables]
        text = sum(table.source.size for table in unjoined if isinstance(table, TextTable))
        size = self.options.block_bytes or Resources.current().block_size(self.estimated_rows, text)
        partitions = cut(self.tables, columns, size)
        if unseen_input([table.client_copy for table in unjoined if table.client_copy]):
            return [active_client().scatter(each.portable(), hash=False) for each in partitions]
        return partitions

    def release(self) -> None:
        for table in self.tables:
            table.unjoined.release()

    def first_texts(self, columns: Columns) -> dict[str, list[bytes | None]]:
        """The first rows of the largest table, as text. A Dask frame gives none."""
        table = max(self.tables, key=lambda table: table.estimated_rows)
        chunk = None if self._lazy_frame else next(sample_chunks(table, columns(table)), None)
        return {n: as_bytes(c).to_pylist() for n, c in chunk.columns.items()} if chunk else {}

    @property
    def _lazy_frame(self) -> FrameTable | None:
        table = self.tables[0].unjoined
        return table if isinstance(table, FrameTable) and table.is_lazy else None


def takes_a_name(tables: Sequence[Table], options: SourceOptions) -> bool:
    """Whether the first `--table` is for this source, rather than for a database joined to it."""
    if not options.table or options.query:
        return False
    is_database = any(table.container for table in tables) and not options.sheet
    return is_database or not options.join or bool(called(tables, options.table[0]))


def call(function: Callable[..., Any], partition: Any, *more: Any) -> Delayed:
    """A task on one of `Dataset.partitions`. Dask must not look for keys inside a `Partition`."""
    if isinstance(partition, Partition):
        return dask.delayed(partial(function, partition))(*more)
    return dask.delayed(function)(partition, *more)


def sample_chunks(table: Table, positions: Mapping[str, int]) -> Iterator[Chunk]:
    """A few small stretches of a table, the first of which starts it."""
    blocks = table.sample(list(positions.values()))
    return (Chunk.of(table, positions, {PieceId(0, 0): block}) for block in blocks)


def mean_length(texts: Sequence[bytes | None]) -> float:
    """In bytes, over those that are not blank. With none to go by, the length of a long id."""
    lengths = [len(text) for text in texts if text]
    return sum(lengths) / len(lengths) if lengths else _GUESSED_TEXT_BYTES


def _frame_partition(table: Table, positions: Mapping[str, int], frame: pd.DataFrame) -> Partition:
    return Partition([Piece(PieceId(0, 0), table, positions, frame)])
