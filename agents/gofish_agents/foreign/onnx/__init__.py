"""ONNX models as agents."""

from gofish_agents.foreign.onnx import metadata
from gofish_agents.foreign.onnx.models import from_bytes
from gofish_agents.foreign.onnx.network import MAX_STATE, some_positions

__all__ = ["MAX_STATE", "from_bytes", "metadata", "some_positions"]
