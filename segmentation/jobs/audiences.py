"""One audience file for each segment: customer ids, or hashed contacts for an ad platform."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import dask
import pyarrow as pa
import pyarrow.compute as pc
from dask.delayed import Delayed

from segmentation import shuffle
from segmentation.errors import InputError
from segmentation.folders import Folder, Path, Staging
from segmentation.jobs import writing
from segmentation.jobs.contacts import (
    PLATFORMS,
    Platform,
    hashed_emails,
    hashed_phones,
    require_region,
)
from segmentation.jobs.runs import Run
from segmentation.jobs.stored import stored_customers
from segmentation.logs import ids, vocabulary
from segmentation.logs.log import Log
from segmentation.logs.options import ReadOptions
from segmentation.logs.partitions import Partition
from segmentation.logs.roles import locate
from segmentation.logs.table import Table, displayed
from segmentation.readiness import require_ready
from segmentation.segments.model import NO_PURCHASES
from segmentation.strings import whole

_CONTACT_NAMES = {
    "email": re.compile(r"(customer|billing|contact|primary)?email(address|billing)?"),
    "phone": re.compile(
        r"(customer|billing|contact|primary)?(phone|mobile|telephone|tel|cell)(phone)?(number|no|billing)?"
    ),
}
_HASHED_AT_ONCE = 100_000


class Part(NamedTuple):
    """Some customers' share of each segment's file."""

    content: dict[int, bytes]
    customers: Counter[int]
    reached: Counter[int]


def export(
    run: Path,
    out: Path,
    *,
    platform: str | None = None,
    contacts: Path | None = None,
    region: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **contact_options: Any,
) -> dict[str, Any]:
    """Write an audience file for each segment of the run in folder `run`, and return the counts.

    With `platform` ("google" or "meta") the files hold SHA-256 hashes of the emails and phone
    numbers in `contacts`, or of the ids where those are emails. `contact_options` are `customer`,
    `email` and `phone` to name its columns, and the reading options of `read_log`.
    """
    if platform not in (None, *PLATFORMS):
        raise InputError(f"--for takes {' or '.join(PLATFORMS)}, not {platform!r}.")
    if contacts is not None and platform is None:
        raise InputError(
            "--contacts needs --for google or --for meta: raw contacts are never written."
        )
    region = region and region.upper()
    require_region(region)
    source = Run(run, storage_options)
    parts, kinds = stored_customers(source, []), ["email"]
    if contacts is not None:
        columns = {kind: contact_options.pop(kind, None) for kind in _CONTACT_NAMES}
        log = Log(contacts, ReadOptions(storage_options=storage_options or {}, **contact_options))
        parts, kinds = _with_contacts(parts, source.count, log, columns)
    rules = PLATFORMS[platform] if platform else None
    header = ",".join(rules.headers[kind] for kind in kinds) if rules else "customer_id"
    tasks = list(map(dask.delayed(partial(_encode, rules, region)), parts))
    with Folder(out, storage_options).replacing(f"export {platform or 'ids'}") as staging:
        audiences = _write(staging, source, platform, header, tasks)
        if not any(audience["reached"] for audience in audiences):
            raise InputError(
                "No customer has an email or phone number. "
                + ("Do the contacts use the same ids?" if contacts else "Add --contacts FILE.")
            )
        summary = {"format": 1, "platform": platform, "audiences": audiences}
        staging.write(f"{platform or 'audiences'}.json", writing.to_json(summary))
    return summary


def _write(
    staging: Staging, run: Run, platform: str | None, header: str, tasks: list[Delayed]
) -> list[dict[str, Any]]:
    listed = [row["segment"] for row in run.summary["segments"]]
    names = {
        n: _file_name(platform, n, name)
        for n, name in run.model.names.items()
        if n >= 0 or n in listed
    }
    customers: Counter[int] = Counter()
    reached: Counter[int] = Counter()
    with ExitStack() as stack:
        files = {number: stack.enter_context(staging.open(name)) for number, name in names.items()}
        for file in files.values():
            file.write(header.encode() + b"\n")
        for part in writing.in_turn(tasks, heavy=True):
            customers.update(part.customers)
            reached.update(part.reached)
            for number, content in part.content.items():
                files[number].write(content)
    run.require_count(customers.total())
    return [
        {
            "segment": n,
            "name": run.model.names[n],
            "file": file,
            "customers": customers[n],
            "reached": reached[n],
            "without_contact": customers[n] - reached[n],
        }
        for n, file in names.items()
    ]


def _file_name(platform: str | None, number: int, name: str) -> str:
    words = [
        platform,
        None if number == NO_PURCHASES else str(number),
        *re.findall(r"\w+", name.lower()[:50]),
    ]
    return "-".join(filter(None, words)) + ".csv"


def _with_contacts(
    customers: list[Delayed], count: int, log: Log, given: dict[str, str | None]
) -> tuple[list[Delayed], list[str]]:
    """Customers joined to their contacts, and the kinds of contact that there are."""
    found = {table.name: _contact_columns(log, table, given) for table in log.tables}
    kinds = [kind for kind in _CONTACT_NAMES if any(kind in columns for columns in found.values())]
    require_ready(log.files)
    contacts = log.tasks(partial(_read_contacts, kinds), lambda table: found[table.name])
    joined = shuffle.join(
        customers, contacts, "customer_id", 2 * (count + log.estimated_rows), _attach
    )
    return list(dask.persist(*joined)), kinds


def _contact_columns(log: Log, table: Table, given: dict[str, str | None]) -> dict[str, int]:
    simple = [vocabulary.simplify(name) for name in table.columns]
    candidates = {"customer": [log.casting(table).positions.get("customer")]}
    if (
        "id" in simple
        and not log.options.customer
        and not any("customerid" in name for name in simple)
    ):
        candidates["customer"] = [simple.index("id")]  # in a list of customers, that is theirs
    for kind, pattern in _CONTACT_NAMES.items():
        named = given[kind]
        candidates[kind] = (
            [*locate(table.columns, named)]
            if named
            else [i for i, s in enumerate(simple) if pattern.fullmatch(s)]
        )
        if len(candidates[kind]) > 1 or (named and not candidates[kind]):
            raise InputError(
                f"{table.name}: choose the {kind} column with --{kind}. "
                f"The columns are {table.columns}."
            )
    columns = {
        role: found[0] for role, found in candidates.items() if found and found[0] is not None
    }
    if "customer" not in columns or len(columns) < 2:
        raise InputError(
            f"{table.name} needs a customer id and an email or phone column. Name them with "
            f"--customer, --email and --phone. It has {len(table.columns)} columns."
        )
    return columns


def _read_contacts(kinds: list[str], partition: Partition) -> pa.Table:
    tables = [pa.schema({name: pa.string() for name in ("customer_id", *kinds)}).empty_table()]
    for batch in partition.batches():
        with batch.blaming("customer"):
            columns = {"customer_id": ids.read_ids(batch.columns["customer"]).spelled()}
        for kind in kinds:
            columns[kind] = displayed(batch.columns.get(kind, pa.nulls(batch.rows, pa.string())))
        table = pa.table(columns)
        tables.append(table.filter(table["customer_id"].is_valid()))
    return pa.concat_tables(tables)


def _attach(customers: pa.Table, contacts: pa.Table) -> pa.Table:
    return customers.join(contacts, "customer_id", use_threads=False)


def _encode(platform: Platform | None, region: str | None, table: pa.Table) -> Part:
    """A customer with several contacts has several rows."""
    part = Part({}, Counter(), Counter())
    for number in pc.unique(table["segment"]).to_pylist():
        own = table.filter(pc.equal(table["segment"], number))
        rows = own.select(["customer_id"])
        part.customers[number] = part.reached[number] = pc.count_distinct(
            own["customer_id"]
        ).as_py()
        if platform:
            slices = (
                own.slice(start, _HASHED_AT_ONCE) for start in range(0, len(own), _HASHED_AT_ONCE)
            )
            hashed = pa.concat_tables(_hashed_rows(rows, platform, region) for rows in slices)
            part.reached[number] = pc.count_distinct(hashed["customer_id"]).as_py()
            if len(hashed) > part.reached[number]:
                hashed = hashed.group_by(hashed.column_names, use_threads=False).aggregate([])
            rows = hashed.drop_columns("customer_id")
        part.content[number] = writing.to_csv(rows, header=False, quoted=not platform).to_pybytes()
    return part


def _hashed_rows(rows: pa.Table, platform: Platform, region: str | None) -> pa.Table:
    """The rows that have a usable contact."""
    columns = {
        name: whole(rows[name]).fill_null("") for name in rows.column_names if name != "segment"
    }
    hashed = {}
    if "email" in columns or "phone" not in columns:
        emails = columns.get("email", columns["customer_id"])
        hashed["email"] = hashed_emails(
            pc.if_else(pc.equal(emails, ""), columns["customer_id"], emails), platform
        )
    if "phone" in columns:
        hashed["phone"] = hashed_phones(columns["phone"], platform, region)
    usable = pc.is_valid(pc.coalesce(*hashed.values()))
    return pa.table({"customer_id": columns["customer_id"], **hashed}).filter(usable)
