"""Old names, which go once the trainer has moved to `gofish_agents.files`."""

from gofish_agents.files import ONNX_POLICY_FILE as ONNX_POLICY_FILE
