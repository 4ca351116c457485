"""The fingerprint that keeps stale machine code from running.

numba keys its cache on a function's own file and name, so it misses a change to a callee or a
constant elsewhere. Every source that a function could reach is hashed, however it was imported.
"""

import functools
import hashlib
import importlib.util
from pathlib import Path

import numba


def fingerprint(module: str) -> str:
    """A hash of all that can change the machine code of a function in `module`."""
    home = module.partition(".")[0]
    reachable = [home] if home == "gofish_env" else [home, "gofish_agents", "gofish_env"]
    checked = bool(vars(numba.config)["BOUNDSCHECK"])
    return hashlib.sha256(repr((*map(_sources, reachable), checked)).encode()).hexdigest()[:12]


@functools.cache
def _sources(package: str) -> str:
    """A hash of a package's Python files. A lone script has none but its own, which numba sees."""
    spec = None if package == "__main__" else importlib.util.find_spec(package)
    digest = hashlib.sha256()
    for folder in map(Path, (spec and spec.submodule_search_locations) or ()):
        for path in filter(Path.is_file, sorted(folder.rglob("*.py"))):
            digest.update(bytes(path.relative_to(folder)) + b"\0" + path.read_bytes())
    return digest.hexdigest()
