"""A user's algorithm as text, so that it can be fingerprinted, and sent to another machine."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from gofish_env import GoFishError
from gofish_env._input.files import as_path, blaming, read_text
from gofish_env.errors import brief, unknown

MAX_SOURCE_BYTES, MAX_FILES = 2**22, 500


def is_plugin(function: str) -> bool:
    return ".py" in function or ":" in function


def read_plugin(function: str) -> tuple[str, dict[str, str]]:
    """`file.py:name` without its folder; and that file and the modules beside it that it imports.

    Nothing is run.
    """
    if not (found := re.fullmatch(r"(.+\.py):([A-Za-z_]\w*)", function, re.DOTALL)):
        raise GoFishError(f"{brief(function)} must be file.py:function")
    main, name = as_path(found[1]), found[2]
    sources: dict[str, str] = {}
    pending = [main]
    while pending:
        path = pending.pop()
        if (key := path.relative_to(main.parent).as_posix()) in sources:
            continue
        if len(sources) == MAX_FILES:
            raise GoFishError(f"{main} imports over {MAX_FILES} files: install them as a package")
        sources[key] = read_text(path, MAX_SOURCE_BYTES)
        tree = _parse(path, sources[key])
        if path == main and not {name, "*"} & (names := set(_names(tree))):
            with blaming(main):
                raise unknown("function", name, sorted(names))
        for module in _imports(tree):
            pending += _files_of(main.parent / module)
    return f"{main.name}:{name}", dict(sorted(sources.items()))


def _parse(path: Path, source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError) as error:
        reason = str(error).replace("<unknown>, ", "")
        raise GoFishError(f"{path} is not valid Python: {reason}") from None


def _names(node: ast.AST) -> Iterator[str]:
    """What a module binds at its top level."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.ClassDef):
            yield child.name
        elif isinstance(child, ast.alias):
            yield child.asname or child.name
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            yield child.id
        else:
            yield from _names(child)


def _imports(tree: ast.Module) -> set[str]:
    modules = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    tops = {module.partition(".")[0] for module in modules}
    return {top for top in tops if not top.startswith("gofish_")}


def _files_of(module: Path) -> list[Path]:
    alone = module.with_suffix(".py")
    return [alone] if alone.is_file() else sorted(module.rglob("*.py"))
