import os
import shutil
import subprocess
import sys

import pytest
from helpers import COMMAND, ROOT

SCRIPT = """
import pathlib, sys, numpy as np
if sys.argv[1:]:  # permissions would not stop root
    pathlib.Path.write_bytes = pathlib.Path.mkdir = lambda *_, **__: open("/")
from segmentation.core.keys import scatter
print(scatter(np.arange(3))[0], "compiled" if "numba" in sys.modules else "loaded")
"""


@pytest.fixture
def run(tmp_path):
    """Runs a kernel of a copy of the package."""
    shutil.copytree(
        ROOT / "segmentation",
        tmp_path / "segmentation",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    command = [sys.executable, "-c", SCRIPT]
    return lambda *more: subprocess.check_output(
        [*command, *more], cwd=tmp_path, env=environment, text=True
    ).split()


def test_machine_code_is_read_where_nothing_can_be_written_and_follows_its_helpers(run, tmp_path):
    key, how = run()
    assert (how, run("read-only")) == ("compiled", [key, "loaded"])
    helper = tmp_path / "segmentation/core/jit.py"
    helper.write_text(helper.read_text().replace("0x9E3779B97F4A7C15", "0x9E3779B97F4A7C17"))
    assert run()[0] != key
    assert len(list(tmp_path.glob("segmentation/__pycache__/*kernels*"))) == 1


def test_a_second_run_needs_no_compiler(tmp_path):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "run", ROOT / "data/sample.csv"]
    for _ in range(2):
        done = subprocess.run([*command, "--out", tmp_path], capture_output=True, check=True)
    assert b"llvmlite" in done.stderr
    assert b" numba\n" not in done.stderr


def test_a_damaged_file_is_compiled_again(run, tmp_path):
    key, _ = run()
    (stored,) = tmp_path.glob("segmentation/__pycache__/*kernels*/*")
    stored.write_bytes(stored.read_bytes()[:-9])
    assert [run(), run()] == [[key, "compiled"], [key, "loaded"]]
