"""What a run used besides its copied files, so that a change to any of it is noticed.

Each dependency is a key and its state: `file:PATH` and a digest, `package:NAME` and a version, or
`module:NAME` and the place where an import finds it.
"""

import contextlib
import functools
import hashlib
import importlib.machinery
import importlib.metadata
import os
import re
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from gofish_env import GoFishError
from gofish_train.bench.running.folder import MARK

OUR_PACKAGES = ("gofish_env", "gofish_agents", "gofish_train", "gofish_app")
"""Our own packages count by gofish-env's version alone, however it was installed."""
MAX_FILES_IN_A_FOLDER = 10_000

_INSTALLED = re.compile(r".*(?:site|dist)-packages[/\\]([^/\\.]+)")
_SEARCH_PATH = sys.path[0 if sys.flags.safe_path else 1 :]
"""The path that a run's process starts with, which lacks the folder of the command."""
_EDITED = "edited while the run went on"
"""A state that no file ever has, so that the run is outdated at once."""


def states(keys: Iterable[str]) -> dict[str, str]:
    """Return each dependency's state now, which is empty if it is not there."""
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


class Dependencies:
    """What one run uses: the files that some texts name, and the modules that it imports.

    Make this before the run, which is when the files are digested. They count whether the run opens
    them or not, because a library written in C or Rust opens files without Python's knowledge.

    Args:
        texts: the run's settings that are text, and the names of its opponents.
        scratch: the folder of the plug-in's copy, which the fingerprint covers already.
    """

    def __init__(self, texts: Iterable[str], scratch: Path) -> None:
        self._named = {path for text in texts for path in _paths_in(text)}
        self._scratch = scratch
        self._began = time.time()
        self._before = {file: _state("file", file) for file in self._named_files()}

    def _named_files(self) -> set[str]:
        return {file for path in self._named for file in _files_at(path)}

    def outputs(self) -> list[str]:
        """Return the named files that have appeared since the run began, such as its logs."""
        return sorted(self._named_files() - self._before.keys())

    def found(self) -> dict[str, str]:
        """Return the state of each dependency, as the run met it."""
        keys = {"package:gofish-env"}
        files = dict(self._before)
        owners = importlib.metadata.packages_distributions()
        for top, path in self._modules():
            installed = _INSTALLED.match(path)
            packages = owners.get(installed[1], []) if installed else []
            # A package that pip took from a folder may change under one version.
            if packages and not any(map(_is_from_a_folder, packages)):
                keys.update(f"package:{name}" for name in packages)
                continue
            if os.path.getmtime(path) <= self._began:
                files[path] = _state("file", path)
            elif path.startswith(tempfile.gettempdir()):
                continue  # PyTorch, for one, generates modules there
            else:
                files[path] = _EDITED
            if not installed:
                keys.add(f"module:{top}")
        return states(sorted(keys)) | {f"file:{path}": state for path, state in files.items()}

    def _modules(self) -> Iterator[tuple[str, str]]:
        """Yield the top package and file of each imported module that is not ours or Python's."""
        python = os.path.join(sysconfig.get_path("stdlib"), "")
        for name, module in list(sys.modules.items()):
            top = name.partition(".")[0]
            path = getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(path, str) or not os.path.isfile(path):
                continue
            is_pythons = path.startswith(python) and not _INSTALLED.match(path)
            is_ours = (
                top in (*OUR_PACKAGES, "__main__", "__mp_main__") and "@" not in name
            )  # see `user_code`
            if not (is_pythons or is_ours or Path(path).is_relative_to(self._scratch)):
                yield top, os.path.abspath(path)


def _paths_in(text: str) -> set[str]:
    """Return the paths that a text may mean, as it does in `model:normalize=stats.pkl`."""
    parts = {text, text.rpartition(":")[0], *re.split(r"[:,=]", text)} - {""}
    paths = {os.path.abspath(os.path.expanduser(part)) for part in parts if "\0" not in part}
    return {*paths, *(f"{path}.zip" for path in paths)} - {os.path.abspath(os.sep)}


def _files_at(path: str) -> list[str]:
    """Return a file, or all that a folder holds, with the files of any ONNX model's weights."""
    files = [path] if os.path.isfile(path) else []
    for folder, subfolders, names in os.walk(path):
        if MARK in names:  # a benchmark's own results
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__pycache__"))]
        files += [os.path.join(folder, name) for name in names]
        if len(files) > MAX_FILES_IN_A_FOLDER:
            raise GoFishError(
                f"a setting names the folder {path}, which holds over {MAX_FILES_IN_A_FOLDER:,} "
                "files to check for changes: name a smaller one"
            )
    models = [file for file in files if file.lower().endswith(".onnx")]
    return files + [weights for model in models for weights in _external_weights(model)]


def _external_weights(model: str) -> set[str]:
    import onnx

    try:
        tensors = onnx.load(model, load_external_data=False).graph.initializer
    except Exception:  # whatever reads the model will say what is wrong with it
        return set()
    entries = (entry for tensor in tensors for entry in tensor.external_data)
    locations = {entry.value for entry in entries if entry.key == "location"}
    return {os.path.join(os.path.dirname(model), location) for location in locations}


@functools.cache
def _is_from_a_folder(package: str) -> bool:
    return importlib.metadata.distribution(package).read_text("direct_url.json") is not None
