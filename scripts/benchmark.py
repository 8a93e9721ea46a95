"""Time the whole job for us and for other stacks, as separate processes that take turns.

    python scripts/benchmark.py [--repeats 3] [--stacks ours,duckdb] [--k 5,auto] [WORKLOAD ...]

A workload is a name such as deep.csv or wide-uuid.parquet, or "retail" for Online Retail from
SEGMENTATION_DATA. Each cell has the median seconds, peak GiB and, at a fixed k, the squared error.
"""

import argparse
import os
import statistics
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import OURS, measure, workload

STACKS = {
    "ours": "segmentation",
    "duckdb": "DuckDB",
    "polars": "Polars",
    "pandas": "pandas",
    "dask": "plain Dask",
}
SLOW_STACKS = ("pandas", "dask")  # never the fastest, so not repeated past `PATIENCE`
PATIENCE = 10  # seconds
WORKLOADS = [
    "deep.csv",
    "deep.parquet",
    "wide.csv",
    "wide.parquet",
    "deep-shuffled.csv",
    "wide-uuid.parquet",
    "wide-numeric.parquet",
    "retail",
]
COLUMNS = ["recency", "frequency", "monetary", "lines"]


def online_retail(folder: Path) -> Path:
    path = folder / "retail.csv"
    if not path.exists():
        days = sorted(Path(os.environ["SEGMENTATION_DATA"], "online-retail").glob("*.csv"))
        log = pd.concat(pd.read_csv(day, dtype={"CustomerID": "Int64"}) for day in days)
        log.to_csv(path, index=False)
    return path


def command(stack: str, log: Path, out: Path, k: str) -> list:
    if stack == "ours":
        return [
            *OURS,
            "run",
            log,
            "--out",
            out,
            "--k",
            k,
            "--no-report",
            "--format",
            "parquet",
            "--quiet",
        ]
    out.mkdir(parents=True, exist_ok=True)
    return [
        sys.executable,
        Path(__file__).with_name("peers.py"),
        stack,
        log,
        out / "customers.parquet",
        k,
    ]


def customers(out: Path) -> pd.DataFrame:
    table = pd.read_parquet(out / "customers.parquet", columns=["customer_id", "segment", *COLUMNS])
    ids = table.pop("customer_id").astype(str).str.removesuffix(".0")
    return table.astype(float).set_index(ids).sort_index()


def squared_error(table: pd.DataFrame) -> float:
    """For each customer, in the peers' scaling. Ours differs a little, which counts against us."""
    buyers = table[table.frequency > 0]
    logs = np.log1p(buyers[COLUMNS[:3]].clip(lower=0))
    scaled = (logs - logs.mean()) / logs.std()
    return ((scaled - scaled.groupby(buyers.segment).transform("mean")) ** 2).sum(axis=1).mean()


def race(log: Path, k: str, stacks: list[str], repeats: int, folder: Path) -> list[str]:
    costs = {stack: [] for stack in stacks}
    measure(command("ours", log, folder / "ours", k))  # warms the page cache for everyone
    for turn in range(repeats):
        for stack in stacks:
            if turn == 0 or stack not in SLOW_STACKS or costs[stack][0].seconds < PATIENCE:
                costs[stack].append(measure(command(stack, log, folder / stack, k)))
    expected, cells = customers(folder / "ours"), []
    seconds = {stack: statistics.median(c.seconds for c in runs) for stack, runs in costs.items()}
    for stack in stacks:
        table = customers(folder / stack)
        pd.testing.assert_frame_equal(table[COLUMNS], expected[COLUMNS], rtol=1e-9, atol=1e-6)
        error = "" if k == "auto" else f", {squared_error(table):.3f}"
        cells.append(
            f"**{seconds[stack]:.2f}**, {max(c.gibibytes for c in costs[stack]):.1f}{error}"
        )
    ours = seconds.pop("ours")
    return [*cells, f"{min(seconds.values()) / ours:.2f}×" if seconds else ""]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS)
    parser.add_argument("--folder", type=Path, default=Path("workloads"))
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--stacks", default=",".join(STACKS))
    parser.add_argument("--k", default="5,auto")
    arguments = parser.parse_args()
    folder, stacks = arguments.folder, arguments.stacks.split(",")
    folder.mkdir(exist_ok=True)
    for k in arguments.k.split(","):
        print(f"\n| `--k {k}` |", " | ".join(STACKS[stack] for stack in stacks), "| Lead |")
        print("|---|" + "--:|" * (len(stacks) + 1))
        for name in arguments.workloads:
            log = (
                online_retail(folder)
                if name == "retail"
                else workload(folder, name, arguments.rows)
            )
            cells = race(log, k, stacks, arguments.repeats, folder / "results")
            print(f"| {name} |", " | ".join(cells), "|", flush=True)
