"""Copies of a user's code, which a run keeps so that a later edit cannot change it.

A copy is a folder of source files, laid out as Python imports them.
"""

import ast
import contextlib
import dataclasses
import dis
import functools
import hashlib
import importlib
import importlib.util
import inspect
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from gofish_agents.user_code import import_named, is_users_module, named_module

CODE_FOLDER = "code-copy"
"""This folder of a run holds a copy for each setting that names code, such as `network`."""
DEFINITIONS = f"definitions-python-{sys.version_info.major}.{sys.version_info.minor}.sha256"
"""This file of a copy holds a checksum of what it uses from a script or a notebook."""
DATA = "data.txt"
"""This file of a copy holds a checksum of each list, table or array that those definitions read."""
SCRIPT = "main-script.py"
"""A copy holds the script that defined its code under this name."""

CONSTANTS = (bool, int, float, complex, str, bytes, type(None))


class CodeCopy:
    """The source of a class or a function, and of the user's own modules that it imports.

    Installed libraries are left out. A script or a notebook also holds things that do not matter to
    the class, such as the number of steps, so there only the definitions that it reaches count.

    Args:
        code: the class or the function, or its name, such as `net.py:Net`.

    Attributes:
        files: each file's contents, by its path in the copy.
        main_file: the path of the file that defines the code, or None if it is not among those.
    """

    def __init__(self, code: Any) -> None:
        self.files: dict[str, bytes] = {}
        self._definitions: list[str] = []
        self._data: list[tuple[object, str]] = []
        self._seen: dict[int, object] = {}
        self._script_name = "__main__"
        if isinstance(code, str):
            module: ModuleType | None = named_module(code)
            assert module
            self._add_module(module)
        else:
            module = sys.modules.get(code.__module__) if hasattr(code, "__module__") else None
            self._add(code)
        if self._definitions:
            checksum = hashlib.sha256("\n".join(self._definitions).encode()).hexdigest()
            self.files[DEFINITIONS] = f"{checksum}\n".encode()
        path = _path_in_copy(module) if module else None
        if module and module.__name__ == "__main__" and (script := _file_of(module)):
            self._script_name = script.name
            self.files[SCRIPT] = script.read_bytes()
            path = SCRIPT
        self.main_file = path if path in self.files else None

    def files_to_keep(self) -> dict[str, bytes]:
        """Return what a run stores, once it has used the code.

        A list or a table that has changed by then is a log or a counter, and so does not count.
        """
        steady = [first for value, first in self._data if _checksum_of_data(value) == first]
        return self.files | ({DATA: "\n".join(steady).encode()} if steady else {})

    def changed_file(self, folder: Path) -> str | None:
        """Return a file that does something else in a stored copy. Comments do not count."""
        for name, contents in self.files.items():
            if not (stored := self._stored_as(name, folder)):
                continue
            if _meaning(name, stored.read_bytes()) != _meaning(name, contents):
                return self._script_name if name in (DEFINITIONS, SCRIPT) else name
        if DEFINITIONS in self.files and (folder / DATA).is_file():
            present = {checksum for _, checksum in self._data}
            if not present.issuperset((folder / DATA).read_text().split()):
                return self._script_name
        return None

    def _stored_as(self, name: str, folder: Path) -> Path | None:
        """Find the stored file to compare one of ours with.

        A script may be run one day and imported the next, or be run by another version of Python.
        There are then no definitions to compare, so the whole of it counts.
        """
        if name == SCRIPT and (folder / DEFINITIONS).is_file():
            return None
        names = [name]
        if name == self.main_file:
            names += [SCRIPT, self._script_name]
        return next((folder / one for one in names if (folder / one).is_file()), None)

    def _add(self, value: Any) -> None:
        """Add all of the user's code that a value is made of."""
        if _is_constant(value):
            self._definitions.append(repr(value))
            return
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value  # which is kept, so that no other value takes its id
        if isinstance(value, ModuleType):
            self._add_module(value)
        elif isinstance(value, functools.partial):
            for part in (value.func, *value.args, *value.keywords.values()):
                self._add(part)
        elif isinstance(value, staticmethod | classmethod):
            self._add(value.__func__)
        elif isinstance(value, property):
            self._add(value.fget)
        elif not isinstance(value, type | FunctionType):
            self._add(type(value))
            if checksum := _checksum_of_data(value):
                self._data.append((value, checksum))
        elif value.__module__ == "__main__":
            for part in parts_of(value, whole_globals=False):
                self._add(part)
        elif module := sys.modules.get(value.__module__):
            self._add_module(module)

    def _add_module(self, module: ModuleType) -> None:
        file = _file_of(module)
        path = _path_in_copy(module)
        if not file or not path or path in self.files or module.__name__ == "__main__":
            return
        if not is_users_module(module.__name__, str(file)):
            return
        self.files[path] = file.read_bytes()
        for name in _imported_names(self.files[path], module):
            if name in sys.modules:
                self._add_module(sys.modules[name])
            elif (beside := file.with_name(f"{name}.py")).is_file():  # a function imports it
                self.files.setdefault(beside.name, beside.read_bytes())


def checksum_of(files: Mapping[str, bytes]) -> str:
    """Return a checksum of what a copy's files do. A script counts by its definitions alone."""
    has_script = any(name.endswith(".sha256") for name in files)
    meanings = [
        _meaning(name, contents)
        for name, contents in sorted(files.items())
        if not (has_script and name == SCRIPT)
    ]
    return hashlib.sha256(repr(meanings).encode()).hexdigest()


def files_in(folder: Path) -> dict[str, bytes]:
    """Read the files of a stored copy."""
    paths = (path for path in folder.rglob("*") if path.suffix in (".py", ".sha256"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def import_copied(run_folder: Path, source: str) -> Any:
    """Import a name such as `code-copy/network/net.py:Net` from a run's folder.

    The copy's modules hide all others of their names while it loads, and hide none afterwards.
    """
    file, _, name = source.rpartition(":")
    top, setting, *parts = Path(file).parts
    root = (run_folder / top / setting).resolve()
    copied = {path.stem for path in root.iterdir()}

    def take_modules() -> dict[str, ModuleType]:
        names = [key for key in sys.modules if key.partition(".")[0] in copied]
        return {key: sys.modules.pop(key) for key in names}

    hidden = take_modules()
    search_path = sys.path[:]
    sys.path.insert(0, str(root))
    writes_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    importlib.invalidate_caches()
    try:
        if len(parts) == 1:
            return import_named(f"{root / parts[0]}:{name}", again=True)
        module = ".".join(parts).removesuffix(".py").removesuffix(".__init__")
        return import_named(f"{module}:{name}")
    finally:
        sys.dont_write_bytecode = writes_bytecode
        sys.path[:] = search_path
        take_modules()
        sys.modules.update(hidden)


def _file_of(module: ModuleType) -> Path | None:
    file = Path(getattr(module, "__file__", None) or "")
    return file if file.suffix == ".py" and file.is_file() else None


def _path_in_copy(module: ModuleType) -> str | None:
    """Return where an import looks for a module, such as `package/module.py`."""
    if not (file := _file_of(module)):
        return None
    if not all(part.isidentifier() for part in module.__name__.split(".")):
        return file.name  # it was named as a file
    depth = module.__name__.count(".") + 1 + (file.name == "__init__.py")
    return "/".join(file.parts[-depth:])


def _imported_names(source: bytes, module: ModuleType) -> list[str]:
    """Return every module that a source may import, with the packages above each."""
    names = [module.__name__]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (module.__package__ or not node.level):
            relative = "." * node.level + (node.module or "")
            base = importlib.util.resolve_name(relative, module.__package__)
            names += [f"{base}.{alias.name}" for alias in node.names]
    parts = [name.split(".") for name in names]
    return [".".join(one[:length]) for one in parts for length in range(1, len(one) + 1)]


def parts_of(definition: type | FunctionType, whole_globals: bool = True) -> Iterator[Any]:
    """Yield what decides the behaviour of a class or a function in a script or a notebook.

    Args:
        whole_globals: yield a global table or object whole, and not just the entries it names.
    """
    if isinstance(definition, type):
        yield from definition.__bases__
        for name, member in vars(definition).items():
            if callable(member) or not name.startswith("_"):
                yield from (name, member)
        return
    function = inspect.unwrap(definition)
    yield from function.__defaults__ or ()
    yield from (function.__kwdefaults__ or {}).values()
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # its variable has no value yet
            yield cell.cell_contents
    for code in _with_nested(function.__code__):
        yield from (code.co_code, code.co_names)
        yield from (one for one in code.co_consts if not isinstance(one, CodeType))
    for value in map(function.__globals__.get, global_names(function.__code__)):
        yield from [value] if whole_globals else _parts_read(value, function.__code__)


@functools.lru_cache(maxsize=1024)
def global_names(code: CodeType) -> tuple[str, ...]:
    """Return the globals that a function reads or sets."""
    steps = (step for one in _with_nested(code) for step in dis.get_instructions(one))
    opnames = ("LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_NAME")
    return tuple(dict.fromkeys(step.argval for step in steps if step.opname in opnames))


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


@dataclasses.dataclass
class _Entries:
    """Some entries of a table, or some attributes of an object, such as a script's `args`."""

    table: Mapping[Any, Any]
    keys: list[str]


def _parts_read(value: object, code: CodeType) -> list[Any]:
    """Return a global, or of a table or an object, only the entries that some code names."""
    if isinstance(value, dict):
        constants = (one for part in _with_nested(code) for one in part.co_consts)
        keys = [key for key in constants if isinstance(key, str) and key in value]
        return [_Entries(value, keys) if keys else value]
    if isinstance(value, ModuleType) or callable(value):
        return [value]
    attributes = getattr(value, "__dict__", {})
    keys = [name for part in _with_nested(code) for name in part.co_names if name in attributes]
    return [value, _Entries(attributes, keys)] if keys else [value]


def _checksum_of_data(value: Any) -> str | None:
    """Return a checksum of plain data, an array or a tensor, or None for anything else."""

    def as_json(part: Any) -> object:
        if isinstance(part, _Entries):
            return [part.table.get(key) for key in part.keys]
        if not hasattr(part, "__array__") or (array := np.asarray(part)).dtype.hasobject:
            raise TypeError
        return hashlib.sha256(array.tobytes()).hexdigest()

    try:
        return hashlib.sha256(json.dumps(value, default=as_json).encode()).hexdigest()
    except (TypeError, ValueError, RuntimeError):  # the last is a tensor's, if it has a gradient
        return None


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, CONSTANTS)


def _meaning(name: str, contents: bytes) -> object:
    """Return a Python file without its comments, docstrings and layout."""
    if not name.endswith(".py"):
        return contents
    try:
        tree = ast.parse(contents)
    except SyntaxError:
        return contents
    for node in ast.walk(tree):
        has_body = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if has_body and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
    return ast.unparse(tree)
