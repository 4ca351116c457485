"""A policy file or a run's checkpoint as an agent, whichever kind of network it holds."""

from pathlib import Path

from gofish_agents.agent import Agent
from gofish_agents.neural import checkpoints, policy
from gofish_agents.neural.tensor_files import read_any
from gofish_env import GoFishError
from gofish_env.errors import brief
from gofish_env.io import as_flag, prefix_errors

ONNX_POLICY_FILE = "policy.onnx"
"""What a run's folder holds in place of `POLICY_FILE` if its network is a user's own. Such a run's
checkpoints hold the same model, as a tensor of bytes with this name."""

_FORMATS = {policy.FORMAT: policy.VERSION, checkpoints.CHECKPOINT: checkpoints.CHECKPOINT_VERSION}
_PLAYING = "network/"


def load_file(path: Path, sample: object = None, trust: object = False) -> Agent:
    """A checkpoint plays as the policy that its run would have saved at that step.

    Args:
        sample: overrides the setting stored in the file.
        trust: run the source of a module that could not be exported.
    """
    tensors, about = read_any(path, _FORMATS)
    with prefix_errors(path):
        sample = None if sample is None else as_flag("sample", sample)
        trust = as_flag("trust", trust)
    if ONNX_POLICY_FILE in tensors:
        from gofish_agents.foreign.onnx.models import from_bytes

        return from_bytes(tensors[ONNX_POLICY_FILE].tobytes(), str(path), {}, sample)
    is_checkpoint = about["format"] == checkpoints.CHECKPOINT
    prefix = _PLAYING if is_checkpoint else ""
    weights = {key.removeprefix(prefix): tensors[key] for key in tensors if key.startswith(prefix)}
    with prefix_errors(path):
        if isinstance(module := about.get("module"), dict):
            if not trust:
                raise GoFishError(
                    f"it plays from its source, {brief(module.get('source'))}, so loading it runs "
                    "that code. If you trust its author, add the setting trust=true"
                )
            from gofish_agents.foreign.torch_modules import rebuild

            return rebuild(path, module, weights, sample)
        if is_checkpoint:
            loaded = checkpoints.as_policy(path, about, weights)
        else:
            loaded = policy.Policy.from_metadata(about, weights)
        loaded.name = str(path)
        return loaded if sample is None else loaded.sampling(sample)
