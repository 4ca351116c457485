"""Moving the weights that an ONNX model keeps in other files inside it.

onnxruntime takes such weights from memory for the main graph alone, and playing must not need the
`onnx` package. So this reads the little of protobuf's wire format that leads to a tensor.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from gofish_env import GoFishError
from gofish_env.errors import brief

_CHILDREN = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
}
"""From onnx.proto: for each message, the numbers of its fields that can hold a tensor."""
_RAW_DATA, _EXTERNAL_DATA, _DATA_LOCATION = 9, 13, 14
_VARINT, _BYTES, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}


class _Field(NamedTuple):
    number: int
    value: memoryview
    encoded: memoryview


def weight_files(model: bytes) -> list[str]:
    """The files that a model names."""
    names: dict[str, None] = {}
    _inlined(model, lambda place: names.setdefault(place["location"]) or b"")
    return list(names)


def with_weights_inside(model: bytes, files: Mapping[str, bytes], limit: int) -> bytes:
    """The same model, naming no file. Raises `GoFishError` if it would pass `limit` bytes."""
    room = limit - len(model)

    def read(place: Mapping[str, str]) -> bytes:
        nonlocal room
        name, start = place["location"], int(place.get("offset", 0))
        file = files.get(name, b"")
        stop = start + int(place["length"]) if "length" in place else len(file)
        if name not in files or not 0 <= start <= stop <= len(file):
            raise GoFishError(f"its weights in {brief(name)} are cut short or damaged")
        if (room := room - (stop - start)) < 0:
            raise too_large(limit)
        return file[start:stop]

    return _inlined(model, read)


def too_large(limit: int) -> GoFishError:
    return GoFishError(f"with its weights it is larger than the limit of {limit / 2**20:g} MiB")


def _inlined(model: bytes, read: Callable[[Mapping[str, str]], bytes]) -> bytes:
    def rewritten(message: memoryview, kind: str) -> bytes:
        fields = list(_fields(message))
        if kind != "tensor":
            children = _CHILDREN[kind]
            return b"".join(
                _encoded(number, rewritten(value, children[number])) if number in children else same
                for number, value, same in fields
            )
        if not any(field.number == _DATA_LOCATION and any(field.value) for field in fields):
            return bytes(message)
        entries = (_fields(field.value) for field in fields if field.number == _EXTERNAL_DATA)
        place = {str(key.value, "utf-8"): str(text.value, "utf-8") for key, text in entries}
        kept = [
            same for number, _, same in fields if number not in (_EXTERNAL_DATA, _DATA_LOCATION)
        ]
        return b"".join([*kept, _encoded(_RAW_DATA, read(place))])

    try:
        return rewritten(memoryview(model), "model") if b"location" in model else model
    except GoFishError:
        raise
    except (LookupError, ValueError, RecursionError):
        raise GoFishError("not an ONNX model, or a damaged one") from None


def _fields(message: memoryview) -> Iterator[_Field]:
    stop = 0
    while (first := stop) < len(message):
        tag, start = _varint(message, first)
        if tag & 7 == _VARINT:
            stop = _varint(message, start)[1]
        elif tag & 7 == _BYTES:
            size, start = _varint(message, start)
            stop = start + size
        else:
            stop = start + _FIXED_SIZES[tag & 7]
        if stop > len(message):
            raise IndexError(stop)
        yield _Field(tag >> 3, message[start:stop], message[first:stop])


def _varint(message: memoryview, start: int) -> tuple[int, int]:
    """The number at `start`, and where it ends."""
    value = 0
    for index in range(10):
        value |= (message[start + index] & 127) << 7 * index
        if message[start + index] < 128:
            return value, start + index + 1
    raise ValueError(value)


def _encoded(number: int, value: bytes) -> bytes:
    head = bytearray()
    for rest in (number << 3 | _BYTES, len(value)):
        while rest > 127:
            head.append(rest & 127 | 128)
            rest >>= 7
        head.append(rest)
    return bytes(head) + value
