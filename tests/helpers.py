import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import segmentation
from segmentation.customers.aggregate import make_plan
from segmentation.pipeline import scanning

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "segmentation"]
PASSWORD = "hunter2@ s3cret/#%"
RFM = ["recency", "frequency", "monetary", "lines"]


def unavailable(reason):
    """Skip a test that lacks a program or data, unless the whole suite is required to run."""
    (pytest.fail if os.environ.get("SEGMENTATION_REQUIRE_ALL") else pytest.skip)(reason)


def cli(*arguments, status=0, **popen):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=240, **popen
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def table(result):
    return result.customers.compute().set_index("customer_id").sort_index()


def stored(folder):
    customers = pd.read_csv(
        folder / "customers.csv", dtype={"customer_id": str}, keep_default_na=False, na_values=[""]
    )
    return customers.set_index("customer_id").sort_index()


def groups(campaign):
    return (
        pd.read_csv(campaign / "campaign.csv", dtype=str)
        .set_index("customer_id")
        .group.sort_index()
    )


def read(source, **options):
    """The result of a run that is about reading, not about clustering."""
    return segmentation.segment(source, k=1, report=False, **options)


def totals(source, **options):
    """Each customer's (recency, frequency, monetary, lines)."""
    rows = table(read(source, **options))[RFM].astype(object)
    return {name: tuple(None if pd.isna(v) else v for v in row) for name, *row in rows.itertuples()}


def dropped(result):
    return {
        reason: (line["rows"], line["amount"]) for reason, line in result.ledger["dropped"].items()
    }


def refusal(source, **options):
    with pytest.raises(segmentation.InputError) as caught:
        read(source, **options)
    return str(caught.value)


def oracle(log):
    """The definitions in plain pandas, for a frame with Online Retail's columns."""
    log = log.dropna(subset="CustomerID")
    log = log.assign(
        customer_id=log.CustomerID.astype("int64").astype(str),
        day=pd.to_datetime(log.InvoiceDate).dt.normalize(),
        amount=(log.Quantity * log.UnitPrice)
        .abs()
        .where((log.Quantity >= 0) & (log.UnitPrice >= 0), lambda x: -x),
    )
    everything, bought = log.groupby("customer_id"), log[log.amount > 0].groupby("customer_id")
    columns = {
        "recency": (log.day.max() - bought.day.max()).dt.days,
        "frequency": bought.InvoiceNo.nunique(),
        "monetary": everything.amount.sum().round(6),
        "lines": everything.size(),
    }
    return pd.DataFrame(columns).fillna({"frequency": 0}).sort_index()


def assert_matches_oracle(result, log):
    pd.testing.assert_frame_equal(
        table(result)[RFM].astype(float),
        oracle(log).astype(float),
        check_index_type=False,
        rtol=0,
        atol=1e-7,
    )


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).digest() for path in files
    }


def edited(run, folder, change):
    shutil.copytree(run, folder, dirs_exist_ok=True)
    content = json.loads((folder / "model.json").read_text())
    change(content)
    (folder / "model.json").write_text(json.dumps(content))
    return folder / "model.json"


def log_of(write, separator=",", name="log.csv", **columns):
    frame = pd.DataFrame({"customer": "a", "date": "2024-01-02", "amount": "1"} | columns)
    return write(frame.dropna(axis=1, how="all").to_csv(index=False, sep=separator), name)


def replan(monkeypatch, **changes):
    """Have every scan take these fields for its plan."""
    monkeypatch.setattr(scanning, "make_plan", lambda *given: replace(make_plan(*given), **changes))


def meeting(rule, customers):
    """Those who meet a rule of thumb, read as a person would."""
    columns = {"last bought": "recency", "order": "frequency", "spent": "monetary"}
    for condition in rule.lower().removeprefix("rule of thumb: ").split(", "):
        values = customers[next(name for word, name in columns.items() if word in condition)]
        ends = [
            float(each.replace(",", "")) for each in re.findall(r"-?\d[\d,]*(?:\.\d+)?", condition)
        ]
        if "over" in condition:
            customers = customers[values > ends[0]]
        else:
            low = float("-inf") if "at most" in condition else ends[0]
            customers = customers[values.between(low, ends[-1])]
    return customers
