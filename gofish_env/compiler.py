"""The one way that this project compiles a function."""

import functools
import hashlib
import logging
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from gofish_env.pipeline import ShortLoops

Function = TypeVar("Function", bound=Callable[..., Any])

Record = Any
"""One element of a structured array. Compiled code reads and writes its fields as attributes."""

Array = Any
"""A NumPy array inside compiled code, where NumPy's own type hints do not apply."""

_LEAN = {"_nrt": False, "pipeline_class": ShortLoops}
_WIDE: dict[object, Any] = {int: numba.int64, bool: numba.boolean}
_IMPORT = re.compile(r"^from ([\w.]+) import (\([^)]*\)|.*)|^import ([\w.]+)", re.MULTILINE)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Logs one line before the first compilation, which is a long wait with nothing to see."""

    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            self.announced = True
            logging.getLogger("gofish").info("Compiling the engine. Later runs reuse it.")

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Announcer())


def jit(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk.

    The function releases the GIL and checks no bounds. It cannot allocate, which spares it
    reference counting: its caller passes every array. A computed index must not be negative.
    """
    return _compile(function, cache=True, forceinline=False, **_LEAN)


def jit_allocating(function: Function) -> Function:
    """Like `jit`, for a function that makes arrays of its own, or has long loops to vectorise."""
    return _compile(function, cache=True, forceinline=False, _nrt=True)


def jit_inline(function: Function) -> Function:
    """Like `jit`, for a small step that is copied into its callers. Python cannot call it."""
    compiled = _compile(function, forceinline=True, no_cpython_wrapper=True, **_LEAN)

    # Leaving out the entry from Python halves the time to compile, but numba would crash on a call.
    @functools.wraps(function)
    def refuse(*_: object) -> None:
        raise TypeError(f"{function.__name__} can be called from compiled code only")

    vars(refuse).update(_numba_type_=numba.typeof(compiled), compiled=compiled)
    return cast(Function, refuse)


def _compile(function: Function, **options: object) -> Function:
    # numba keys its cache on the function's own file and name. It would run stale code after a
    # change to a callee elsewhere, and unchecked code under NUMBA_BOUNDSCHECK.
    function.__qualname__ += "_" + _fingerprint(function.__module__)
    settings: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        compiled = numba.njit(**settings | options)(function)
    except RuntimeError:  # no folder for the cache is writable
        compiled = numba.njit(**settings | options | {"cache": False})(function)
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


@functools.cache
def _fingerprint(module: str) -> str:
    """A hash of a module's source, and of all that it imports from its package or from ours."""
    home = module.partition(".")[0]
    sources: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in sources and name.startswith((home, "gofish_")):
            sources[name] = _source(name)
            pending += _imports(sources[name])
    texts = [text for _, text in sorted(sources.items())]
    checked = bool(vars(numba.config)["BOUNDSCHECK"])
    return hashlib.sha256(repr((texts, checked)).encode()).hexdigest()[:12]


@functools.cache
def _source(module: str) -> str:
    """A loaded module's text. A package's `__init__` only gathers names, so counts as empty."""
    path = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    is_source = path.suffix == ".py" and path.name != "__init__.py"
    return path.read_text(encoding="utf-8") if is_source else ""


def _imports(source: str) -> list[str]:
    """Every dotted name that a source's top-level imports could mean as a module."""
    names = []
    for package, members, module in _IMPORT.findall(source):
        names.append(package or module)
        names += [f"{package}.{member}" for member in re.findall(r"\w+", members)]
    return names
