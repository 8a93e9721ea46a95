"""A frozen description of how a log's columns are read."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from segmentation.core import days
from segmentation.sources.table import Table
from segmentation.transactions.formats import ValueFormat
from segmentation.transactions.labels import DISPLAYED
from segmentation.transactions.mapping import ColumnMapping
from segmentation.transactions.options import ReadOptions


@dataclass(frozen=True)
class Schema:
    options: ReadOptions
    mappings: Mapping[tuple[str, ...], ColumnMapping]  # by header
    formats: Mapping[str, ValueFormat] = field(default_factory=dict)  # by file format, once sniffed
    displayed: tuple[str, ...] = DISPLAYED  # which of those to read
    with_sources: bool = False  # whether rows say which table they came from
    is_surveyed: bool = False  # whether a scan also describes every other column
    excluded: np.ndarray | None = None  # the sorted keys of customers to leave out
    first_day: int = days.EARLIEST  # dates outside these two are implausible
    last_day: int = days.LATEST

    def mapping(self, table: Table) -> ColumnMapping:
        return self.mappings[tuple(table.columns)]

    def columns(self, table: Table) -> dict[str, int]:
        """The positions of the columns to read, by role."""
        positions = self.mapping(table).positions
        return {r: i for r, i in positions.items() if r in self.displayed or r not in DISPLAYED}
