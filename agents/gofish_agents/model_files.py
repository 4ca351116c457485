"""A stored model as an agent, whichever kind of file holds it.

A library that only some files need, such as PyTorch, is imported when such a file is met.
"""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable
from pathlib import Path

from gofish_agents import files
from gofish_agents.agent import Agent
from gofish_agents.neural.policy import Policy
from gofish_env import GoFishError
from gofish_env.errors import brief
from gofish_env.io import as_flag, prefix_errors


def model_file(path: Path) -> Path | None:
    """Give the file that a path means, or None if there is none.

    A run's folder means its policy. Stable-Baselines3 adds `.zip` to a name, and so do we.
    """
    meanings = (path / files.POLICY_FILE, path / files.ONNX_POLICY_FILE, path, Path(f"{path}.zip"))
    return next(filter(os.path.isfile, meanings), None)


def is_model(path: Path) -> bool:
    """Tell whether a path is a run's folder or a model's file, and not a log or a report."""
    file = model_file(path) if os.path.isdir(path) else path
    return file is not None and (file.suffix.lower() in (".safetensors", ".onnx") or _is_zip(file))


def maker_of(
    path: Path, name: str, find_weights: Callable[[str], Path] | None = None
) -> Callable[..., Agent]:
    """Give the function that loads a path as an agent of this name. Its keywords are the settings.

    Args:
        find_weights: gives the files that an ONNX model names, if they are not beside it.
    """
    file = model_file(path) or path
    if os.path.isdir(file):
        raise GoFishError(
            f"{path} holds no {files.POLICY_FILE} or {files.ONNX_POLICY_FILE}: name a run's "
            "folder or a policy file"
        )
    if file.suffix == ".py":
        raise GoFishError(f"name the agent in {file} too, as {file}:Name")
    if file.suffix.lower() == ".onnx":
        from gofish_agents.foreign.onnx.models import load_onnx

        return functools.partial(load_onnx, file, name, find_weights)
    if _is_zip(file):
        from gofish_agents.foreign.sb3.archives import load_zip

        return functools.partial(load_zip, file, name)
    return functools.partial(_load_policy, file, name)


def _is_zip(path: Path) -> bool:
    """Read the first bytes, since no `.zip` is added to a name with a dot, as `ppo_lr0.001`."""
    if os.path.isfile(path) and path.suffix.lower() != ".zip":
        with contextlib.suppress(OSError), path.open("rb") as file:
            return file.read(4) == b"PK\x03\x04"
    return path.suffix.lower() == ".zip"


def _load_policy(path: Path, name: str, sample: object = None, trust: object = False) -> Agent:
    """Load a policy file, or a checkpoint as the policy that its run would have saved then.

    Args:
        sample: overrides the setting stored in the file.
        trust: run the source of a module that could not be exported.
    """
    stored = files.read_policy(path)
    with prefix_errors(path):
        trust = as_flag("trust", trust)
        if sample is not None:
            description = dataclasses.replace(stored.description, sample=as_flag("sample", sample))
            stored = stored._replace(description=description)
        if stored.module is None:
            return Policy.from_stored(stored, name)
    if stored.onnx is not None:
        from gofish_agents.foreign.onnx.models import from_bytes

        return from_bytes(stored.onnx, name, sample)
    with prefix_errors(path):
        if not trust:
            raise GoFishError(
                f"it plays from its source, {brief(stored.module.get('source'))}, so loading it "
                "runs that code. If you trust its author, add the setting trust=true"
            )
        from gofish_agents.foreign.torch_modules import rebuild

        return rebuild(stored, path, name)
