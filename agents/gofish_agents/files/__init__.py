"""Policy files and checkpoints: one reader, one writer, and the upgrades of their old forms."""

from gofish_agents.files.policies import (
    CHECKPOINTS_FOLDER,
    ONNX_POLICY_FILE,
    POLICY_FILE,
    POLICY_GROUP,
    StoredPolicy,
    read_checkpoint,
    read_policy,
    write_checkpoint,
    write_policy,
)
from gofish_agents.files.tensors import Tensors

__all__ = [
    "CHECKPOINTS_FOLDER",
    "ONNX_POLICY_FILE",
    "POLICY_FILE",
    "POLICY_GROUP",
    "StoredPolicy",
    "Tensors",
    "read_checkpoint",
    "read_policy",
    "write_checkpoint",
    "write_policy",
]
