"""Moving the weights that an ONNX model keeps in other files inside it.

A model may name any path as its weights, so this reads only the files that lie beside it.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gofish_env import GoFishError
from gofish_env.errors import brief, missing_extra
from gofish_env.io import reading


def with_weights_inside(contents: bytes, find: Callable[[str], Path], limit: int) -> bytes:
    """Give the same model, naming no file. Raises `GoFishError` if it would pass `limit` bytes.

    Args:
        find: gives the path of a file that the model names, or refuses it.
    """
    if b"location" not in contents:  # most models name no file, and need no second parse
        return contents
    try:
        import onnx
        from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
    except ModuleNotFoundError:
        raise missing_extra("Reading an ONNX model's separate weights", "onnx") from None

    room = limit - len(contents)
    paths: dict[str, Path] = {}
    try:
        model = onnx.load_model_from_string(contents)
        tensors = [one for one in _tensors(model) if one.data_location == one.EXTERNAL]
        for tensor in tensors:
            place = {entry.key: entry.value for entry in tensor.external_data}
            name = place["location"]
            if name not in paths:
                paths[name] = find(name)
            tensor.raw_data = _read_part(paths[name], name, place, room, limit)
            room -= len(tensor.raw_data)
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")
    except GoFishError:
        raise
    except (DecodeError, KeyError, TypeError, ValueError):
        raise GoFishError("not an ONNX model, or a damaged one") from None
    return bytes(model.SerializeToString()) if tensors else contents


def _tensors(message: Any) -> Iterator[Any]:
    """Yield every tensor in a part of a model: in subgraphs, functions and attributes too."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors(part)


def _read_part(path: Path, name: str, place: dict[str, str], room: int, limit: int) -> bytes:
    with reading(path) as file:
        size = os.fstat(file.fileno()).st_size
        start = int(place.get("offset", 0))
        stop = start + int(place["length"]) if "length" in place else size
        if not 0 <= start <= stop <= size:
            raise GoFishError(f"its weights in {brief(name)} are cut short or damaged")
        if stop - start > room:
            raise GoFishError(
                f"with its weights it is larger than the limit of {limit / 2**20:g} MiB"
            )
        file.seek(start)
        return file.read(stop - start)


def file_beside(model: Path, name: str) -> Path:
    """Give the file of this name beside a model. A link must not lead anywhere else."""
    if not isinstance(name, str) or not name.isprintable() or not _is_beside(model, name):
        raise GoFishError(
            f"it keeps weights in {brief(name)}, and only a file beside it may be read: "
            "save it again, with its weights inside it or beside it"
        )
    if not os.path.isfile(model.parent / name):
        raise GoFishError(f"it keeps weights in {brief(name)}: put that file beside it")
    return model.parent / name


def _is_beside(model: Path, name: str) -> bool:
    folder = model.parent.resolve()
    stored_in = Path(os.path.realpath(model.parent / name)).parent
    if stored_in in (folder, model.resolve().parent):
        return True
    # In the Hugging Face cache, CACHE/REPO/snapshots/... holds only links. Each leads to
    # CACHE/REPO/blobs, or to a store of large files, CACHE/blobs/XX.
    snapshots = next((one for one in folder.parents if one.name == "snapshots"), None)
    if snapshots is None or Path(name).name != name:
        return False
    repo = snapshots.parent
    return stored_in == repo / "blobs" or stored_in.parent == repo.parent / "blobs"
