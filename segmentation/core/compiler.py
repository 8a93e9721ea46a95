"""From a kernel to its machine code, by Numba. A run that finds its kernels never imports this."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core.compiler import Compiler
from numba.extending import intrinsic

from segmentation.core import jit
from segmentation.core.jit import ArrayKind, Kernel, Kind, TupleKind
from segmentation.core.kernel_cache import MachineCode

_intrinsic: Any = intrinsic
_WORD, _FOUR = ir.IntType(64), ir.VectorType(ir.DoubleType(), 4)
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}


def compile_kernel(kernel: Kernel, kinds: tuple[Kind, ...], words: int) -> MachineCode:
    """`words` is how many values a call will pass, besides the places for a result and an error."""
    dispatcher, signature = _dispatcher(kernel), tuple(map(_numba_type, kinds))
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature]
    function = result.library.get_function(result.fndesc.mangled_name)
    # A call that differed from what the code expects would crash the process.
    takes = len(list(function.arguments)) - 2
    gives = result.signature.return_type
    if takes != words or types.unliteral(gives) not in (types.none, types.boolean, types.int64):
        raise TypeError(
            f"With Numba {numba.__version__}, {kernel.function.__name__} takes {takes} values, "
            f"where {words} are passed, and returns {gives}."
        )
    _, _, (object_file, _) = result.library.serialize_using_object_code()
    outside = [each.name for each in function.module.functions if each.is_declaration]
    needs_numba = not all(name.startswith(("llvm.", "sqrt")) for name in outside)
    return MachineCode(function.name, object_file, needs_numba)


@cache
def _dispatcher(kernel: Kernel) -> Any:
    """Numba's form of the kernel, in which the helpers that it names are in Numba's form too."""
    function = kernel.function
    scope = dict(function.__globals__)
    for name in scope.keys() & function.__code__.co_names:
        if isinstance(scope[name], Kernel):
            scope[name] = _dispatcher(scope[name])
        elif isinstance(scope[name], FunctionType):
            scope[name] = _OPERATIONS[scope[name]]
    twin: Any = FunctionType(function.__code__, scope)
    inlining: Any = (
        {"forceinline": True, "pipeline_class": _HelperCompiler} if kernel.is_inline else {}
    )
    return numba.njit(twin, **_OPTIONS | inlining)


class _HelperCompiler(Compiler):
    """Leaves a helper to be optimised inside its kernel, and not by itself first."""

    def __init__(self, typing: Any, target: Any, _library: Any, *others: Any) -> None:
        library = target.codegen().create_library("helper")
        library._optimize_final_module = lambda: None
        super().__init__(typing, target, library, *others)


def _numba_type(kind: Kind) -> Any:
    if isinstance(kind, ArrayKind):
        layout: Any = "C" if kind.is_contiguous else "A"
        element = numba.from_dtype(kind.dtype)
        return types.Array(element, kind.dimensions, layout, aligned=kind.is_aligned)
    if isinstance(kind, TupleKind):
        return types.BaseTuple.from_types(list(map(_numba_type, kind.members)), kind.type)
    return types.float64 if kind is float else types.int64


def _address(
    context: Any, builder: Any, signature: Any, args: Any, first: int = 0, kind: Any = _WORD
) -> Any:
    """A pointer to a `kind` in the array `args[first]`, at the index that follows it."""
    array = context.make_array(signature.args[first])(context, builder, args[first])
    return builder.bitcast(builder.gep(array.data, [args[first + 1]]), kind.as_pointer())


def _load_word(_context: Any, data: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=1)

    return types.uint64(data, types.intp), emit


def _store_word(_context: Any, data: Any, at: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=1)

    return types.void(data, types.intp, types.uint64), emit


def _add_four(_context: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        places = [_address(context, builder, signature, args, first, _FOUR) for first in (0, 2)]
        total = builder.fadd(*(builder.load(place, align=8) for place in places))
        builder.store(total, places[0], align=8)

    return types.void(target, types.intp, source, types.intp), emit


def _prefetch(_context: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, int32 = _address(context, builder, signature, args), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, int32(0), int32(3), int32(1)])  # to read, soon, as data

    return types.void(array, types.intp), emit


_OPERATIONS: dict[Callable[..., Any], Any] = {
    jit.load_word: _intrinsic(_load_word),
    jit.store_word: _intrinsic(_store_word),
    jit.add_four: _intrinsic(_add_four),
    jit.prefetch: _intrinsic(_prefetch),
}
