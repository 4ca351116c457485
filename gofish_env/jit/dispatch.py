"""Calls to compiled functions that are themselves compiled only when first reached.

A caller holds none of such a function's code, only a place for its address. The first call finds
that place empty, and asks Python to compile or load the function. So a program pays only for the
bots, observations and networks that it uses, and one copy of the caller serves them all.

These functions return nothing. A first call can raise, as at Ctrl-C, so make none in mid-move.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gofish_env.jit.decorators import Compiled, Function, jit, jit_inline
from gofish_env.jit.numba_passes import Whole

Procedure = Callable[..., None]

_MOST = 128


def one_of(name: str, functions: Sequence[Procedure]) -> Procedure:
    """A compiled `call(which, *arguments)`, which calls `functions[which](*arguments)`.

    Cached callers find the functions by `name`, which nothing else may have.
    """
    assert len(functions) < _MOST
    _Linker.functions[name] = [
        Compiled(inspect.unwrap(function), Whole, no_cpython_wrapper=True) for function in functions
    ]

    def typer(_: Any, which: Any, *kinds: Any) -> Any:
        signature = types.none(types.int64, types.StarArgTuple.from_types(kinds))
        return signature, functools.partial(_emit_call, name, kinds)

    call: Procedure = intrinsic(typer)
    return call


def jit_late(function: Function) -> Function:
    """Like `jit`, for a large part that most callers never reach. Python cannot call it."""
    call = one_of(f"{function.__module__}.{function.__qualname__}", [function])
    return cast(Function, jit_inline(_written(function, ["f0(0, {0})"], [call])))


def all_of(functions: Sequence[Procedure]) -> Procedure:
    """A compiled function that hands its arguments to each of these in turn."""
    return jit(_written(functions[0], [f"f{n}({{0}})" for n in range(len(functions))], functions))


def _written(like: Procedure, lines: list[str], functions: Sequence[Procedure]) -> Procedure:
    """A function with the parameters of `like`, whose lines call `functions` as f0, f1 and on."""
    arguments = ", ".join(inspect.signature(like).parameters)
    names: dict[str, Any] = {f"f{n}": function for n, function in enumerate(functions)}
    names["__name__"] = like.__module__
    exec("\n    ".join(["def call({0}):", *lines]).format(arguments), names)
    written: Procedure = names["call"]
    written.__name__, written.__annotations__ = like.__name__, like.__annotations__
    return written


class _Linker:
    """A class, so that a caller's fingerprint stops at its name and leaves the functions out."""

    functions: ClassVar[dict[str, list[Compiled]]] = {}

    @staticmethod
    def address(name: str, kinds: tuple[Any, ...], which: int) -> int:
        function = _Linker.functions[name][which]
        function.compile(kinds)
        result = function.overloads[kinds]
        if result.signature.return_type != types.none:
            raise TypeError(f"{name}: function {which} must return nothing")
        return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def _emit_call(
    name: str, kinds: tuple[Any, ...], context: Any, builder: Any, _: Any, args: Any
) -> Any:
    convention, symbol = context.call_conv, builder.module.get_unique_name("addresses")
    addresses = ir.GlobalVariable(builder.module, ir.ArrayType(cgutils.intp_t, _MOST), symbol)
    addresses.linkage, addresses.initializer = "private", addresses.value_type(None)
    which = builder.and_(args[0], args[0].type(_MOST - 1))
    place = builder.gep(addresses, [which.type(0), which])
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(place))):
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        link = functools.partial(_Linker.address, name, kinds)
        linker, number = (
            python.unserialize(python.serialize_object(link)),
            python.long_from_ssize_t(which),
        )
        address = python.call_function_objargs(linker, [number])
        python.decref(linker)
        python.decref(number)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, address)):
            python.gil_release(gil)
            convention.return_exc(builder)
        builder.store(python.long_as_longlong(address), place)
        python.decref(address)
        python.gil_release(gil)
    kind = convention.get_function_type(types.none, kinds)
    function = builder.inttoptr(builder.load(place), kind.as_pointer())
    arguments = cgutils.unpack_tuple(builder, args[1])
    status, _ = convention.call_function(builder, function, types.none, kinds, arguments)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return context.get_dummy_value()
