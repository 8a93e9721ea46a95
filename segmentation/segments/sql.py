"""One query that gives a warehouse's customers the model's segments.

It is written once, in DuckDB's dialect, and SQLGlot translates it. Every name and text from the
model enters as a syntax node, never as part of the SQL text.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import sqlglot
from sqlglot import exp

from segmentation import days, money
from segmentation.customers.features import FEATURES, Scale
from segmentation.errors import InputError
from segmentation.logs import vocabulary
from segmentation.logs.options import GUEST_IDS
from segmentation.segments.model import NO_PURCHASES, Model

DIALECTS = {
    "duckdb": "duckdb",
    "postgres": "postgres",
    "postgresql": "postgres",
    "bigquery": "bigquery",
    "snowflake": "snowflake",
    "spark": "spark",
}

_QUERY = """
WITH source_rows AS (
  SELECT :customer_text AS customer_text, :order_text AS order_text, :day AS day_number,
    :amount AS amount, :refund AS refund, :cancelled AS cancelled, :refunded AS refunded, :wanted AS wanted
  FROM :transactions
), typed_rows AS (
  SELECT :customer_id AS customer_id, :order_id AS order_id, day_number, amount, refund, cancelled, refunded, wanted
  FROM source_rows
  WHERE NOT LOWER(:customer_id) IN (:no_customer)
), flagged_rows AS (
  SELECT customer_id, order_id, day_number, amount, refund, refunded, wanted,
    CASE WHEN order_id IS NULL THEN :undone ELSE MAX(:undone) OVER (PARTITION BY customer_id, order_id) END AS undone,
    CASE WHEN order_id IS NULL THEN wanted ELSE MAX(wanted) OVER (PARTITION BY customer_id, order_id) END AS order_wanted,
    COUNT(amount) OVER (PARTITION BY customer_id, order_id) AS amounts,
    ROW_NUMBER() OVER (PARTITION BY customer_id, order_id, amount ORDER BY day_number) AS repeat_number
  FROM typed_rows
), usable_rows AS (
  SELECT customer_id, order_id, day_number, refund, refunded, undone, :counted_amount AS amount
  FROM flagged_rows
  WHERE order_wanted = 1 AND COALESCE(wanted, 1) = 1 AND :has_amount AND day_number BETWEEN :earliest AND :latest
), period AS (
  SELECT :as_of AS as_of FROM usable_rows WHERE undone = 0
), recent_rows AS (
  SELECT customer_id, order_id, day_number, refund, refunded, undone, amount, as_of,
    MAX(CASE WHEN refunded = 1 AND amount > 0 THEN 1 ELSE 0 END) OVER (PARTITION BY customer_id) AS marks_refunds
  FROM usable_rows CROSS JOIN period
  WHERE day_number > as_of - :span
), customer_orders AS (
  SELECT customer_id, as_of, COUNT(*) AS line_count,
    MIN(CASE WHEN amount > 0 THEN day_number END) AS first_day,
    MAX(CASE WHEN amount > 0 THEN day_number END) AS last_day,
    SUM(CASE WHEN amount > 0 THEN amount ELSE 0 END) AS spent,
    GREATEST(SUM(CASE WHEN amount < 0 THEN -amount ELSE 0 END), :order_refund) AS returned
  FROM recent_rows
  WHERE undone = 0 AND NOT (refunded = 1 AND marks_refunds = 1)
  GROUP BY customer_id, as_of, order_id, CASE WHEN order_id IS NULL THEN day_number END
), customer_totals AS (
  SELECT customer_id, as_of, MIN(first_day) AS first_day, MAX(last_day) AS last_day, COUNT(last_day) AS frequency,
    SUM(line_count) AS line_count, CAST(SUM(spent - returned) AS DOUBLE) AS monetary, CAST(SUM(returned) AS DOUBLE) AS returned
  FROM customer_orders
  GROUP BY customer_id, as_of
), scaled_features AS (
  SELECT customer_id, frequency, :scaled FROM customer_totals
), centre_distances AS (
  SELECT customer_id, frequency, :distances FROM scaled_features
), nearest_centres AS (
  SELECT customer_id, :segment AS segment FROM centre_distances
)
SELECT customer_id, segment, :segment_name AS segment_name FROM nearest_centres
"""


def to_sql(
    model: Model,
    dialect: str = "duckdb",
    table: str = "transactions",
    as_of: date | str | None = None,
    columns: Mapping[str, str] | None = None,
) -> str:
    """A query for `customer_id, segment, segment_name` from a table with typed dates and numbers.

    The table has the columns that the model was fitted on. `columns` renames them, by role.
    """
    if dialect not in DIALECTS:
        raise InputError(f"--dialect takes one of {', '.join(DIALECTS)}, not {dialect!r}.")
    if unknown := sorted(set(columns or {}) - set(model.columns)):
        raise InputError(
            f"The model has no {unknown[0]} column to rename, only {list(model.columns)}."
        )
    if (
        not {"customer", "date"} <= model.columns.keys()
        or not {"amount", "price", "order_total"} & model.columns.keys()
    ):
        raise InputError("The model is damaged: it does not name its log's columns.")
    last = None if as_of is None else days.to_day(as_of)
    names = {**model.columns, **(columns or {})}
    query = _sql(
        _QUERY,
        **_rows(model, names),
        **_segments(model),
        transactions=_table(table, dialect),
        earliest=days.EARLIEST,
        latest=days.LATEST if last is None else last,
        as_of=_sql("MAX(day_number)" if last is None else f"MAX({last})"),
        span=model.span_days,
    )
    return query.sql(DIALECTS[dialect], pretty=True)


def _sql(template: str, **parts: Any) -> exp.Expr:
    """Parse `template`, and put a node, a value or a list of those in the place of each `:name`."""
    tree = sqlglot.parse_one(re.sub(r":(\w+)", r"__\1", template), "duckdb")
    for hole in list(tree.find_all(exp.Column, exp.Table)):
        if hole.name.startswith("__"):
            part = parts[hole.name[2:]]
            filling = [
                exp.convert(each, copy=True)
                for each in (part if isinstance(part, list) else [part])
            ]
            hole.replace(filling if isinstance(part, list) else filling[0])
    return tree


def _table(name: str, dialect: str) -> exp.Table:
    parts = name.split(".")
    if not all(parts) or len(parts) > 3:
        raise InputError(
            f"--table takes a name like transactions or shop.transactions, not {name!r}."
        )
    if dialect == "snowflake":  # which stores unquoted names in upper case
        parts = [
            part.upper() if re.fullmatch(r"[a-z_][a-z0-9_]*", part) else part for part in parts
        ]
    return exp.table_(*reversed(parts), quoted=True)


def _rows(model: Model, names: dict[str, str]) -> dict[str, Any]:
    """How the log's columns become ids, days, amounts and flags."""
    column = {role: exp.column(name, quoted=True) for role, name in names.items()}
    text = {
        role: _sql("TRIM(COALESCE(CAST(:it AS TEXT), ''))", it=it) for role, it in column.items()
    }
    totals = "order_total" in column

    def is_in(role: str, words: Sequence[str]) -> exp.Expr:
        return _sql(
            "LOWER(:text) IN (:words)", text=text[role], words=[w.strip().lower() for w in words]
        )

    def flag(tests: list[exp.Expr]) -> Any:
        return _sql("CASE WHEN :test THEN 1 ELSE 0 END", test=exp.or_(*tests)) if tests else 0

    statuses = [role for role in ("status", "payment_status") if role in column]
    cancelled = [is_in(role, vocabulary.CANCELLED) for role in statuses]
    cancelled += (
        [exp.not_(is_in("cancelled_at", vocabulary.MISSING))] if "cancelled_at" in column else []
    )
    wanted = exp.case()
    for name, values in model.options.get("where", {}).items():
        allowed = [*values, ""] if totals else values
        wanted = wanted.when(exp.not_(is_in(f"where {name}", allowed)), "0")
    for name, values in model.options.get("where", {}).items():
        if totals and "" not in values:  # a blank leaves it to the order's other lines
            wanted = wanted.when(is_in(f"where {name}", [""]), "NULL")
    guests = [guest.strip().lower() for guest in model.options.get("guest_ids", GUEST_IDS)]
    once = "CASE WHEN order_id IS NULL OR repeat_number = 1 THEN COALESCE(amount, 0) ELSE 0 END"
    return {
        "customer_text": text["customer"],
        "order_text": text.get("order", ""),
        "customer_id": _id("customer_text"),
        "order_id": _sql(
            "CASE WHEN NOT LOWER(order_text) IN (:missing) THEN :id END",
            missing=list(vocabulary.MISSING),
            id=_id("order_text"),
        ),
        "no_customer": [*vocabulary.MISSING, *guests],
        "day": _sql(
            "DATE_DIFF('day', DATE '1970-01-01', CAST(:date AS DATE))", date=column["date"]
        ),
        "amount": _exact(_amount(column, names)),
        "refund": _exact(_size(column["refund"])) if "refund" in column else 0,
        "cancelled": flag(cancelled),
        "refunded": flag([is_in(role, vocabulary.REFUNDED) for role in statuses]),
        "wanted": wanted.else_("1") if wanted.args["ifs"] else 1,
        "undone": _sql(
            "CASE WHEN cancelled = 1 OR (refunded = 1 AND COALESCE(amount, 0) >= 0) THEN 1 ELSE 0 END"
        ),
        "has_amount": _sql(
            "(NOT amount IS NULL OR (NOT order_id IS NULL AND amounts > 0))"
            if totals
            else "NOT amount IS NULL"
        ),
        "counted_amount": _sql(once if totals else "amount"),
        "order_refund": _sql(
            "CASE WHEN order_id IS NULL THEN SUM(refund) ELSE MAX(refund) END"
            if totals
            else "SUM(refund)"
        ),
    }


def _id(name: str) -> exp.Expr:
    return _sql(
        f"CASE WHEN {name} LIKE '%@%' THEN LOWER({name}) "
        f"WHEN REGEXP_MATCHES({name}, '^-?[0-9]+[.,]00?$') THEN REGEXP_REPLACE({name}, '[.,]0+$', '', 'g') "
        f"ELSE {name} END"
    )


def _amount(column: Mapping[str, exp.Column], names: dict[str, str]) -> exp.Expr:
    base = next(role for role in ("order_total", "amount", "price") if role in column)
    size = _sql("ABS(CAST(:it AS DOUBLE))", it=column[base])
    if base == "price" and "quantity" in column:
        size = _sql(":size * ABS(:quantity)", size=size, quantity=column["quantity"])
    if "discount_rate" in column:
        whole = 100.0 if vocabulary.PERCENT.search(names["discount_rate"]) else 1.0
        size = _sql(
            ":size * (1 - :rate / :whole)",
            size=size,
            rate=_size(column["discount_rate"]),
            whole=whole,
        )
    if "discount_amount" in column:
        size = _sql("(:size - :off)", size=size, off=_size(column["discount_amount"]))
    signed = (
        [base] if base == "order_total" else sorted({base, "quantity", "price"} & column.keys())
    )
    negative = exp.or_(*(column[role] < 0 for role in signed))
    return _sql(":size * CASE WHEN :negative THEN -1 ELSE 1 END", size=size, negative=negative)


def _size(column: exp.Column) -> exp.Expr:
    return _sql("ABS(COALESCE(CAST(:it AS DOUBLE), 0))", it=column)


def _exact(amount: exp.Expr) -> exp.Expr:
    """To the millionth, and null for NaN and whatever else is past the limit."""
    template = "CASE WHEN ABS(:amount) < :limit THEN CAST(ROUND(CAST(:amount AS DECIMAL(38, 9)), 6) AS DECIMAL(38, 9)) END"
    return _sql(template, amount=amount, limit=int(money.LARGEST_LINE))


def _segments(model: Model) -> dict[str, Any]:
    """From the customers' totals to their segments."""
    term = "POWER(:x - :centre, 2)" if model.metric == "euclidean" else "ABS(:x - :centre)"
    distances, segment, name = (
        [],
        exp.case().when("frequency = 0", exp.convert(NO_PURCHASES)),
        exp.case("segment"),
    )
    labels = [exp.column(f"distance_{each.segment}") for each in model.segments]
    for label, each in zip(labels, model.segments, strict=True):
        terms = [
            _sql(term, x=exp.column(f"scaled_{f}"), centre=_double(c))
            for f, c in zip(model.features, each.centre, strict=True)
        ]
        distances.append(sum(terms[1:], terms[0]).as_(label.name))
        least = _sql("LEAST(:all)", all=labels) if model.k > 1 else label
        segment = segment.when(label.eq(least), exp.convert(each.segment))
    for number, text in model.names.items():
        name = name.when(exp.convert(number), exp.Literal.string(text))
    scaled = [_scaled(scale).as_(f"scaled_{scale.feature}") for scale in model.scaling.scales]
    return {"scaled": scaled, "distances": distances, "segment": segment, "segment_name": name}


def _scaled(scale: Scale) -> exp.Expr:
    totals = {
        name: exp.column(name)
        for name in ("first_day", "last_day", "frequency", "monetary", "returned")
    }
    value = FEATURES[scale.feature](
        totals | {"lines": exp.column("line_count")}, exp.column("as_of")
    )
    numbers = {
        name: _double(getattr(scale, name)) for name in ("low", "high", "unit", "mean", "deviation")
    }
    template = "CASE WHEN frequency > 0 THEN (LN(1 + LEAST(GREATEST(:value, :low), :high) / :unit) - :mean) / :deviation END"
    return _sql(template, value=value, **numbers)


def _double(number: float) -> exp.Expr:
    return exp.cast(exp.convert(float(number)), "DOUBLE")
