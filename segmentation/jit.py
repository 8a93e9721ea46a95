"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, release the GIL, and keep the machine code between runs.

    Hand Dask a plain function that calls the kernel: a pickled kernel loses its cache.
    """
    try:
        return cast(F, numba.njit(function, nogil=True, cache=True, error_model="numpy"))
    except RuntimeError:  # no cache folder is writable
        return cast(F, numba.njit(function, nogil=True, error_model="numpy"))


def inline(function: F) -> F:
    """A helper for kernels, compiled into each caller so that it costs no call."""
    return cast(F, numba.njit(function, inline="always", error_model="numpy"))
