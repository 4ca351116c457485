"""Importing what a user names as `package.module:Name` or `file.py:Name`.

A file becomes a submodule of this module, under a name that holds its path and a checksum. So its
classes and functions can be pickled: another process imports that name, and runs the same file.
"""

import contextlib
import contextvars
import hashlib
import importlib.abc
import importlib.util
import os
import re
import sys
import traceback
import urllib.parse
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from gofish_env import GoFishError
from gofish_env.errors import brief, unknown
from gofish_env.io import as_path, prefix_errors

CODE_NAME = re.compile(r"(.+\.py|[A-Za-z_][\w.]*):([A-Za-z_]\w*)", re.DOTALL)

_OURS = {"gofish_env", "gofish_agents", "gofish_train", "gofish_app"}

_importing = contextvars.ContextVar[str | None]("importing", default=None)

__path__: list[str] = []


def import_named(name: str, again: bool = False) -> Any:
    """Return what `package.module:Name` or `file.py:Name` refers to. This runs the module.

    Args:
        again: run a file even if it was run before, since what it imports may have changed.
    """
    module = named_module(name, again)
    source, _, attribute = name.rpartition(":")
    if not hasattr(module, attribute):
        with prefix_errors(source):
            raise unknown("name", attribute, [key for key in vars(module) if key[0] != "_"])
    return getattr(module, attribute)


def named_module(name: str, again: bool = False) -> ModuleType:
    """Import the module of `package.module:Name` or `file.py:Name`."""
    if not (found := CODE_NAME.fullmatch(name)):
        raise GoFishError(f"{brief(name)} must be file.py:Name or package.module:Name")
    source = found[1]
    token = _importing.set(source)
    try:
        with wrap_user_errors(f"cannot import {source}"):
            is_file = source.endswith(".py")
            return _import_file(as_path(source), again) if is_file else _import(source)
    finally:
        _importing.reset(token)


def file_being_imported() -> str | None:
    """Return the file or module that `import_named` is running in this thread, if there is one."""
    return _importing.get()


def can_be_found(name: str) -> bool:
    """Return whether the file or the top package of a name exists here. Nothing is run."""
    source = name.rpartition(":")[0]
    if source.endswith(".py"):
        return os.path.isfile(as_path(source))
    top = source.partition(".")[0]
    return top in sys.modules or _is_here(top) or importlib.util.find_spec(top) is not None


@contextlib.contextmanager
def wrap_user_errors(failure: str) -> Iterator[None]:
    """Report an error in a user's code in one line, with its place. The cause stays chained."""
    try:
        yield
    except GoFishError:
        raise
    except Exception as error:
        place = ""
        for frame, line in traceback.walk_tb(error.__traceback__):
            if is_users_module(str(frame.f_globals.get("__name__")), frame.f_code.co_filename):
                file = frame.f_code.co_filename.removeprefix(os.getcwd() + os.sep)
                place = f" ({file}, line {line})"
        what = " ".join(f"{type(error).__name__}: {error}".split())
        raise GoFishError(f"{failure}: {what}{place}") from error


def is_users_module(name: str, file: str) -> bool:
    """Return whether a module is the user's own, and not ours, Python's or an installed one."""
    if name.startswith(f"{__name__}."):
        return True
    is_installed = {"site-packages", "dist-packages"} & {*Path(file).parts}
    return not is_installed and name.partition(".")[0] not in _OURS | sys.stdlib_module_names


def _is_here(module: str) -> bool:
    return os.path.isdir(module) or os.path.isfile(f"{module}.py")


def _import(module: str) -> ModuleType:
    top = module.partition(".")[0]
    if _is_here(top) and top not in sys.modules and importlib.util.find_spec(top) is None:
        _search_last(Path.cwd())  # unlike `python`, an installed command does not look there
    return importlib.import_module(module)


def _search_last(folder: Path) -> None:
    """Let imports find a folder's modules, without hiding any that are installed."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _import_file(path: Path, again: bool) -> ModuleType:
    if not os.path.isfile(path):
        raise GoFishError(f"{path} does not exist")
    name = _module_name(path.resolve(), path.read_bytes())
    if again:
        sys.modules.pop(name, None)
    return importlib.import_module(name)


def _module_name(path: Path, source: bytes) -> str:
    quoted = urllib.parse.quote(bytes(path)).replace(".", "%2E")
    return f"{__name__}.{quoted}@{hashlib.sha256(source).hexdigest()[:16]}"


class _FileImporter(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        parent, _dot, child = name.rpartition(".")
        if parent != __name__ or "@" not in child:
            return None
        path = os.fsdecode(urllib.parse.unquote_to_bytes(child.partition("@")[0]))
        return importlib.util.spec_from_file_location(name, path, loader=self)

    def exec_module(self, module: ModuleType) -> None:
        path = Path(str(module.__file__))
        source = path.read_bytes()
        if _module_name(path, source) != module.__name__:
            raise GoFishError(f"{path} has changed since it was loaded: load it again")
        _search_last(path.parent)
        exec(compile(source, path, "exec"), vars(module))


sys.meta_path.append(_FileImporter())
