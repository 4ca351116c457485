"""What a run really used besides its copied files, so that a change to any of it is noticed.

Each dependency is a key and its state: `file:PATH` and a digest, `package:NAME` and a version, or
`module:NAME` and the place where an import finds it.
"""

import contextlib
import hashlib
import importlib.machinery
import importlib.metadata
import importlib.util
import os
import re
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

OUR_PACKAGES = ("gofish_env", "gofish_agents", "gofish_train", "gofish_app")
"""They count by gofish-env's version alone, however it was installed."""

_INSTALLED = re.compile(r".*(?:site|dist)-packages[/\\]([^/\\.]+)")
_CACHES = (".pyc", ".nbi", ".nbc")
_SEARCH_PATH = sys.path[0 if sys.flags.safe_path else 1 :]
"""As a worker starts with it, so without the folder of the command."""


def states(keys: Iterable[str]) -> dict[str, str]:
    """Each one's state now, which is empty if it is not there."""
    return {key: _state(*key.split(":", 1)) for key in keys}


def _state(kind: str, name: str) -> str:
    with contextlib.suppress(OSError, importlib.metadata.PackageNotFoundError):
        if kind == "package":
            return importlib.metadata.version(name)
        if kind == "module":
            folders = [*filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep)), *_SEARCH_PATH]
            if spec := importlib.machinery.PathFinder.find_spec(name, folders):
                return os.path.abspath(
                    spec.origin or next(iter(spec.submodule_search_locations or ()), "")
                )
        elif os.path.isfile(name):
            with open(name, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


class Recorder:
    """Listens for the rest of this process's life. A file is digested as it is first used.

    Args:
        scratch: the folder of the plug-in's copy, which the fingerprint covers.
        data: files and folders whose reading counts, as all running of code does.
    """

    def __init__(self, scratch: Path, data: Iterable[str]) -> None:
        specs = filter(None, map(importlib.util.find_spec, OUR_PACKAGES))
        ours = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
        ignored = (*ours, str(scratch), sysconfig.get_path("stdlib"), "/proc", "/sys")
        self._ignored = tuple(os.path.join(os.path.abspath(folder), "") for folder in ignored)
        self._data = tuple(map(os.path.abspath, data))
        self._began, self._temporary = time.time(), tempfile.gettempdir()
        self._files: dict[str, str] = {}
        sys.addaudithook(self._hear)

    @contextlib.contextmanager
    def counting_every_read(self) -> Iterator[None]:
        data, self._data = self._data, ("",)
        yield
        self._data = data

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            self._note(getattr(arguments[0], "co_filename", None), is_code=True)
        elif event == "import":  # which names a file only for a compiled extension
            self._note(arguments[1], is_code=True)
        elif event == "open" and self._data and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self._note(arguments[0], is_code=False)

    def _note(self, name: object, is_code: bool) -> None:
        if not isinstance(name, str | os.PathLike) or not os.path.isfile(name):
            return
        path = os.path.abspath(name)
        if path in self._files or path.startswith(self._ignored) or _INSTALLED.match(path):
            return
        if not is_code and (path.endswith(_CACHES) or not path.startswith(self._data)):
            return
        is_new = os.path.getmtime(path) > self._began
        if not (is_new and (not is_code or path.startswith(self._temporary))):  # the run made it
            self._files[path] = ""  # digesting it comes back here
            self._files[path] = _state("file", path)

    def found(self) -> dict[str, str]:
        """A package that pip took from a folder may change under one version, so is its files."""
        self._data, owners = (), importlib.metadata.packages_distributions()
        keys, packages = {"package:gofish-env"}, dict[str, list[str]]()
        for name, module in list(sys.modules.items()):
            path = getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(path, str):
                continue
            if os.path.abspath(path) in self._files:
                keys.add(f"module:{name.partition('.')[0]}")
            elif (installed := _INSTALLED.match(path)) and installed[1] not in OUR_PACKAGES:
                packages.setdefault(installed[1], []).append(path)
        for top, paths in packages.items():
            if "gofish-env" in (names := owners.get(top, [])):
                continue
            if names and not any(map(_is_from_a_folder, names)):
                keys.update(f"package:{name}" for name in names)
            else:
                keys.update(f"file:{path}" for path in paths)
        return states(sorted(keys)) | {f"file:{path}": one for path, one in self._files.items()}


def _is_from_a_folder(package: str) -> bool:
    return importlib.metadata.distribution(package).read_text("direct_url.json") is not None
