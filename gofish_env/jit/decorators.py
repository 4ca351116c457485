"""The one way that this project compiles a function."""

import functools
import gc
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import compiler, registry

from gofish_env.jit.cache import Cache
from gofish_env.jit.numba_passes import Part, Whole

Function = TypeVar("Function", bound=Callable[..., Any])

Record = Any
"""One element of a structured array. Compiled code reads and writes its fields as attributes."""

Array = Any
"""A NumPy array inside compiled code, where NumPy's own type hints do not apply."""

Arrays = tuple[Any, ...]
"""Arrays that travel together. A plain tuple, since passing a named one in costs microseconds."""

_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_WIDE: dict[object, Any] = {int: numba.int64, bool: numba.boolean}


class Compiled(registry.CPUDispatcher):  # type: ignore[misc]
    """A function, and its code for each signature that it has been called with."""

    def __init__(self, function: Any, pipeline: type, **options: bool) -> None:
        settings = _OPTIONS | {"_nrt": False, "forceinline": False} | options
        super().__init__(function, {}, settings, pipeline)
        self._pipeline = pipeline
        self._cache = Cache(function, pipeline is not Part, settings)

    @functools.cached_property
    def _part(self) -> "Compiled":
        return Compiled(self.py_func, Part, no_cpython_wrapper=True)

    @property
    def _numba_type_(self) -> Any:
        """What a compiled caller calls."""
        return numba.types.Dispatcher(self._part if self._pipeline is Whole else self)

    def get_call_template(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Pass each `int` as 64 bits, or every narrower integer and constant compiles again."""
        code, hints = self.py_func.__code__, self.py_func.__annotations__
        wide = [_WIDE.get(hints.get(name)) for name in code.co_varnames[: code.co_argcount]]
        args = tuple(to or arg for arg, to in zip(args, wide, strict=False))
        return super().get_call_template(args, keywords)

    def compile(self, signature: Any) -> Any:
        """With the garbage collector paused, which would otherwise take a twelfth of the time."""
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile(signature)
        finally:
            if collecting:
                gc.enable()

    def add_overload(self, result: Any) -> None:
        if self._pipeline is not Part and result.metadata:  # just compiled, and not loaded
            for environment in result._find_referenced_environments():  # `print` needs its own
                result.codegen.set_env(environment.env_name, environment)
        super().add_overload(result)


def jit(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk.

    The function releases the GIL and checks no bounds. It cannot allocate, which spares it
    reference counting: its caller passes every array. A computed index must not be negative.
    """
    return cast(Function, Compiled(function, Whole))


def jit_allocating(function: Function) -> Function:
    """Like `jit`, for a function that makes arrays of its own, or has long loops to vectorise."""
    return cast(Function, Compiled(function, compiler.Compiler, _nrt=True))


def jit_inline(function: Function) -> Function:
    """Like `jit`, for a small step that is copied into its callers. Python cannot call it."""
    compiled = Compiled(function, Part, forceinline=True, no_cpython_wrapper=True)

    # It has no entry from Python, so numba would crash on a call.
    @functools.wraps(function)
    def refuse(*_: object) -> None:
        raise TypeError(f"{function.__name__} can be called from compiled code only")

    vars(refuse).update(_numba_type_=compiled._numba_type_, compiled=compiled)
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
