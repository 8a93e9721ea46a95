"""Where kernels' machine code is kept between runs.

Numba's own cache watches only a kernel's file, not its helpers', and will not read a folder that it
cannot write. This one is tied to the whole package's source, and has a file for each signature, so
processes that compile side by side cannot disturb each other.
"""

import hashlib
import os
import shutil
import stat
import tempfile
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


_PACKAGE = Path(__file__).parent.parent
_PREFIX = f"segmentation-kernels-{_digest([bytes(_PACKAGE)])[:8]}-"
# Taken on import, since the package may be upgraded under a process that has its old kernels.
_SOURCE_STAMP = _digest(path.read_bytes() for path in sorted(_PACKAGE.glob("*/*.py")))


class MachineCode(NamedTuple):
    symbol: str  # of the kernel in the object file
    object_file: bytes
    needs_numba: bool = False  # it calls functions that only a process with Numba may have


def read(name: str, signature: str) -> MachineCode | None:
    for folder in folders():
        with suppress(OSError, zlib.error):  # whose checksum tells a damaged file
            content = zlib.decompress((folder / _file(name, signature)).read_bytes())
            symbol, _, object_file = content.partition(b"\n")
            return MachineCode(symbol.decode(), object_file)
    return None


def write(name: str, signature: str, code: MachineCode) -> None:
    """If no folder can be written, the next run simply compiles again."""
    for folder in folders():
        with suppress(OSError):
            if not folder.exists():
                _start(folder)
            unfinished = folder / uuid.uuid4().hex
            unfinished.write_bytes(zlib.compress(code.symbol.encode() + b"\n" + code.object_file))
            unfinished.replace(folder / _file(name, signature))
            return


def folders() -> Iterator[Path]:
    """All are read, and the first that can be is written."""
    name = _PREFIX + _SOURCE_STAMP
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, name)
    else:
        yield _PACKAGE / "__pycache__" / name
        yield Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), name)
    with suppress(OSError, AttributeError):
        # Machine code is run, so in a shared place the folder has to be this user's alone.
        private = Path(tempfile.gettempdir(), f"kernels-of-user-{os.getuid()}")
        if not private.exists() and not os.access(chosen or _PACKAGE, os.W_OK):
            private.mkdir(0o700, exist_ok=True)
        found = private.lstat()
        if found.st_uid == os.getuid() and found.st_mode == stat.S_IFDIR | 0o700:
            yield private / name


def is_cold() -> bool:
    return not any(folder.is_dir() for folder in folders())


def _file(name: str, signature: str) -> str:
    return f"{name}-{_digest([signature.encode(), _target().encode()])}"


@cache
def _target() -> str:
    """What the code is made for. Machines that share a folder may differ in it."""
    from llvmlite import binding as llvm

    features = ""
    with suppress(RuntimeError):  # not every system tells them
        features = llvm.get_host_cpu_features().flatten()
    processor = llvm.get_host_cpu_name() + features
    return f"{llvm.llvm_version_info} {llvm.get_process_triple()} {processor}"


def _start(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for other in folder.parent.glob(f"{_PREFIX}*"):
        if other != folder:
            shutil.rmtree(other, ignore_errors=True)
