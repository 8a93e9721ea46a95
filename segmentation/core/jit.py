"""Kernels: Python functions over arrays, which run as machine code and release the GIL.

Numba compiles each on its first use, and the code is kept. Later runs load it without Numba, whose
import would be a fifth of a small job. So a kernel has no runtime: its caller allocates every
array, it raises nothing, and it returns an integer or nothing.
"""

import ctypes
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from segmentation.core import kernel_cache

F = TypeVar("F", bound=Callable[..., Any])
int64: Any = np.int64  # widens an index inside a kernel
uint64: Any = np.uint64  # spares the check for a negative one
GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # multiplying by it spreads a key over the high bits
LOOK_AHEAD = 16  # rows, for `prefetch`
_LOADING = threading.Lock()


class ArrayKind(NamedTuple):
    dtype: np.dtype
    dimensions: int
    is_contiguous: bool
    is_aligned: bool


class TupleKind(NamedTuple):
    type: type
    members: tuple["Kind", ...]


Kind = ArrayKind | TupleKind | type[int] | type[float]
_array_kind = cache(ArrayKind)


class Kernel:
    def __init__(self, function: Callable[..., Any], is_inline: bool = False) -> None:
        self.function, self.is_inline = function, is_inline
        self._loaded: dict[tuple[Kind, ...], Callable[..., int]] = {}

    def __call__(self, *arguments: Any) -> int:
        words: list[int | float] = []
        kinds = tuple([_unpack(each, words) for each in arguments])
        result, error = ctypes.c_int64(), ctypes.c_void_p()
        run = self._loaded.get(kinds) or self._load(kinds, words)
        if run(ctypes.byref(result), ctypes.byref(error), *words) > 0:
            raise RuntimeError(f"The kernel {self.function.__name__} failed.")
        return result.value

    def _load(self, kinds: tuple[Kind, ...], words: list[int | float]) -> Callable[..., int]:
        name = f"{self.function.__module__}.{self.function.__name__}"
        with _LOADING:
            if kinds not in self._loaded:
                if not (code := kernel_cache.read(name, repr(kinds))):
                    from segmentation.core.compiler import compile_kernel

                    code = compile_kernel(self, kinds, len(words))
                    if not code.needs_numba:
                        kernel_cache.write(name, repr(kinds), code)
                self._loaded[kinds] = _link(code, words)
        return self._loaded[kinds]


def kernel(function: F) -> F:
    """It takes arrays, numbers and named tuples of those. Hand Dask a function that calls it."""
    return cast(F, Kernel(function))


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper for kernels, compiled into each caller so that it costs no call.

    Pass it indices as `int64`: it is compiled anew for each other type, and for each constant.
    """
    return Kernel(function, is_inline=True)


# Machine operations that Numba lacks. Only kernels can call them: `compiler` has their code.


def load_word(data: np.ndarray, at: int) -> np.uint64:
    """The eight bytes from `data[at]` on."""
    raise NotImplementedError


def store_word(data: np.ndarray, at: int, value: np.uint64) -> None:
    """Overwrite the eight bytes from `data[at]` on."""
    raise NotImplementedError


def add_four(target: np.ndarray, at: int, source: np.ndarray, start: int) -> None:
    """`target[at : at + 4] += source[start : start + 4]` in one step, on flattened float64."""
    raise NotImplementedError


def prefetch(array: np.ndarray, at: int) -> None:
    """Start fetching an element of the flattened array into the processor's cache."""
    raise NotImplementedError


def _unpack(value: Any, words: list[int | float]) -> Kind:
    """Add `value` to `words` as Numba's calling convention passes it, and return its kind."""
    if isinstance(value, np.ndarray):
        words += (0, 0, value.size, value.itemsize, value.ctypes.data)  # with no owner to count
        words += value.shape + value.strides
        return _array_kind(value.dtype, value.ndim, value.flags.c_contiguous, value.flags.aligned)
    if isinstance(value, tuple):
        return TupleKind(type(value), tuple([_unpack(each, words) for each in value]))
    kind = float if isinstance(value, float | np.floating) else int
    words.append(kind(value))
    return kind


def _link(code: kernel_cache.MachineCode, words: list[int | float]) -> Callable[..., int]:
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    address = engine.get_function_address(code.symbol)
    engine.detach()  # the code stays for the life of the process
    types = (ctypes.c_double if isinstance(word, float) else ctypes.c_int64 for word in words)
    prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, *types)
    return prototype(address)
