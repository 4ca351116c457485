"""Choosing among compiled functions at run time, for registries.

A compiled function that is passed as an argument, or taken from a tuple, defeats the cache. So the
choice is written out as a chain of `if`s, which costs no more than one written by hand.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from gofish_env.jit.decorators import jit_inline

Compiled = Callable[..., Any]


def one_of(functions: Sequence[Compiled]) -> Compiled:
    """A compiled `call(which, *arguments)`, which returns `functions[which](*arguments)`."""
    last = len(functions) - 1
    lines = [f"if which == {n}: return f{n}({{0}})" for n in range(last)]
    return _written(functions, [*lines, f"return f{last}({{0}})"])


def some_of(functions: Sequence[Compiled]) -> Compiled:
    """A compiled `call(which, *arguments)`, which calls each function whose bit is set."""
    return _written(functions, [f"if which >> {n} & 1: f{n}({{0}})" for n in range(len(functions))])


def _written(functions: Sequence[Compiled], lines: list[str]) -> Compiled:
    arguments = ", ".join(inspect.signature(functions[0]).parameters)
    names: dict[str, Any] = {f"f{n}": function for n, function in enumerate(functions)}
    names["__name__"] = functions[0].__module__
    exec("\n    ".join(["def call(which: int, {0}):", *lines]).format(arguments), names)
    compiled: Compiled = jit_inline(names["call"])
    return compiled
