"""An ONNX model in memory, run by onnxruntime."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from gofish_env import GoFishError
from gofish_env.errors import missing_extra

# Unless this is set when it starts, onnxruntime reports its use to its makers over the network.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
try:
    import onnxruntime
except ModuleNotFoundError:
    raise missing_extra("Playing an ONNX model", "onnx") from None

_LIBRARY_DETAIL = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(cc|h):\d+ (.*?\) (const )?)?"
)


class Session:
    """A session gives onnxruntime a model's bytes, and never its path.

    So it opens no file that a model names, and a copy in another process plays the same weights,
    whatever has become of the file.
    """

    def __init__(self, contents: bytes) -> None:
        self.contents = contents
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
        """Give these outputs for these inputs. Raises `GoFishError` if the model fails."""
        with _wrap_onnx_errors("onnxruntime could not run it"):
            return list(self._session.run(outputs, inputs))

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, (self.contents,)

    def __deepcopy__(self, memo: object) -> "Session":
        return self  # nothing in it changes, and threads may share a session


@contextlib.contextmanager
def _wrap_onnx_errors(failure: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors have no narrower base
        cause = _LIBRARY_DETAIL.sub("", " ".join(str(error)[:4000].split()))
        cause = "".join(filter(str.isprintable, cause))
        raise GoFishError(f"{failure}: {cause[:300]}") from None
