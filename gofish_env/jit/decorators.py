"""The one way that this project compiles a function."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from gofish_env.jit.cache import Cache
from gofish_env.jit.numba_passes import ShortLoops

Function = TypeVar("Function", bound=Callable[..., Any])

Record = Any
"""One element of a structured array. Compiled code reads and writes its fields as attributes."""

Array = Any
"""A NumPy array inside compiled code, where NumPy's own type hints do not apply."""

Arrays = tuple[Any, ...]
"""Arrays that travel together. A plain tuple, since passing a named one in costs microseconds."""

_LEAN = {"_nrt": False, "pipeline_class": ShortLoops}
_WIDE: dict[object, Any] = {int: numba.int64, bool: numba.boolean}


def jit(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk.

    The function releases the GIL and checks no bounds. It cannot allocate, which spares it
    reference counting: its caller passes every array. A computed index must not be negative.
    """
    return _compile(function, stored=True, forceinline=False, **_LEAN)


def jit_allocating(function: Function) -> Function:
    """Like `jit`, for a function that makes arrays of its own, or has long loops to vectorise."""
    return _compile(function, stored=True, forceinline=False, _nrt=True)


def jit_inline(function: Function) -> Function:
    """Like `jit`, for a small step that is copied into its callers. Python cannot call it."""
    compiled = _compile(function, stored=False, forceinline=True, no_cpython_wrapper=True, **_LEAN)

    # Leaving out the entry from Python halves the time to compile, but numba would crash on a call.
    @functools.wraps(function)
    def refuse(*_: object) -> None:
        raise TypeError(f"{function.__name__} can be called from compiled code only")

    vars(refuse).update(_numba_type_=numba.typeof(compiled), compiled=compiled)
    return cast(Function, refuse)


def jit_unchecked(function: Function) -> Function:
    """Like `jit`, for a tiny function that Python calls at every move.

    Finding the types of record arrays takes longer than such a function runs, so it is done at the
    first call alone. Every later call must pass the very same types.
    """
    compiled: Any = jit(function)
    entry: Any = None

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal entry
        if entry is None:
            entry = compiled.compile(tuple(map(numba.typeof, arguments)))
        return entry(*arguments)

    return cast(Function, call)


def _compile(function: Function, stored: bool, **options: object) -> Function:
    settings: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**settings | options)(function)
    compiled._cache = Cache(function, stored, options)
    _widen_arguments(compiled, function)
    return cast(Function, compiled)


def _widen_arguments(compiled: Any, function: Callable[..., Any]) -> None:
    """Make compiled callers pass each `int` as 64 bits.

    Otherwise numba compiles the function again for every narrower integer and every constant.
    """
    plain = compiled.get_call_template
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    wide = [_WIDE.get(function.__annotations__.get(name)) for name in names]

    def get_call_template(args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return plain(tuple(to or arg for arg, to in zip(args, wide, strict=False)), keywords)

    compiled.get_call_template = get_call_template
