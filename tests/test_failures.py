"""Real processes, killed or starved at the worst moment."""

import gzip
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from distributed import Client, KilledWorker, WorkerPlugin
from helpers import COMMAND, cli, stored, table
from servers import dask_cluster, wait_until

import segmentation
from segmentation.cli.failures import explanation


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("failures") / "log.csv"
    segmentation.generate(path, 700_000, customers=600_000, lines_per_order=1)
    return path


@pytest.mark.parametrize("task", ["shuffle-transfer", "_far_rows", "cluster_sums", "_label_part"])
def test_a_killed_worker_changes_nothing(log, tmp_path, task):
    mark = tmp_path / "killed"

    class Assassin(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if task in str(key).replace("shuffle_", "shuffle-") and finish == "executing":
                try:
                    mark.touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    expected = segmentation.segment(log, k=4, report=False)
    expected_table = table(expected)
    with dask_cluster(tmp_path) as address, Client(address) as client:
        client.register_plugin(Assassin())
        result = segmentation.segment(log, k=4, report=False, block_size="5MB")
        pd.testing.assert_frame_equal(table(result), expected_table, check_exact=True)
        assert len(client.nthreads()) == 1
    assert (result.ledger, result.model) == (expected.ledger, expected.model)


def kill_at(event, name, *arguments):
    """Run the command line, and kill it just before it opens or renames a file of this name."""
    script = f"""
import os, sys
def watch(event, details):
    if event == {event!r} and str(details[0]).endswith({name!r}) and "staging" in str(details[0]):
        os.kill(os.getpid(), 9)
sys.addaudithook(watch)
from segmentation.cli import main
main()
"""
    assert subprocess.run([sys.executable, "-c", script, *map(str, arguments)]).returncode == -9


def test_a_client_killed_while_writing(shop, shop_result, tmp_path):
    run = ["run", shop, "--k", 3, "--out", tmp_path]
    shop_result.save(tmp_path)
    kill_at("open", "model.json", *run)
    assert segmentation.load_model(tmp_path).k == stored(tmp_path).segment.max() + 1 == 5

    kill_at("os.rename", "summary.json", *run)
    assert not (tmp_path / "summary.json").exists()
    for reader in (
        ["sql", tmp_path / "model.json"],
        ["compare", tmp_path, tmp_path],
        ["export", tmp_path, "--out", tmp_path],
    ):
        assert "half-written" in cli(*reader, status=2).stderr

    cli(*run)
    assert segmentation.load_model(tmp_path).k == 3
    assert not list(tmp_path.glob(".*staging*"))


def test_no_room_to_write(shop, shop_result, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    shop_result.save(tmp_path)
    done = cli("run", shop, "--k", 3, "--out", tmp_path, status=1, preexec_fn=limit_files)
    assert "disk is full" in done.stderr
    assert segmentation.load_model(tmp_path).k == stored(tmp_path).segment.max() + 1 == 5
    assert not list(tmp_path.glob(".*staging*"))


def test_two_runs_into_one_folder(shop, tmp_path):
    results = [segmentation.segment(shop, k=k, report=False) for k in (2, 6)]
    with ThreadPoolExecutor(2) as pool:
        for _ in range(5):
            list(pool.map(lambda result: result.save(tmp_path), results))
            assert segmentation.load_model(tmp_path).k == stored(tmp_path).segment.max() + 1


@pytest.mark.parametrize(
    ("scheduler", "sent"),
    [("threads", signal.SIGINT), ("local", signal.SIGINT), ("local", signal.SIGTERM)],
)
def test_an_interrupted_run_leaves_no_temporary_files(log, tmp_path, scheduler, sent):
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(log.read_bytes(), 1))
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
        wait_until(lambda: "Reading" in run.stderr.readline())
        assert list(temporary.glob("segmentation-*"))
        os.killpg(run.pid, sent)  # as a terminal does
        said = run.communicate(timeout=60)[1]
        assert "Traceback" not in said, said
    assert run.returncode == 1
    assert [path for path in temporary.rglob("*") if path.is_file()] == []
    assert not (tmp_path / "out").exists()


INTERRUPT_IN_A_CALLBACK = """
import signal, sys
from segmentation.cli import main

def watch(frame, event, argument):
    if frame.f_code.co_name.startswith("_raw_object_cache"):
        sys.setprofile(None)
        signal.raise_signal(signal.SIGTERM)

sys.setprofile(watch)
main()
"""


def test_an_interrupt_is_not_lost_while_a_kernel_loads(log, tmp_path):
    command = [sys.executable, "-c", INTERRUPT_IN_A_CALLBACK, "run", log, "--out", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert not (tmp_path / "out").exists()


def test_running_out_of_memory_gets_advice():
    wrapped = RuntimeError("P2P failed")
    wrapped.__cause__ = MemoryError()
    for error in (wrapped, KilledWorker("task", None, 3)):
        assert "--memory-limit" in explanation(error)
