"""Which of a source's tables are the log, and how to join those that hold only part of one."""

import os
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, permutations, takewhile

from segmentation.core.errors import InputError
from segmentation.sources.dataset import Dataset
from segmentation.sources.join_keys import shared_keys
from segmentation.sources.opening import listed
from segmentation.sources.queries import QueryTable
from segmentation.sources.table import Table
from segmentation.transactions import vocabulary
from segmentation.transactions.mapping import ColumnMapping
from segmentation.transactions.options import ReadOptions, as_command

_MONEY = ("amount", "price", "order_total")
_MOST_LAYOUTS = 100


def narrow_databases(tables: Sequence[Table], options: ReadOptions) -> list[Table]:
    """Of each database, the one table whose column names are a log's. No row is read for this."""
    kept: list[Table] = []
    for container, group in groupby(tables, lambda table: table.container):
        own = list(group)
        if isinstance(own[0], QueryTable) and len(own) > 1:
            needed = (["customer"], ["date"], _MONEY)
            likely = [t for t in own if not t.hidden and all(_has(t, options, *r) for r in needed)]
            if len(likely) != 1:
                problem = (
                    f"{listed(likely)} could each be the log"
                    if likely
                    else f"none of {listed(own)} looks like a log"
                )
                advice = None if likely else join_advice(own, [container or ""], options)
                raise InputError(f"{container}: {advice or f'{problem}. Choose one with --table.'}")
            own = likely
        kept += own
    return kept


def tables_of_the_log(
    dataset: Dataset, mapping: Callable[[Table], ColumnMapping]
) -> tuple[list[Table], list[str]]:
    """The tables to read, and the names of those that merely lie beside them."""
    visible = [table for table in dataset.tables if not table.hidden] or list(dataset.tables)
    tables = _sheets_of_the_log(visible, mapping)
    # A file that is no part of the log has other columns, and few of the needed ones.
    widths = {len(table.columns) for table in tables if not mapping(table).missing}
    skipped = [
        table.name
        for table in tables
        if widths
        and table.name in dataset.incidental
        and len(mapping(table).missing) > 1
        and len(table.columns) not in widths
    ]
    hidden = [table.name for table in dataset.tables if table.hidden and not visible[0].hidden]
    return [table for table in tables if table.name not in skipped], skipped + hidden


def join_advice(tables: Sequence[Table], paths: Sequence[str], options: ReadOptions) -> str | None:
    """If one table has order lines and another their customers: the command that joins them."""
    layouts: dict[tuple[str, ...], list[Table]] = {}
    for table in tables:
        layouts.setdefault(tuple(table.columns), []).append(table)
    for lines, orders in permutations(list(layouts.values())[:_MOST_LAYOUTS], 2):
        line, order = lines[0], orders[0]
        has_lines = _has(line, options, *_MONEY, "quantity") and not _has(line, options, "customer")
        if not has_lines or not _has(order, options, "customer"):
            continue
        for key, other_key in shared_keys(line.columns, order):
            if vocabulary.is_named("order", line.columns[key]):
                on = "=".join(dict.fromkeys([line.columns[key], order.columns[other_key]]))
                if line.container or not os.path.isfile(line.name):
                    logs, join = paths, {"table": [line.short_name], "join": [order.short_name]}
                else:
                    logs, join = [_pattern(lines)], {"join": [_pattern(orders)]}
                command = as_command("run", logs, join | {"on": [on]} | options.given())
                return (
                    f"{order.short_name!r} has the orders and {line.short_name!r} their lines. To "
                    f"read them together: {command}"
                )
    return None


def _pattern(tables: Sequence[Table]) -> str:
    letters = takewhile(
        lambda each: len(set(each)) == 1, zip(*(t.name for t in tables), strict=False)
    )
    return "".join(each[0] for each in letters) + "*" * (len(tables) > 1)


def _has(table: Table, options: ReadOptions, *roles: str) -> bool:
    given = {vocabulary.simplify(name) for role in roles if (name := options.columns.get(role))}
    tiers = [given] if given else [tier for role in roles for tier in vocabulary.names(role)]
    return any(vocabulary.simplify(name) in tier for name in table.columns for tier in tiers)


def _sheets_of_the_log(
    tables: Iterable[Table], mapping: Callable[[Table], ColumnMapping]
) -> list[Table]:
    """The tables, less the sheets of each workbook that do not have a log's columns."""
    kept: list[Table] = []
    for workbook, group in groupby(tables, lambda table: table.container):
        sheets = list(group)
        usable = [sheet for sheet in sheets if not mapping(sheet).missing]
        if workbook is None:
            kept += sheets
        elif len({frozenset(mapping(sheet).positions) for sheet in usable}) > 1:
            names = " and ".join(sheet.name for sheet in usable)
            raise InputError(f"{names} could each be the log. Choose one with --sheet.")
        else:  # failing any, the nearest miss gives the most helpful message
            kept += usable or [min(sheets, key=lambda sheet: len(mapping(sheet).missing))]
    return kept
