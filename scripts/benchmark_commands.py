"""Time each command and the Python API, on a small log and a large one.

    python scripts/benchmark_commands.py [--folder workloads]

The small log is Online Retail, from SEGMENTATION_DATA.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

from measuring import OURS, measure, workload

REPEATS = 3
FROM_PYTHON = "import segmentation, sys; segmentation.segment(sys.argv[1]).save(sys.argv[2])"


def commands(log: Path, folder: Path) -> dict[str, list]:
    """In an order in which each finds the results that it needs."""
    run, other = folder / "run", folder / "other"
    quiet = {
        "`run`": ["run", log, "--out", run],
        "`run --no-report`": ["run", log, "--out", other, "--no-report"],
        "`inspect`": ["inspect", log],
        "`assign`": ["assign", log, "--model", run, "--out", other],
        "`compare`": ["compare", run, other],
        "`export`": ["export", run, "--out", folder / "audiences"],
    }
    return {name: [*OURS, *words, "--quiet"] for name, words in quiet.items()} | {
        "`sql`": [*OURS, "sql", run],
        "`segment(…).save(…)` in Python": [sys.executable, "-c", FROM_PYTHON, log, other],
    }


def seconds(command: list, repeats: int = REPEATS) -> str:
    return f"{statistics.median(measure(command).seconds for _ in range(repeats)):.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("workloads"))
    folder = parser.parse_args().folder
    folder.mkdir(exist_ok=True)
    small = commands(Path(os.environ["SEGMENTATION_DATA"], "online-retail"), folder / "small")
    large = commands(workload(folder, "wide.csv", 20_000_000), folder / "large")
    print("| Seconds | Online Retail | wide.csv |\n|---|--:|--:|")
    for name in small:
        print(f"| {name} | {seconds(small[name])} | {seconds(large[name])} |", flush=True)
    for twist in ("european", "multiline"):
        twisted = commands(workload(folder, f"wide-{twist}.csv", 20_000_000), folder / "large")
        print(f"| `run`, {twist} copy | | {seconds(twisted['`run`'])} |", flush=True)
    print(f"| `--help` | {seconds([*OURS, '--help'])} | |")
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        print(f"| the first `run`, which compiles | {seconds(small['`run`'], 1)} | |")
