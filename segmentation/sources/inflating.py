"""Unpacking gzip, which a command starts on while it is still importing its other libraries."""

import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from isal import igzip, isal_zlib

from segmentation.core.scratch import Scratch

GZIP = b"\x1f\x8b"
ERRORS: tuple[Any, ...] = (isal_zlib.error,)
_CHUNK = 1 << 20
_AHEAD: dict[tuple[int, ...], "_Inflation"] = {}  # by the identity of a file as it was


def inflate(file: IO[bytes], target: IO[bytes]) -> None:
    # Not `igzip_threaded`, which can take its thread's exit for the end while blocks still wait.
    with igzip.open(file) as content:
        shutil.copyfileobj(content, target, _CHUNK)


class _Inflation(threading.Thread):
    def __init__(self, path: str) -> None:
        super().__init__(daemon=True)
        self.path, self.scratch, self.is_whole = path, Scratch(), False
        self.scratch.create()
        self.result = self.scratch.folder / "inflated"

    def run(self) -> None:
        # Whatever goes wrong will do so again, and be explained, when the log is opened.
        with suppress(Exception), open(self.path, "rb") as file, self.result.open("wb") as target:
            inflate(file, target)
            target.flush()
            self.is_whole = True


def start_ahead(path: str) -> None:
    """Does nothing unless `path` is a local gzip file."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            if file.read(len(GZIP)) == GZIP:
                _AHEAD.setdefault(_identity(path), _Inflation(path)).start()


def take_ahead(path: str) -> Path | None:
    """The unpacked file, if that was started and went well. The caller may move it."""
    if not (inflation := _AHEAD and os.path.isfile(path) and _AHEAD.get(_identity(path))):
        return None
    inflation.join()
    return inflation.result if inflation.is_whole and inflation.result.exists() else None


def _identity(path: str) -> tuple[int, ...]:
    found = os.stat(path)
    return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns
