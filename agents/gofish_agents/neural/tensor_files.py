"""Safetensors files with versioned JSON metadata, which policies and checkpoints both are."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from gofish_env import GoFishError
from gofish_env.errors import brief
from gofish_env.io.files import StrPath, blaming, check_version, read_bytes, write_atomically

MAX_FILE_BYTES = 2**30

Tensors = Mapping[str, NDArray[np.float32]]


def _digest(tensors: Tensors) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def write_tensors(
    path: StrPath, kind: str, version: int, tensors: Tensors, about: Mapping[str, Any]
) -> None:
    arrays = {name: np.array(values, np.float32, order="C") for name, values in tensors.items()}
    header = {"format": kind, "version": version, "sha256": _digest(arrays), **about}
    write_atomically(path, safetensors.numpy.save(arrays, {"gofish": json.dumps(header)}))


def read_tensors(path: StrPath, kind: str, version: int) -> tuple[Tensors, dict[str, Any]]:
    """The tensors and the metadata. Raises `GoFishError` for a damaged, foreign or newer file."""
    data = read_bytes(path, MAX_FILE_BYTES)
    with blaming(path):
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
        if found != kind:
            raise GoFishError(f"not a {kind} file, but {brief(found)}")
        check_version(about.get("version"), version)
        if any(entry["dtype"] != "F32" or len(entry["shape"]) > 2 for _, entry in entries):
            raise GoFishError("its weights must all be float32 vectors or matrices")
        for name, entry in entries:
            if max(entry["shape"], default=0) > MAX_FILE_BYTES:  # an empty one can claim any size
                raise GoFishError(f"{brief(name)} has the impossible shape {entry['shape']}")
        tensors = {
            name: np.frombuffer(entry["data"], "<f4").reshape(entry["shape"])
            for name, entry in entries
        }
        if about.get("sha256") != _digest(tensors):
            raise GoFishError("its weights do not match their checksum: copy or download it again")
    return tensors, about
