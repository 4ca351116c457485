"""A user's own PyTorch module as an agent, and the file of one that cannot be exported."""

import contextlib
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.foreign.models import ModelAgent
from gofish_agents.neural.policy import FORMAT, VERSION
from gofish_agents.neural.tensor_files import Tensors, write_tensors
from gofish_agents.user_code import import_named, wrap_user_errors
from gofish_env import GoFishError, Layout, Rules
from gofish_env.errors import missing_extra
from gofish_env.io import StrPath
from gofish_env.rules import rules_from_table

try:
    import torch
except ImportError:
    raise missing_extra("Playing a PyTorch model", "train") from None


@contextlib.contextmanager
def generators_kept() -> Iterator[None]:
    """Building a network draws from the global generators, and a user's code may."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


class ModuleAgent(ModelAgent):
    """Plays a module that is on the CPU and in evaluation mode.

    The module maps (observations, masks) to (logits, values). One with a `state_size` also takes
    the hidden states, and returns the next ones.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        layout: Layout,
        sample: bool = False,
        name: str = "policy",
        variants: Sequence[Rules] = (),
    ) -> None:
        size = getattr(module, "state_size", 0)
        state = np.zeros(size, np.float32) if size else None
        super().__init__(self._forward, layout, sample, name, state, variants)
        self.module = module

    @torch.no_grad()
    def _forward(self, observations: NDArray[Any], masks: NDArray[Any], *states: Any) -> Any:
        inputs = map(torch.as_tensor, (observations, masks != 0, *states))
        logits, _, *later = self.module(*inputs)
        return (logits.numpy(), later[0].numpy()) if states else logits.numpy()


def describe(
    source: str,
    settings: Mapping[str, Any],
    layout: Layout,
    sample: bool,
    variants: Sequence[Rules] = (),
) -> dict[str, Any]:
    """A file's `module` metadata. `source` names a class that takes (layout, **settings)."""
    return {
        "source": source,
        "settings": dict(settings),
        "rules": vars(layout.rules),
        "variants": list(map(vars, variants)),
        "observation": layout.name,
        "history_length": layout.history_length,
        "sample": sample,
    }


def save(
    path: StrPath,
    module: torch.nn.Module,
    described: Mapping[str, Any],
    provenance: Mapping[str, Any],
) -> None:
    """Write a policy file that names its module's source, and so loads only with `trust=true`."""
    weights = {
        name: (values.float() if values.is_floating_point() else values).cpu().numpy()
        for name, values in module.state_dict().items()
    }
    write_tensors(path, FORMAT, VERSION, weights, {"module": described, "provenance": provenance})


def rebuild(
    path: Path, described: Mapping[str, Any], weights: Tensors, sample: bool | None
) -> ModuleAgent:
    """The agent that a file describes. This runs its source."""
    with wrap_user_errors("cannot rebuild its module"), generators_kept():
        rules = rules_from_table(described["rules"])
        layout = Layout(rules, described["observation"], described["history_length"])
        module = import_named(_found(described["source"], path))(layout, **described["settings"])
        if not isinstance(module, torch.nn.Module):
            raise GoFishError(f"{described['source']} no longer makes a PyTorch module")
        module.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
        variants = list(map(rules_from_table, described["variants"]))
        changed = sample not in (None, described["sample"])
    name = f"{path}:sample={str(sample).lower()}" if changed else str(path)
    return ModuleAgent(module.eval(), layout, described["sample"] != changed, name, variants)


def _found(source: str, path: Path) -> str:
    """A run may have moved, so a copy of the source in its folder comes first."""
    file, _, name = source.rpartition(":")
    folder = path.parent.parent if path.parent.name == "checkpoints" else path.parent
    copy = folder / os.path.basename(file)
    return f"{copy}:{name}" if file.endswith(".py") and copy.is_file() else source
