"""A first look at a log, out of core. It works even where the log could not be segmented."""

from typing import Any

from segmentation.compute.readiness import require_ready
from segmentation.compute.schedulers import connect_if_asked, pop_compute_options
from segmentation.core import days
from segmentation.core.errors import InputError
from segmentation.pipeline.checks import notices, require_usable, status_values
from segmentation.pipeline.scanning import scan
from segmentation.sources.dataset import DataSource
from segmentation.transactions import survey
from segmentation.transactions.dataframe import open_log
from segmentation.transactions.log import Log


def inspect(
    source: DataSource | Log, *, as_of: str | None = None, **options: Any
) -> dict[str, Any]:
    """Size, column types and nulls, the roles recognised, and what cleaning would drop.

    Whatever would stop a run is listed under "problems". Takes the options of `read_log` and
    of `connect`.
    """
    where = pop_compute_options(options)
    log = open_log(source, options).with_schema(displayed=())
    with connect_if_asked(where, log.size):
        return _inspect(log, None if as_of is None else days.to_day(as_of))


def _inspect(log: Log, last_day: int | None) -> dict[str, Any]:
    require_ready(log.dataset.files)
    counts, problems = None, log.problems()
    findings: dict[str, Any] = dict.fromkeys(
        ["first_date", "last_date", "customers", "orders", "ledger"]
    )
    findings |= {"statuses": [], "notices": []}
    try:
        if not problems:
            log, customers = scan(log.with_schema(is_surveyed=True), last_day)
            counts = customers.notes.survey
            findings |= {
                "customers": customers.count,
                "orders": customers.ledger.orders,
                "ledger": customers.ledger.to_dict(),
                "ledger_details": customers.ledger.details(),
                "statuses": status_values(customers),
                "notices": notices(log, customers),
            }
            if active := customers.ledger.rows_by_day:
                findings["first_date"], findings["last_date"] = (
                    days.to_text(end(active)) for end in (min, max)
                )
            require_usable(log, customers)
    except InputError as error:
        problems.append(str(error))
    if counts is None:  # the rows cannot be read as sales, but their columns can be described
        counts = survey.count_all(log.dataset, log.schema)
    return {
        "files": len(log.dataset.files),
        "bytes": sum(file.size for file in log.dataset.files),
        **survey.describe(counts, log.dataset.tables),
        "layouts": log.layouts(),
        "skipped": list(log.skipped),
        "first_rows": survey.first_rows(log.dataset.tables[0]),
        **findings,
        "problems": problems,
    }
