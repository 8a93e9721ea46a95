"""Settings for the whole process, which a command may change but the library must not."""

import atexit
import ctypes
import gc
import importlib
import os
import platform
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

# Dask imports these if it finds them, for sparse arrays, Fourier transforms and notebooks.
_UNUSED = ("sparse", "scipy", "jinja2")
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


@contextmanager
def importing(logs: Sequence[str] = ()) -> Iterator[None]:
    """Speed up the imports inside the block, which are most of a small job's time.

    Meanwhile another core starts on the first of the `logs`, if that has to be unpacked.
    """
    os.environ.setdefault("NUMBA_OPT", "2")  # which compiles sooner, to code that is as fast
    # We run our own threads. NumPy's would spin beside them, waiting for work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    hidden = [name for name in _UNUSED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()  # imports make many objects and no garbage
    import dask.utils

    from segmentation.core.kernel_cache import is_cold

    derived_from: Any = getattr(dask.utils, "derived_from", None)  # copies docstrings, slowly
    dask.utils.derived_from = lambda *_, **__: lambda method: method
    if logs:
        from segmentation.sources.inflating import start_ahead

        start_ahead(logs[0])
    try:
        yield
        if logs and is_cold():  # the compiler will be needed, and this part of it looks for SciPy
            with suppress(ImportError):
                importlib.import_module("numba.np.arraymath")
    finally:
        dask.utils.derived_from = derived_from
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]


def compile_ahead() -> Callable[[], object]:
    """On a first run, have another process compile the clustering while this one reads the log.

    Returns a function that waits for it.
    """
    from segmentation.core.kernel_cache import is_cold

    if not is_cold() or (os.cpu_count() or 1) < 2:
        return lambda: None
    environment = {"NUMBA_OPT": "2", "OPENBLAS_NUM_THREADS": "1"} | dict(os.environ)
    silent: dict[str, Any] = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    helper = subprocess.Popen(
        [sys.executable, "-Pm", "segmentation.kmeans.warming"], env=environment, **silent
    )
    atexit.register(helper.kill)
    return helper.wait


@contextmanager
def quick_exit() -> Iterator[None]:
    """After a success, end the process once all its exit handlers ran, without freeing objects."""

    def end() -> None:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(0)

    atexit.register(end)  # before any library's, so that it runs last
    try:
        yield
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            atexit.unregister(end)
        raise


def reuse_freed_memory() -> None:
    """By default glibc returns each large array to the system, and the next one faults it in."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        libc.mallopt(_M_TOP_PAD, 64 << 20)
