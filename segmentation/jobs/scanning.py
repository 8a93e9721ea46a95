"""From a log to its customers, with a second pass only where the first one turned up a quirk."""

from dataclasses import replace

from segmentation import days
from segmentation.customers.aggregate import Customers, aggregate, make_plan
from segmentation.customers.ledger import MAX_UNREADABLE_SHARE
from segmentation.errors import InputError
from segmentation.logs.log import Log
from segmentation.logs.spelling import Unsettled

_EXAMPLES_SHOWN = 3
_REMEDIES = {
    "malformed_row": "--separator",
    "unreadable_date": "--date and --date-format",
    "implausible_date": "--date and --date-format",
    "unreadable_amount": "--amount and --decimal",
}


def scan(log: Log, as_of: int | None = None, span: int | None = None) -> Customers:
    log.require_roles()
    plan = make_plan(log, as_of, span)
    try:
        customers = aggregate(log, plan)
    except Unsettled:
        if not log.resettle():
            raise
        customers = aggregate(log, plan)
    if active := customers.ledger.rows_by_day:
        first, last = customers.ledger.days_without_strays()
        has_strays = (first, last) != (min(active), max(active))
        # The span is counted back from the last day, which an order's status can still undo.
        looked_back_wrongly = span is not None and as_of is None and last != customers.period.last
        if has_strays or looked_back_wrongly:
            log.narrow_dates(
                first if first > min(active) else days.EARLIEST,
                last if last < max(active) else days.LATEST,
            )
            plan = replace(customers.plan, last_day=last)
            del customers  # frees the workers' memory for the second pass
            customers = aggregate(log, plan)
    return customers


def require_usable(log: Log, customers: Customers) -> None:
    ledger, notes = customers.ledger, customers.notes
    name = log.tables[0].name + (" and the other files" if len(log.tables) > 1 else "")
    if ledger.too_much_is_unreadable:
        examples = log.rejected_rows(notes).head(_EXAMPLES_SHOWN)
        shown = "".join(
            f"\n  {file}{f':{position}' if position else ''}: {reason.replace('_', ' ')}: {text[:160]}"
            for file, position, reason, text in examples.itertuples(index=False)
        )
        raise InputError(
            f"{name}: {ledger.unreadable:,} of {ledger.rows.total():,} rows are unreadable, which is "
            f"more than {MAX_UNREADABLE_SHARE:.0%}. Check {_REMEDIES[examples['reason'].iloc[0]]}.{shown}"
        )
    if len(notes.currencies) > 1:
        column = next(
            layout["columns"]["currency"]
            for layout in log.layouts()
            if "currency" in layout["columns"]
        )
        raise InputError(
            f"{name}: column {column!r} has several currencies ({', '.join(sorted(notes.currencies))}), which "
            f'cannot be added up. Keep one with --where "{column}={min(notes.currencies)}".'
        )
    if len(notes.symbols) > 1:
        raise InputError(
            f"{name}: the amounts are in several currencies ({', '.join(sorted(notes.symbols))}), which "
            "cannot be added up. Keep the rows of one with --where COLUMN=VALUE."
        )
    if not customers.buyers:
        dropped = ledger.to_dict()["dropped"].items()
        causes = [f"{line['rows']:,} {reason.replace('_', ' ')}" for reason, line in dropped]
        causes += ["no kept row has a positive amount"] * bool(customers.count)
        raise InputError(
            f"{name}: no usable rows among {ledger.rows.total():,} ({', '.join(causes) or 'only a header'})."
        )
