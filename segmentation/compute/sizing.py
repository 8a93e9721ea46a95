"""How big the pieces of a job should be, given the memory of whatever will run it."""

import math
import runpy
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import dask
import psutil
from dask.system import CPU_COUNT

MEMORY_LIMIT = "segmentation-memory-limit"  # in Dask's config: bytes for each thread
IMPORTED_BYTES = 300 << 20  # what a process holds before it has any data

# Peak bytes for a row that is a customer of its own, and for each byte of its id. Both were
# measured on threads, where nothing spills.
_ROW_BYTES, _COPIES_OF_TEXT = 260, 4
_BUCKET_SHARE = 4  # a task's working memory is at most this part of a thread's
_MEMORY_PER_BLOCK_BYTE = 32
_SLACK = 64  # bytes, for the rounding of a block's pieces
_CSV_ROW_BYTES, _LARGEST_OUTPUT_PIECE = 100, 16 << 20


class JobSize(NamedTuple):
    rows: int
    text_bytes: float = 0  # of the ids and other text that a row carries through the shuffle
    lines_per_order: float = 1  # neighbouring rows that become one before the shuffle
    is_guess: bool = False  # there may be far fewer rows

    @property
    def row_bytes(self) -> int:
        """The most memory that a row takes while it is being worked on."""
        return int(_ROW_BYTES + _COPIES_OF_TEXT * self.text_bytes)

    def output_slices(self, rows: int) -> list[slice]:
        """`rows` rows of a result, in pieces that are small enough to send to the client."""
        pieces = math.ceil(rows * (_CSV_ROW_BYTES + self.text_bytes) / _LARGEST_OUTPUT_PIECE)
        return [slice(rows * i // pieces, rows * (i + 1) // pieces) for i in range(pieces)]


def active_client() -> Any:
    """The Dask client that would run a graph now, or None. Imports nothing to find out."""
    if "distributed" not in sys.modules:
        return None
    owner = getattr(dask.base.get_scheduler(), "__self__", None)
    return owner if isinstance(owner, sys.modules["distributed"].Client) else None


def available_memory() -> int:
    """What the machine has free, or the container's limit if that is less."""
    # This module of distributed stands alone. Importing the package would slow every small job.
    package: Any = find_spec("distributed")
    system = runpy.run_path(str(Path(package.origin).with_name("system.py")))
    return int(min(psutil.virtual_memory().available, system["MEMORY_LIMIT"]))


@dataclass(frozen=True)
class Resources:
    threads: int
    memory_per_thread: int  # what is left for data

    @classmethod
    def current(cls) -> "Resources":
        """Those of the active client's workers, or else of this process's threads."""
        if client := active_client():
            workers = client.scheduler_info(n_workers=-1)["workers"].values()
            shares = [
                cls.of_process(worker["nthreads"], worker["memory_limit"]).memory_per_thread
                for worker in workers
                if worker["memory_limit"]
            ]
            threads = sum(worker["nthreads"] for worker in workers)
            return cls(max(1, threads), min(shares, default=1 << 30))
        threads = dask.config.get("num_workers", None) or CPU_COUNT
        limit = dask.config.get(MEMORY_LIMIT, None)
        return cls.of_process(threads, limit * threads if limit else available_memory())

    @classmethod
    def of_process(cls, threads: int, memory: int) -> "Resources":
        return cls(threads, max(memory - IMPORTED_BYTES, memory // 4) // threads)

    def holds(self, size: JobSize) -> bool:
        """Whether the whole job fits in memory, even if every row is a new customer."""
        return size.rows * size.row_bytes < self.threads * self.memory_per_thread

    def block_size(self, rows: int, text_bytes: int = 0) -> int:
        """The bytes of input that one task reads. `text_bytes` of it can be cut anywhere."""
        # Past a billion rows, fewer tasks matter more than the processor's cache.
        largest = (512 if rows > 1_000_000_000 else 64) << 20
        largest = min(largest, self.memory_per_thread // _MEMORY_PER_BLOCK_BYTE)
        size = min(largest, rows * 32 // self.threads)
        if text_bytes > size > 0:  # in whole rounds, so that no thread waits for a last task
            tasks = math.ceil(text_bytes / (size * self.threads)) * self.threads
            size = text_bytes // tasks + _SLACK
        return max(4 << 20, size)

    def buckets(self, size: JobSize) -> int:
        """The number of partitions after the shuffle.

        Long orders allow fewer. Their length is a guess, so memory does not count on it.
        """
        rows = size.rows
        cache_friendly = max(int(1_000_000 * min(max(2, size.lines_per_order), 10)), rows // 2_000)
        per_bucket = min(cache_friendly, self.memory_per_thread // _BUCKET_SHARE // size.row_bytes)
        rounds = -(-rows // (per_bucket * self.threads))  # whole ones leave no thread idle
        return max(min(rounds * self.threads, rows // 200_000), -(-rows // per_bucket), 1)
