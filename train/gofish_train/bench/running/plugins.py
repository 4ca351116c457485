"""A user's algorithm as text, so that it can be fingerprinted, and sent to another machine."""

import ast
import functools
import json
import re
import symtable
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from gofish_env import GoFishError
from gofish_env.errors import brief, unknown
from gofish_env.io import Ambiguous, as_path, clean_key, prefix_errors, read_text
from gofish_train.bench.running.dependencies import OUR_PACKAGES

MAX_SOURCE_BYTES = 2**22
MAX_FILES = 500


def is_plugin(function: str) -> bool:
    """Return whether a config's `function` names a user's file, and not a baseline."""
    return ".py" in function or ":" in function


def name_of(function: str) -> str:
    """Return a plug-in's name in the report: its class's, or else its file's and its function's."""
    file, _, name = read_plugin(function)[0].rpartition(":")
    stem = re.sub(r"[^\w.-]+", "-", file.removesuffix(".py")).lstrip("_.-") or "algorithm"
    if name[0].isupper():
        return name[:100]
    return (stem if name == "train" else f"{stem}.{name}")[:100]


def read_plugin(function: str) -> tuple[str, dict[str, str]]:
    """Return `file.py:name` without its folder, and the text of each file that it needs.

    Those are that file and the modules beside it that it imports. Nothing is run.
    """
    if not (found := re.fullmatch(r"(.+\.py):([A-Za-z_]\w*)", function, re.DOTALL)):
        raise GoFishError(f"{brief(function)} must be file.py:function or file.py:Class")
    main = as_path(found[1])
    name = found[2]
    sources: dict[str, str] = {}
    pending = [main]
    while pending:
        path = pending.pop()
        if (key := path.relative_to(main.parent).as_posix()) in sources:
            continue
        if len(sources) == MAX_FILES:
            raise GoFishError(f"{main} imports over {MAX_FILES} files: install them as a package")
        sources[key] = read_text(path, MAX_SOURCE_BYTES)
        tree, names = _parse(path, sources[key])
        if path == main and name not in names and not _imports_everything(tree):
            with prefix_errors(main):
                raise unknown("function", name, sorted(names))
        for module in _imports(tree):
            pending += _files_of(main.parent / module)
    return f"{main.name}:{name}", dict(sorted(sources.items()))


def as_keywords(given: dict[str, Any], function: str, sources: Mapping[str, str]) -> dict[str, Any]:
    """Check a plug-in's settings, and spell each key as the function spells that parameter."""
    keywords = _keywords_of(function, sources)
    spellings = {clean_key(keyword): keyword for keyword in keywords}
    settings: dict[str, Any] = {}
    for key, value in given.items():
        keyword = key if key in keywords else spellings.get(clean_key(key), key)
        if keyword in settings:
            raise GoFishError(f"{keyword} is set twice")
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError, RecursionError):
            raise GoFishError("settings may hold text, finite numbers, lists and tables") from None
        # Only the plug-in knows whether a setting is a count.
        for text in (text for text in texts_in(value) if isinstance(text, Ambiguous)):
            thousands = text.replace(".", "")
            raise GoFishError(f"{key} is ambiguous as {text}: write {float(text)} or {thousands}")
        settings[keyword] = value
    return settings


def texts_in(value: object) -> Iterator[str]:
    """Yield the texts in a setting's value, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def _keywords_of(function: str, sources: Mapping[str, str]) -> list[str]:
    """Return a plug-in's parameters, if it is a plain `def` that names them all."""
    file, _, name = function.rpartition(":")
    for node in _parse(Path(file), sources[file])[0].body:
        if isinstance(node, ast.FunctionDef) and node.name == name:
            named = [one.arg for one in (*node.args.args, *node.args.kwonlyargs)]
            return [] if node.args.kwarg or node.decorator_list else named
    return []


@functools.lru_cache(MAX_FILES)
def _parse(path: Path, source: str) -> tuple[ast.Module, list[str]]:
    """Return a module's syntax, and the names that it binds at its top level."""
    try:
        symbols = symtable.symtable(source, path.name, "exec").get_symbols()
        bound = [one.get_name() for one in symbols if one.is_assigned() or one.is_imported()]
        return ast.parse(source), bound
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise GoFishError(f"{path} is not valid Python: {error}") from None


def _imports_everything(tree: ast.Module) -> bool:
    return any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(tree))


def _imports(tree: ast.Module) -> set[str]:
    modules = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    return {module.partition(".")[0] for module in modules}.difference(OUR_PACKAGES)


def _files_of(module: Path) -> list[Path]:
    alone = module.with_suffix(".py")
    return [alone] if alone.is_file() else sorted(module.rglob("*.py"))
