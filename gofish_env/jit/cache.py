"""Machine code on disk: one file for each function, signature and processor, and no index.

A file's name is a hash of all that its code depends on, so processes, checkouts and releases can
share a folder. A file that is damaged, or cannot be read or written, only means compiling again.
"""

import ast
import contextlib
import functools
import hashlib
import logging
import pickle
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.misc.appdirs import AppDirs

from gofish_env.errors import GoFishError
from gofish_env.io.files import write_atomically
from gofish_env.jit.fingerprints import current_fingerprint, describe, digest, fingerprint

_HERE = Path(__file__).parent
_UNNAMED = ("decorators", "numba_passes", "simd")
_TOOLKIT = [(_HERE / f"{name}.py").read_bytes() for name in _UNNAMED]
"""The sources that shape machine code without being named by it, as they were when imported."""

_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")
_CHECKSUM_BYTES = 32
_announced: set[str] = set()


class Cache(caching.NullCache):  # type: ignore[misc]
    """One function's cache. numba asks it before every compilation, and tells it afterwards."""

    _trusted = True
    """False once a constant has changed in this process, after its function was fingerprinted."""

    def __init__(self, function: Any, stored: bool, options: dict[str, Any]) -> None:
        self._function, self._stored, self._options = function, stored, options

    def load_overload(self, signature: Any, context: Any) -> Any:
        function = self._function
        context.refresh()
        # The linker goes by name, and would confuse two closures that different processes compiled.
        unique = digest((fingerprint(function), describe(signature)))[:12]
        function.__qualname__ = f"{function.__code__.co_qualname}_{unique}"
        for path in self._paths(signature, context.codegen()):
            with contextlib.suppress(OSError):
                data = path.read_bytes()
                checksum, contents = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
                if hashlib.sha256(contents).digest() == checksum:
                    return compiler.CompileResult._rebuild(context, *pickle.loads(contents))
        if current_fingerprint(function) != fingerprint(function):
            Cache._trusted = False
        if not context.typing_context.callstack:  # or else it is part of its caller's wait
            _announce(function)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if not Cache._trusted or not self._stored or result.library.has_dynamic_globals:
            return
        contents = serialize.dumps(result._reduce())
        for path in self._paths(signature, result.codegen):
            with contextlib.suppress(OSError, GoFishError):
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, hashlib.sha256(contents).digest() + contents)
                return

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        if not self._stored:
            return []
        function = self._function
        settings = [repr(getattr(numba.config, name)) for name in _SETTINGS]
        key = (
            fingerprint(function),
            describe((signature, self._options)),
            codegen.magic_tuple(),
            settings,
        )
        name = f"{function.__code__.co_name.strip('<>')}-{digest((key, _toolchain()))}.nbc"
        return [folder / name for folder in _folders()]


def _folders() -> list[Path]:
    """Code is read from any of these, and written to the first that takes it."""
    if chosen := vars(numba.config)["CACHE_DIR"]:
        return [Path(chosen, "gofish")]
    return [_HERE / "__pycache__", Path(AppDirs("numba", False).user_cache_dir, "gofish")]


@functools.cache
def _toolchain() -> str:
    trees = [ast.parse(source) for source in _TOOLKIT]
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [line for line in node.body if not _is_docstring(line)]
    versions = numba.__version__, llvmlite.__version__, np.__version__, sys.version
    return digest(([*map(ast.dump, trees)], versions))


def _is_docstring(line: ast.stmt) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)


def _announce(function: Any) -> None:
    """Say what the wait is for, once for each module. Without logging set up, this is on stderr."""
    if function.__module__ not in _announced:
        _announced.add(function.__module__)
        name = f"{function.__module__}.{function.__name__}"
        logging.getLogger("gofish").warning("Compiling %s for its first use.", name)
