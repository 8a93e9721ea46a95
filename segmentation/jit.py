"""How kernels are compiled.

Callers allocate every array, so kernels run without Numba's runtime and its reference counting.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable[..., Any])
int64: Any = numba.int64  # widens an index inside a kernel
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}


class _LightCache(FunctionCache):
    """Loads machine code without first importing all of Numba's compiler, which takes 0.2 s."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):  # the usual way still works if Numba's insides change
            return self._load_overload(sig, target_context)
        return super().load_overload(sig, target_context)


def kernel(function: F) -> F:
    """Compile on first use, release the GIL, and keep the machine code between runs.

    Hand Dask a plain function that calls the kernel: a pickled kernel loses its cache.
    """
    compiled: Any = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # no cache folder is writable
        compiled._cache = _LightCache(function)
    return cast(F, compiled)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper for kernels, compiled into each caller so that it costs no call."""
    return numba.njit(function, forceinline=True, **_OPTIONS)


def read_only(array: np.ndarray) -> np.ndarray:
    """A view for kernels, which Numba would compile once for writable arrays and once for not."""
    view = array.view()
    view.flags.writeable = False
    return view
