"""A hash of all that decides a function's machine code, which keeps stale code from running.

numba freezes every global, closure and module attribute that a function names, and copies its
callees in. So the hash follows those names, by value. Docstrings, comments, line numbers and paths
are left out, and so is every function that is not reached.
"""

import dis
import enum
import hashlib
import sys
import types
from typing import Any

import numba
import numpy as np
from numba.core.typing.templates import builtin_registry

_VERSIONED = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}
"""The packages that are known by their version alone."""

_LOADS_CONSTANT, _LOAD_GLOBAL = frozenset(dis.hasconst), dis.opmap["LOAD_GLOBAL"]


def digest(description: object) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()[:32]


def fingerprint(function: Any, callers: tuple[Any, ...] = ()) -> str:
    """A Python function's hash, as it was when first asked for."""
    if function in callers:
        return f"recursion {callers[::-1].index(function)}"
    if (known := vars(function).get("_fingerprint")) is None or known[0] is not function:
        known = function._fingerprint = function, current_fingerprint(function, callers)
    return str(known[1])


def current_fingerprint(function: Any, callers: tuple[Any, ...] = ()) -> str:
    """The hash with the values that the function's own names have now."""
    names: set[str] = set()
    used: set[str] = set()
    code = _code(function.__code__, names, used)
    reached = (
        {name: function.__globals__[name] for name in sorted(used & function.__globals__.keys())},
        [cell.cell_contents for cell in function.__closure__ or ()],
        (function.__defaults__, function.__kwdefaults__),
        {name: kind for name, kind in function.__annotations__.items() if kind in (int, bool)},
    )
    values = describe(reached, tuple(sorted(names)), (*callers, function))
    return digest((function.__module__, code, values))


def _code(code: types.CodeType, names: set[str], used: set[str]) -> object:
    """The instructions. Adds all the names in them to `names`, and the globals' to `used`."""
    names.update(code.co_names)
    steps: list[object] = []
    high = 0
    for step, low in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        argument, high = high | low, (high | low) << 8 if step == dis.EXTENDED_ARG else 0
        if step in _LOADS_CONSTANT:  # by value, so a docstring, which is never loaded, is not seen
            value = code.co_consts[argument]
            is_code = isinstance(value, types.CodeType)
            steps.append((step, _code(value, names, used) if is_code else describe(value)))
        elif step:
            steps += step, argument
            if step == _LOAD_GLOBAL:
                used.add(code.co_names[argument >> 1])
    variables = code.co_varnames, code.co_freevars, code.co_cellvars
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_flags & 0xFF
    return code.co_qualname, steps, code.co_names, variables, arguments, code.co_exceptiontable


def describe(value: Any, names: tuple[str, ...] = (), callers: tuple[Any, ...] = ()) -> object:
    """Plain data that differ if the value does. Of a module, only `names` are looked at."""

    def inner(part: object) -> object:
        return describe(part, names, callers)

    match value:
        case enum.Enum():
            return value.name, inner(type(value))
        case None | int() | float() | str() | bytes():
            return repr(value)
        case tuple() | list():
            return inner(type(value)), [*map(inner, value)]
        case dict():
            return [(inner(key), inner(item)) for key, item in value.items()]
        case set() | frozenset():
            return sorted(repr(inner(item)) for item in value)
        case np.ndarray() | np.generic():
            contents = hashlib.sha256(value.tobytes()).hexdigest()
            return repr(value.dtype), value.shape, value.strides, contents
        case types.ModuleType() if value.__name__.partition(".")[0] in _VERSIONED:
            return value.__name__
        case types.ModuleType():
            found = [name for name in names if hasattr(value, name)]
            return [
                (
                    name,
                    describe(getattr(value, name), tuple(n for n in names if n != name), callers),
                )
                for name in found
            ]
        case numba.core.dispatcher.Dispatcher():
            options = sorted(value.targetoptions.items())
            return fingerprint(value.py_func, callers), inner(options), inner(value.locals)
        case numba.core.extending._Intrinsic():
            return inner(value._defn)
        case numba.types.Type():
            return value.name, inner(value.key)
        case types.FunctionType() if hasattr(value, "compiled"):
            return inner(value.compiled)
        case types.FunctionType() if value.__module__.partition(".")[0] not in _VERSIONED:
            return [fingerprint(one, callers) for one in (value, *_overloads(value))]
        case enum.EnumMeta():
            members: Any = value.__members__
            return value.__qualname__, [(name, inner(members[name].value)) for name in members]
        case type() if hasattr(value, "_fields"):
            defaults = inner(getattr(value, "_field_defaults", None))
            return value.__module__, value.__qualname__, value._fields, defaults
        case type() | types.FunctionType():
            return value.__module__, value.__qualname__
    return str(value)


def _overloads(function: object) -> list[Any]:
    """What `numba.extending.overload` has registered to stand for a plain function."""
    kinds = [kind for known, kind in builtin_registry.globals if known is function]
    return [one._overload_func for kind in kinds for one in kind.templates]
