"""An ONNX file and the weights beside it, read into memory and run by onnxruntime."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from gofish_agents.foreign.onnx.external_data import too_large, weight_files, with_weights_inside
from gofish_env import GoFishError
from gofish_env.errors import brief, missing_extra
from gofish_env.io import prefix_errors, read_bytes

# Unless this is set when it starts, onnxruntime reports its use to its makers over the network.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
try:
    import onnxruntime
except ModuleNotFoundError:
    raise missing_extra("Playing an ONNX model", "onnx") from None

MAX_BYTES = 2**30
"""For a model and its weights together."""

_LIBRARY_DETAIL = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(cc|h):\d+ (.*?\) (const )?)?"
)


class OnnxFile:
    """onnxruntime gets bytes and never a path. So it opens no file that a model names, and a copy
    in another process plays the same weights, whatever has become of the file."""

    def __init__(self, contents: bytes, weights: Mapping[str, bytes]) -> None:
        self.contents = with_weights_inside(contents, weights, MAX_BYTES)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # it would print each error as well as raise it
        options.add_session_config_entry("session.load_model_format", "ONNX")
        # It would look for weights that we did not give it in the working directory.
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", os.devnull
        )
        with _wrap_onnx_errors("not an ONNX model that onnxruntime can load, or a damaged one"):
            self._session = onnxruntime.InferenceSession(
                self.contents,
                options,
                ["CPUExecutionProvider"],
                enable_fallback=0,
                read_config_from_model=0,
            )
            self.inputs = {one.name: (one.type, one.shape) for one in self._session.get_inputs()}
            self.outputs: list[str] = [one.name for one in self._session.get_outputs()]
            self.properties: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def run(self, outputs: list[str], inputs: dict[str, NDArray[Any]]) -> list[Any]:
        with _wrap_onnx_errors("onnxruntime could not run it"):
            return list(self._session.run(outputs, inputs))

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxFile, (self.contents, {})

    def __deepcopy__(self, memo: object) -> "OnnxFile":
        return self  # nothing in it changes, and threads may share a session


@contextlib.contextmanager
def _wrap_onnx_errors(failure: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors have no narrower base
        cause = _LIBRARY_DETAIL.sub("", " ".join(str(error)[:4000].split()))
        cause = "".join(filter(str.isprintable, cause))
        raise GoFishError(f"{failure}: {cause[:300]}") from None


def read_model(
    path: Path, find: Callable[[str], Path] | None = None
) -> tuple[bytes, dict[str, bytes]]:
    """A model, and the files of weights that it names. They are beside it, unless `find` says."""
    contents = read_bytes(path, MAX_BYTES)
    weights, room = dict[str, bytes](), MAX_BYTES - len(contents)
    with prefix_errors(path):
        for name in weight_files(contents):
            file = find(name) if find else _beside(path, name)
            if (room := room - file.stat().st_size) < 0:
                raise too_large(MAX_BYTES)
            weights[name] = read_bytes(file, MAX_BYTES)
    return contents, weights


def _beside(path: Path, name: str) -> Path:
    # A download cache links both files into one other folder.
    file, folders = path.parent / name, (path.parent.resolve(), path.resolve().parent)
    if not name.isprintable() or Path(os.path.realpath(file)).parent not in folders:
        raise GoFishError(
            f"it keeps weights in {brief(name)}, and only a file beside it may be read: "
            "save it again, with its weights inside it or beside it"
        )
    if not os.path.isfile(file):
        raise GoFishError(f"it keeps weights in {brief(name)}: put that file beside it")
    return file
