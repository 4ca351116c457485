"""Safetensors files with versioned JSON metadata and a checksum, which keep every type exactly.

There is no limit on their size. Writing copies no contiguous tensor, and reading holds only the
tensors that are asked for.
"""

import contextlib
import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray

from gofish_env import GoFishError
from gofish_env.errors import brief
from gofish_env.io import StrPath, check_version, prefix_errors, reading, replacing

Tensors = Mapping[str, NDArray[Any]]

_TYPES = {
    "BOOL": np.dtype("?"),
    **{f"F{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    **{f"I{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"U{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
}
"""These are the types that safetensors gives to NumPy. A tensor of any other is stored as bytes,
along one more axis, and the metadata's `types` names its type."""
_TYPE_NAMES = {dtype: name for name, dtype in _TYPES.items()}

_MAX_AXES = 32
_MAX_EMPTY_SIZE = 2**40
_MAX_HEADER_BYTES = 10**8
"""This limit is the safetensors library's."""


def opaque_type(name: str, size: int) -> np.dtype[Any]:
    """Give the NumPy type that carries one that NumPy lacks, such as `bfloat16`, as its bytes."""
    return np.dtype([(name, f"V{size}")])


def write_tensors(
    path: StrPath, kind: str, version: int, tensors: Tensors, about: Mapping[str, Any]
) -> None:
    """Write a file in one step. Raises `GoFishError`, naming it, for what could not be read back.

    Args:
        kind: the name of the format.
        about: the metadata, which JSON must be able to hold.
    """
    arrays = {}
    types = {}
    for name, values in tensors.items():
        arrays[name], type_name = _storable(name, np.asarray(values, order="C"))
        if type_name:
            types[name] = type_name
    stored = {key: value for key, value in about.items() if key != "types"}
    stored |= {"format": kind, "version": version} | ({"types": types} if types else {})
    stored = json.loads(json.dumps(stored))  # the checksum is of the metadata as it will be read
    digest = _start_digest(stored, {name: (one.dtype, one.shape) for name, one in arrays.items()})
    for name in sorted(arrays):
        _add_to_digest(digest, name, arrays[name])
    stored["sha256"] = digest.hexdigest()
    _write(path, arrays, {"gofish": json.dumps(stored)})


def _storable(name: str, values: NDArray[Any]) -> tuple[NDArray[Any], str | None]:
    """Give the array to store and, if that is its bytes, the name of its type."""
    dtype = values.dtype
    if dtype in _TYPE_NAMES and values.ndim <= _MAX_AXES:
        return values, None
    type_name = dtype.names[0] if dtype.names else dtype.name
    if values.ndim >= _MAX_AXES or dtype != _named_type(type_name, dtype.itemsize):
        raise GoFishError(f"cannot store {brief(name)}, a {values.ndim}-axis array of {dtype}")
    return values[..., None].view(np.uint8), type_name


def _named_type(name: str, size: int) -> np.dtype[Any]:
    return np.dtype(name) if name in ("complex64", "complex128") else opaque_type(name, size)


def _write(path: StrPath, arrays: Tensors, metadata: dict[str, str]) -> None:
    """Stream a header and then each array.

    The library's `save` would hold two more copies of the whole file, and its `save_file` makes a
    scratch file of its own, which a killed run would leave behind.
    """
    names = sorted(arrays, key=lambda name: (-arrays[name].itemsize, name))  # keeps each aligned
    entries: dict[str, Any] = {"__metadata__": metadata}
    start = 0
    for name in names:
        values = arrays[name]
        entries[name] = {
            "dtype": _TYPE_NAMES[values.dtype],
            "shape": values.shape,
            "data_offsets": (start, start + values.nbytes),
        }
        start += values.nbytes
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    if len(header) > _MAX_HEADER_BYTES:
        raise GoFishError(f"cannot write {path}: its metadata is over safetensors' limit of 100 MB")
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for name in names:
            file.write(arrays[name].reshape(-1).data)


def read_tensors(
    path: StrPath, prefixes: Mapping[str, tuple[str, ...]], newest: int
) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    """Give a file's tensors and metadata. Raises `GoFishError` if it is damaged, foreign or newer.

    Args:
        prefixes: for each format that the file may have, how the names of the tensors to keep
            begin. Messages name the first format.
        newest: the newest version that the caller can read.
    """
    kind = next(iter(prefixes))
    with reading(path) as opened, prefix_errors(path), _safetensors(opened.name, kind) as file:
        try:
            about = json.loads(file.metadata()["gofish"])
            found = about["format"]
        except (KeyError, TypeError, ValueError, RecursionError):
            raise GoFishError(f"not a {kind} file: it has no gofish metadata") from None
        if not isinstance(found, str) or found not in prefixes:
            raise GoFishError(f"not a {kind} file, but {brief(found)}")
        check_version(about.get("version"), newest)
        names = sorted(file.keys())
        digest = _start_digest(about, {name: _type_and_shape(file, name) for name in names})
        tensors = {}
        for name in names:
            values = file.get_tensor(name)
            _add_to_digest(digest, name, values)
            if name.startswith(prefixes[found]):
                tensors[name] = values
        if about.get("sha256") != digest.hexdigest():
            raise GoFishError(
                "its weights and metadata do not match their checksum: copy or download it again"
            )
        return _with_own_types(tensors, about.pop("types", {})), about


@contextlib.contextmanager
def _safetensors(path: str, kind: str) -> Iterator[Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield file
    except safetensors.SafetensorError:
        raise GoFishError(
            f"not a whole safetensors file: name a {kind} file, or if this is one, "
            "copy or download it again"
        ) from None


def _type_and_shape(file: Any, name: str) -> tuple[np.dtype[Any], list[int]]:
    entry = file.get_slice(name)
    dtype, shape = entry.get_dtype(), entry.get_shape()
    if dtype not in _TYPES:
        raise GoFishError(f"{brief(name)} must hold floats, integers or flags, not {dtype}")
    # An empty tensor can claim any size.
    if len(shape) > _MAX_AXES or math.prod(filter(None, shape)) > _MAX_EMPTY_SIZE:
        raise GoFishError(f"{brief(name)} has the impossible shape {brief(shape)}")
    return _TYPES[dtype], shape


def _with_own_types(tensors: Tensors, types: Any) -> dict[str, NDArray[Any]]:
    """Turn the tensors that were stored as bytes back into their own types."""
    try:
        return {
            name: values.view(_named_type(types[name], values.shape[-1]))[..., 0]
            if name in types
            else values
            for name, values in tensors.items()
        }
    except (LookupError, TypeError, ValueError):
        raise GoFishError("the metadata's 'types' is damaged") from None


def _start_digest(about: Mapping[str, Any], entries: Mapping[str, tuple[Any, Any]]) -> Any:
    digest = hashlib.sha256()
    if about["version"] != 1:  # whose checksum covers the tensors' names and numbers alone
        shapes = {name: [dtype.str, shape] for name, (dtype, shape) in entries.items()}
        digest.update(json.dumps([{**about, "sha256": None}, shapes], sort_keys=True).encode())
    return digest


def _add_to_digest(digest: Any, name: str, values: NDArray[Any]) -> None:
    digest.update(name.encode())
    digest.update(values.reshape(-1).data)
