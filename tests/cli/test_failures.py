import gzip
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from distributed import KilledWorker
from helpers import COMMAND
from servers import wait_until

from segmentation.cli.failures import explanation


def has_ended(process):
    try:
        return process.status() == "zombie"
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("scheduler", "sent", "when"),
    [
        ("threads", signal.SIGINT, "Reading"),
        ("threads", signal.SIGHUP, "Writing"),
        ("local", signal.SIGINT, "a worker starts"),
        ("local", signal.SIGINT, "Reading"),
        ("local", signal.SIGTERM, "Reading"),
    ],
)
def test_an_interrupted_run_leaves_nothing_behind(large_log, tmp_path, scheduler, sent, when):
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(large_log.read_bytes(), 1))
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    command = [
        *COMMAND,
        "run",
        tmp_path / "log.csv.gz",
        "--out",
        tmp_path / "out",
        "--scheduler",
        scheduler,
    ]
    with subprocess.Popen(
        command,
        env=os.environ | {"TMPDIR": str(temporary)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as run:
        if when == "a worker starts":
            children = psutil.Process(run.pid).children
            wait_until(lambda: any("spawn_main" in str(child.cmdline()) for child in children()))
        else:
            wait_until(lambda: when in run.stderr.readline())
        family = psutil.Process(run.pid).children(recursive=True)
        assert list(temporary.glob("segmentation-*"))
        os.killpg(run.pid, sent)  # as a terminal does
        time.sleep(0.02)
        os.killpg(run.pid, sent)
        said = run.communicate(timeout=60)[1]
        assert said.endswith("\nStopped.\n"), said
        assert "Traceback" not in said
    wait_until(lambda: all(map(has_ended, family)))
    assert run.returncode == 1
    assert [path for path in temporary.rglob("*") if path.is_file()] == []
    assert list(tmp_path.glob("out/*.csv")) + list(tmp_path.glob("out/*/*")) == []


INTERRUPT_IN_LLVM = """
import signal, sys
from segmentation.cli import main

def watch(frame, event, argument):
    if frame.f_globals.get("__name__", "").startswith("llvmlite"):
        sys.setprofile(None)
        signal.raise_signal(signal.SIGTERM)

sys.setprofile(watch)
main()
"""


def test_an_interrupt_is_not_lost_while_a_kernel_loads(large_log, tmp_path):
    command = [sys.executable, "-c", INTERRUPT_IN_LLVM, "run", large_log, "--out", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert not (tmp_path / "out").exists()


def test_running_out_of_memory_gets_advice():
    wrapped = RuntimeError("P2P failed")
    wrapped.__cause__ = MemoryError()
    for error in (wrapped, KilledWorker("task", None, 3)):
        assert "--memory-limit" in explanation(error)
