"""Checksums of live objects, which tell whether an agent, or what it reads, has changed."""

import functools
import hashlib
import inspect
import itertools
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from gofish_agents.code_copies import CONSTANTS, CodeCopy, checksum_of, parts_of
from gofish_agents.user_code import is_users_module

CONTAINERS = (Mapping, list, tuple, set, frozenset, deque, bytearray, np.ndarray)

_NUMBERS_OF_A_TENSOR = 1024
"""A language model's weights are too many to read, and training changes nearly all of them."""


def fingerprint(whole: object, most_parts: int = 100_000) -> str:
    """Return a checksum of an object's code and data, which is the same in any process.

    The user's objects and ours count with all that they hold, nearest parts first. A library's
    object, such as a client, counts by its class and its public strings and numbers.
    """
    digest = hashlib.sha256()
    seen: dict[int, object] = {}  # each part is kept, so that no other can take its id
    pending = deque([whole])
    while pending:
        part = pending.popleft()
        if isinstance(part, (*CONSTANTS, np.generic, PurePath)):
            digest.update(part if isinstance(part, bytes) else ascii(part).encode())
        elif id(part) not in seen:
            seen[id(part)] = part
            inner = list(itertools.islice(_parts(part), most_parts))
            most_parts -= len(inner)
            digest.update(f"<{type(part).__name__} of {len(inner)}>".encode())
            pending.extend(inner)
        digest.update(b",")
    return digest.hexdigest()


def is_users(definition: type | FunctionType) -> bool:
    """Tell whether a class or a function is the user's own, and not ours or a library's."""
    name = str(definition.__module__)
    return is_users_module(name, getattr(sys.modules.get(name), "__file__", None) or "")


def _parts(value: Any) -> Iterable[object]:
    if isinstance(value, CONTAINERS):
        return _contents(value)
    if isinstance(value, ModuleType):
        is_own = is_users_module(value.__name__, getattr(value, "__file__", None) or "")
        return [checksum_of(CodeCopy(value).files) if is_own else value.__name__]
    if isinstance(value, type | FunctionType):
        return parts_of(value) if is_users(value) else [value.__qualname__]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget]
    if "__wrapped__" in getattr(value, "__dict__", ()) or isinstance(value, staticmethod):
        return [inspect.unwrap(value)]
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        is_readable = value.layout == torch.strided and not value.is_meta
        return value.detach().flatten()[:_NUMBERS_OF_A_TENSOR].tolist() if is_readable else []
    held = inspect.getattr_static(value, "__slots__", None) and object.__getstate__(value)
    attributes = getattr(value, "__dict__", {})
    if is_users(type(value)) or type(value).__module__.startswith("gofish_"):
        return [type(value), held or attributes]
    settings = {
        name: one for name, one in attributes.items() if name[0] != "_" and type(one) in CONSTANTS
    }
    weights = list(value.parameters()) if torch and isinstance(value, torch.nn.Module) else []
    return [settings, weights]


def _contents(container: Any) -> Iterable[object]:
    if isinstance(container, Mapping):
        return itertools.chain.from_iterable(container.items())
    if isinstance(container, np.ndarray):
        return container.flat if container.dtype.hasobject else [container.tobytes()]
    if isinstance(container, set | frozenset):  # whose order differs between processes
        return sorted(container, key=repr)
    return list(container)
