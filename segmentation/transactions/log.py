"""A transaction log: a dataset, and the schema by which its rows are read."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, TypeVar

import dask.dataframe as dd
import pandas as pd

from segmentation.compute.sizing import JobSize
from segmentation.core.errors import InputError, redact
from segmentation.sources.chunks import Chunk
from segmentation.sources.databases import plain_url
from segmentation.sources.dataset import Dataset, DataSource, mean_length
from segmentation.sources.joins import with_joins
from segmentation.sources.partitions import Partition
from segmentation.sources.table import Table
from segmentation.transactions import consent, survey, vocabulary
from segmentation.transactions.amounts import factors
from segmentation.transactions.choosing import join_advice, narrow_databases, tables_of_the_log
from segmentation.transactions.columns import Problem
from segmentation.transactions.convert import convert
from segmentation.transactions.id_lists import read_keys
from segmentation.transactions.ids import read_ids
from segmentation.transactions.labels import DISPLAYED, PROFILE
from segmentation.transactions.mapping import known_names, recognise
from segmentation.transactions.options import ReadOptions, as_command
from segmentation.transactions.rows import Notes, Transactions
from segmentation.transactions.schema import Schema

T = TypeVar("T")

_MOST_PROBLEMS = 5
_FEW_ROWS = 200_000  # which fit in memory whatever they hold


@dataclass(frozen=True)
class Log:
    dataset: Dataset
    schema: Schema
    size: JobSize
    skipped: tuple[str, ...] = ()  # tables that lay beside the log and are no part of it
    advice: str | None = None  # how to join the orders and lines that its source holds apart

    @classmethod
    def open(cls, source: DataSource, options: ReadOptions) -> "Log":
        dataset, advice = Dataset.open(source, options, known_names(options)), None
        if not (options.join or options.table or options.query or options.sheet):
            advice = join_advice(dataset.tables, dataset.paths, options)
        dataset = replace(dataset, tables=tuple(narrow_databases(dataset.tables, options)))
        dataset = with_joins(dataset, known_names(options), read_ids)
        # Every task carries the options, so they keep no frame and no password.
        joined = [
            redact(plain_url(str(j))) if isinstance(j, str | os.PathLike) else "frame"
            for j in options.join
        ]
        schema = _map_columns(dataset, replace(options, join=joined))
        kept, skipped = tables_of_the_log(dataset, schema.mapping)
        return cls._of(replace(dataset, tables=tuple(kept)), schema, tuple(skipped), advice)

    @classmethod
    def _of(
        cls, dataset: Dataset, schema: Schema, skipped: tuple[str, ...], advice: str | None
    ) -> "Log":
        schema = replace(schema, with_sources=_has_sources(dataset, schema))
        return cls(dataset, schema, _measure(dataset, schema), skipped, advice)

    def with_options(self, options: ReadOptions) -> "Log":
        """The same tables, with their columns mapped anew."""
        schema = _map_columns(self.dataset, options)
        return self._of(self.dataset, schema, self.skipped, self.advice)

    def with_schema(self, **changes: Any) -> "Log":
        return replace(self, schema=replace(self.schema, **changes))

    @property
    def name(self) -> str:
        first, *others = self.dataset.tables
        return first.name + (" and the other files" if others else "")

    @property
    def order_totals(self) -> bool:
        """Whether an amount belongs to its whole order rather than to its line."""
        return "order_total" in self.schema.columns(self.dataset.tables[0])

    @property
    def order_refunds(self) -> bool:
        """Whether a refund belongs to its whole order, whose lines may repeat it."""
        return self.order_totals or self.schema.mapping(self.dataset.tables[0]).joins_refunds

    @property
    def overlap(self) -> bool | None:
        return self.schema.options.overlap

    @property
    def consent_columns(self) -> list[str]:
        named = (pair for layout in self.layouts() for pair in layout["columns"].items())
        return sorted({name for role, name in named if role.startswith(consent.ROLE)})

    @property
    def attributes(self) -> tuple[str, ...]:
        features = tuple(self.schema.options.feature_columns)
        return (consent.CONSENT, *features) if self.consent_columns else features

    @property
    def labels(self) -> tuple[str, ...]:
        roles = {role: None for table in self.dataset.tables for role in self.schema.columns(table)}
        return tuple(role for role in roles if role in DISPLAYED or role.startswith(PROFILE))

    def problems(self) -> list[str]:
        """For each layout that cannot be read yet: all that it needs, and a command to try."""
        tables = {tuple(table.columns): table for table in reversed(self.dataset.tables)}
        if self.advice and any(self.schema.mapping(table).missing for table in tables.values()):
            return [f"{', '.join(map(redact, self.dataset.paths))}: {self.advice}"]
        found = [(t.name, self.schema.mapping(t).problems) for t in reversed(tables.values())]
        if not any(problems for _, problems in found):
            found = [(self.name, list(self._disagreements(list(tables.values()))))]
        return [f"{name}: {self._explain(problems)}" for name, problems in found if problems]

    def require_columns(self) -> None:
        if problems := self.problems():
            raise InputError("\n".join(problems[:_MOST_PROBLEMS]))

    def command(self, verb: str = "run", **more: Any) -> str | None:
        """That command on this log, with `more` options. None for a frame, which has no name."""
        paths = self.dataset.paths
        return as_command(verb, paths, self.schema.options.given() | more) if paths else None

    def _explain(self, problems: list[Problem]) -> str:
        first, *others = (problem.text for problem in problems)
        remedy = {name: value for problem in problems for name, value in problem.remedy.items()}
        command = self.command(**remedy) if remedy else None
        sentences = [first, *(text[0].upper() + text[1:] for text in others)]
        return " ".join(sentences) + (f" If those guesses are right: {command}" if command else "")

    def _disagreements(self, tables: list[Table]) -> Iterator[Problem]:
        """The files of one log must agree on what an amount is, and on what names a customer."""
        rules = {tuple(factors(self.schema.columns(table))): table.name for table in tables}
        totals, prices = rules.pop(("order_total",), None), rules.get(("price",))
        if totals and rules:
            yield Problem(
                f"{totals} has order totals and {min(rules.values())} has line amounts. "
                "Name the column with --amount or --order-total."
            )
        if prices and ("price", "quantity") in rules:
            yield Problem(
                f"{rules['price', 'quantity']} has a quantity and a price, and {prices} only a "
                'price. Give their quantities one name for --quantity, or add --quantity "".'
            )
        customers = {
            vocabulary.is_named("customer_email", name): f"{name!r} in {table.name}"
            for table in tables
            for name in [table.columns[self.schema.columns(table)["customer"]]]
        }
        if len(customers) > 1 and not self.schema.options.customer:
            yield Problem(
                f"the customer is {' but '.join(customers.values())}, so one person would count "
                "as two. Name one column with --customer."
            )

    def map(
        self, function: Callable[[Iterable[Transactions]], pd.DataFrame], meta: pd.DataFrame
    ) -> dd.DataFrame:
        """A lazy frame of `function`'s result for each partition's rows."""
        read = partial(_read, function, self.schema)
        return self.dataset.map(read, partial(_columns_to_read, self.schema), meta)

    def rejected_rows(self, notes: Notes) -> pd.DataFrame:
        """The examples in `notes`, with their files and their line or row numbers from 1."""
        first_lines, lines = {}, dict[int, int]()
        for piece, length in sorted(notes.piece_lengths.items()) if notes.rejected else []:
            above = lines.get(piece.table, self.dataset.tables[piece.table].lines_above)
            first_lines[piece], lines[piece.table] = above + 1, above + length
        rows = [
            (
                self.dataset.tables[piece.table].name,
                first_lines[piece] + position if self.dataset.paths else None,
                reason,
                text,
            )
            for piece, position, reason, text in notes.rejected
        ]
        return pd.DataFrame(rows, columns=["file", "position", "reason", "text"])

    def layouts(self) -> list[dict[str, Any]]:
        """Each distinct layout: how many tables have it, its format, and its columns by role."""
        found: dict[object, dict[str, Any]] = {}
        for table in self.dataset.tables:
            mapping = self.schema.mapping(table)
            columns = {role: table.columns[i] for role, i in mapping.positions.items()}
            layout = {
                "example": table.name,
                "files": 0,
                "format": table.format,
                "export": mapping.export,
                "columns": columns,
            }
            if values := self.schema.formats.get(table.format):
                layout |= {"day_first": values.day_first, "decimal": values.decimal}
            found.setdefault((table.format, *sorted(columns.items())), layout)["files"] += 1
        return list(found.values())


def _map_columns(dataset: Dataset, options: ReadOptions) -> Schema:
    """Each header is mapped once, by the values of the largest table that has it."""
    by_size = sorted(dataset.tables, key=lambda table: table.estimated_rows)
    largest = {tuple(table.columns): table for table in by_size}
    listed = options.exclude_customers
    return Schema(
        options,
        {header: recognise(table, options) for header, table in largest.items()},
        excluded=None if listed is None else read_keys(listed, options.storage_options),
    )


def _has_sources(dataset: Dataset, schema: Schema) -> bool:
    wholes = {table.title if table.is_part else table.name for table in dataset.tables}
    several = len(wholes) > 1 or "source" in schema.columns(dataset.tables[0])
    return several and schema.options.overlap is not False


def _measure(dataset: Dataset, schema: Schema) -> JobSize:
    """The rows, with the length of ids and of orders as the first rows show them."""

    def ids(table: Table) -> dict[str, int]:
        return {r: i for r, i in schema.columns(table).items() if r in ("customer", "order")}

    rows = dataset.estimated_rows
    if rows <= _FEW_ROWS or not all(map(ids, dataset.tables)):
        return JobSize(rows)
    texts = dataset.first_texts(ids)
    orders = texts.get("order", [])
    lines_per_order = max(1, len(orders)) / max(1, sum(1 for _ in groupby(orders)))
    return JobSize(rows, mean_length(texts.get("customer", [])), lines_per_order, not texts)


def _read(
    function: Callable[[Iterable[Transactions]], T], schema: Schema, partition: Partition
) -> T:
    return function(map(partial(_convert, schema), partition.chunks()))


def _columns_to_read(schema: Schema, table: Table) -> dict[str, int]:
    return schema.columns(table) | (survey.all_columns(table) if schema.is_surveyed else {})


def _convert(schema: Schema, chunk: Chunk) -> Transactions:
    rows = convert(schema, chunk)
    if schema.is_surveyed:
        rows.notes.survey = survey.count(chunk)
    return rows
