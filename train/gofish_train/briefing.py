"""What rank 0 tells the other workers before training, since they may not see the run's folder."""

import io
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gofish_env import GoFishError
from gofish_train.config.training import Config
from gofish_train.distributed.group import WorkerGroup
from gofish_train.learner import Checkpoint
from gofish_train.runs.code import RunCode, names_code


class Briefing(NamedTuple):
    """Rank 0's settings, a checksum of its code for each, and any checkpoint to go on from."""

    settings: dict[str, Any]
    checksums: dict[str, str]
    checkpoint: Checkpoint | None


def send(
    workers: WorkerGroup, config: Config, code: RunCode, checkpoint: Checkpoint | None
) -> None:
    """Send the briefing from rank 0, as JSON and arrays."""
    if workers.count == 1:
        return
    about = checkpoint.about if checkpoint else None
    workers.broadcast(json.dumps([config.to_table(), code.checksums(), about]).encode())
    arrays = io.BytesIO()
    tensors: dict[str, Any] = checkpoint.tensors if checkpoint else {}
    np.savez(arrays, **tensors)
    workers.broadcast(arrays.getvalue())


def receive(workers: WorkerGroup) -> Briefing:
    """Receive the briefing at any other rank. Nothing in it is run or unpickled."""
    settings, checksums, about = json.loads(workers.broadcast(b""))
    tensors = dict(np.load(io.BytesIO(workers.broadcast(b"")), allow_pickle=False))
    return Briefing(settings, checksums, Checkpoint(tensors, about) if about else None)


def checked_config(briefing: Briefing, own: Config | None, resumed: Path | None) -> Config:
    """Return the config to train by. A rank runs only the code that its own config names.

    Args:
        own: the config that this rank was given, if any.
        resumed: the folder that it was told to resume, whose copy of the code it may use.
    """
    # Only rank 0 measures the policy, so no other rank loads `eval_opponents`.
    first = Config(**briefing.settings).replace(eval_opponents=[])
    if own is None:
        if name := names_code(first):
            raise GoFishError(
                f"rank 0's config names the code {name}, and a rank runs only what its own config "
                "names: give every machine the config, or the run's folder"
            )
        own = first
    code = RunCode(own.replace(eval_opponents=[]), resumed)
    own = code.completed_config.replace(workers=first.workers)
    if changes := own.differences(first):
        raise GoFishError(f"every rank needs rank 0's config, but {min(changes)} differs")
    for setting, checksum in code.checksums().items():
        if briefing.checksums.get(setting, checksum) != checksum:
            raise GoFishError(f"every rank needs rank 0's files, but that of its {setting} differs")
    return code.loaded(own)
