"""Safetensors files with versioned JSON metadata, which policies and checkpoints both are."""

import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from gofish_env import GoFishError
from gofish_env.errors import brief
from gofish_env.io import StrPath, check_version, prefix_errors, read_bytes, write_atomically

MAX_FILE_BYTES = 2**30

Tensors = Mapping[str, NDArray[Any]]

_TYPES = {
    "F32": "<f4",
    "I64": "<i8",
    "I32": "<i4",
    "I16": "<i2",
    "I8": "i1",
    "U8": "u1",
    "BOOL": "?",
}
_MAX_AXES = 32


def _digest(tensors: Tensors, about: Mapping[str, Any]) -> str:
    """Version 1 of each format covers the tensors' names and numbers alone."""
    digest = hashlib.sha256()
    if about["version"] != 1:
        shapes = {name: [values.dtype.str, values.shape] for name, values in tensors.items()}
        digest.update(json.dumps([{**about, "sha256": None}, shapes], sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def write_tensors(
    path: StrPath, kind: str, version: int, tensors: Tensors, about: Mapping[str, Any]
) -> None:
    """Flags and the usual integers keep their type, and other numbers become float32."""
    arrays = {
        name: np.asarray(values, values.dtype if values.dtype in _TYPES.values() else "<f4", "C")
        for name, values in zip(tensors, map(np.asarray, tensors.values()), strict=True)
    }
    header = json.loads(json.dumps({**about, "format": kind, "version": version}))  # as it is read
    header["sha256"] = _digest(arrays, header)
    write_atomically(path, safetensors.numpy.save(arrays, {"gofish": json.dumps(header)}))


def read_tensors(path: StrPath, kind: str, version: int) -> tuple[Tensors, dict[str, Any]]:
    """The tensors and the metadata. Raises `GoFishError` for a damaged, foreign or newer file."""
    return read_any(path, {kind: version})


def read_any(path: StrPath, versions: Mapping[str, int]) -> tuple[Tensors, dict[str, Any]]:
    """The same for a file of any of these formats. Messages name the first."""
    data, kind = read_bytes(path, MAX_FILE_BYTES), next(iter(versions))
    with prefix_errors(path):
        try:
            entries = safetensors.deserialize(data)  # type: ignore[no-untyped-call]
            header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        except (safetensors.SafetensorError, ValueError):
            raise GoFishError(
                f"not a whole safetensors file: name a {kind} file, or if this is one, "
                "copy or download it again"
            ) from None
        try:
            about = json.loads(header["__metadata__"]["gofish"])
            found = about["format"]
        except (KeyError, TypeError, ValueError, RecursionError):
            raise GoFishError(f"not a {kind} file: it has no gofish metadata") from None
        if not isinstance(found, str) or found not in versions:
            raise GoFishError(f"not a {kind} file, but {brief(found)}")
        check_version(about.get("version"), versions[found])
        tensors = {name: _tensor(name, **entry) for name, entry in entries}
        if about.get("sha256") != _digest(tensors, about):
            raise GoFishError(
                "its weights and metadata do not match their checksum: copy or download it again"
            )
    return tensors, about


def _tensor(name: str, dtype: str, shape: list[int], data: bytes) -> NDArray[Any]:
    if dtype not in _TYPES:
        raise GoFishError(f"{brief(name)} must hold float32, integers or flags, not {dtype}")
    # An empty tensor can claim any size.
    if len(shape) > _MAX_AXES or math.prod(filter(None, shape)) > MAX_FILE_BYTES:
        raise GoFishError(f"{brief(name)} has the impossible shape {brief(shape)}")
    return np.frombuffer(data, _TYPES[dtype]).reshape(shape)
