"""A user's own PyTorch module as an agent, and PyTorch's tensors as a file stores them."""

import contextlib
import dataclasses
import os
import random
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents import files
from gofish_agents.code_copies import CODE_FOLDER, import_copied
from gofish_agents.description import Description
from gofish_agents.files.tensors import opaque_type
from gofish_agents.scoring import Masks, Observations, Scores, ScoringAgent, States
from gofish_agents.user_code import import_named, wrap_user_errors
from gofish_env import GoFishError, Layout, Rules
from gofish_env.errors import brief, missing_extra
from gofish_env.io import StrPath

try:
    import torch
except ImportError:
    raise missing_extra("Playing a PyTorch model", "train") from None

_SAME_SIZED_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32}


@contextlib.contextmanager
def generators_kept() -> Iterator[None]:
    """Restore the global generators, from which a new network draws and a user's code may."""
    python = random.getstate()
    numpy = np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


def to_arrays(tensors: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """Give tensors as arrays that a file stores exactly. Those on the CPU are not copied.

    Raises `GoFishError`, naming it, for one that `to_tensors` could not give back.
    """
    return {name: _to_array(name, tensor) for name, tensor in tensors.items()}


def _to_array(name: str, tensor: object) -> NDArray[Any]:
    if not isinstance(tensor, torch.Tensor):
        raise GoFishError(f"cannot store {brief(name)}: it is not a tensor, but {brief(tensor)}")
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested or tensor.is_meta:
        raise GoFishError(
            f"cannot store {brief(name)}: it must be an ordinary dense tensor, and not a sparse, "
            "quantised, nested or meta one"
        )
    try:
        return tensor.numpy(force=True)
    except TypeError:  # NumPy lacks this type
        size = tensor.element_size()
        bits = tensor.detach().cpu().resolve_conj().view(_SAME_SIZED_INTEGERS[size]).numpy()
        return bits.view(opaque_type(str(tensor.dtype).removeprefix("torch."), size))


def to_tensors(arrays: files.Tensors) -> dict[str, torch.Tensor]:
    """Give new contiguous tensors, of the types that `to_arrays` was given."""
    return {name: _to_tensor(name, np.array(values, order="C")) for name, values in arrays.items()}


def _to_tensor(name: str, values: NDArray[Any]) -> torch.Tensor:
    if values.dtype.names is None:
        return torch.from_numpy(values)
    dtype = vars(torch).get(values.dtype.names[0])
    if not isinstance(dtype, torch.dtype) or dtype.itemsize != values.itemsize:
        raise GoFishError(f"{brief(name)} is of the type {values.dtype}, which this PyTorch lacks")
    return torch.from_numpy(values.view(f"i{values.itemsize}")).view(dtype)


class ModuleAgent(ScoringAgent):
    """This agent plays a PyTorch module that is on the CPU and in evaluation mode.

    The module maps (observations, masks) to (logits, values). One with a `state_size` also takes
    the hidden states, and returns the next ones.

    Args:
        variants: any other rules that it was trained under.
        source: names the class, which takes `(layout, **settings)`. Only with it can the agent be
            saved. A path that starts with `code-copy/` is relative to the run's folder.
    """

    has_critic = True
    _critic_may_read_masks = True

    def __init__(
        self,
        module: torch.nn.Module,
        layout: Layout,
        sample: bool = False,
        name: str = "policy",
        variants: Iterable[Rules] = (),
        *,
        provenance: Mapping[str, Any] | None = None,
        source: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        description = Description.of(layout, sample, variants, provenance=provenance)
        super().__init__(description, name, np.zeros(getattr(module, "state_size", 0), np.float32))
        self.module = module
        self.source = source
        self.settings = dict(settings or {})

    @torch.no_grad()
    def _outputs(self, observations: Observations, masks: Masks, states: States) -> Any:
        inputs = (
            [observations, masks != 0, states] if self.has_state else [observations, masks != 0]
        )
        return self.module(*map(torch.as_tensor, inputs))

    def forward(
        self, observations: Observations, masks: Masks, states: States
    ) -> tuple[Scores, States]:
        outputs = self._outputs(observations, masks, states)
        next_states = outputs[2].float().numpy() if self.has_state else states
        return outputs[0].float().numpy(), next_states

    def _values(
        self, observations: Observations, masks: Masks, states: States
    ) -> NDArray[np.float32]:
        return np.asarray(self._outputs(observations, masks, states)[1].float().numpy())

    @property
    def weights(self) -> dict[str, NDArray[Any]]:
        """These are the module's weights and buffers. They share its memory."""
        return to_arrays(self.module.state_dict())

    def metadata(self) -> dict[str, Any]:
        """Give all but the weights, as a policy file or a checkpoint holds it."""
        module = {"source": self.source, "settings": self.settings}
        return {"policy": self.description.to_json(), "module": module}

    def save(self, path: StrPath) -> None:
        """Write a policy file that names the module's source, and so loads with `trust=true`."""
        if self.source is None:
            raise GoFishError(f"{self.name} cannot be saved: the source of its module is unknown")
        files.write_policy(path, self.weights, self.metadata())


def rebuild(stored: files.StoredPolicy, path: Path, name: str) -> ModuleAgent:
    """Make the agent that the file at `path` describes. This runs its source."""
    assert stored.module is not None
    layout = stored.description.layout()
    with wrap_user_errors("cannot rebuild its module"), generators_kept():
        source = stored.module["source"]
        settings = stored.module["settings"]
        module = _imported(source, path)(layout, **settings)
        if not isinstance(module, torch.nn.Module):
            raise GoFishError(f"{source} no longer makes a PyTorch module")
        module.load_state_dict(to_tensors(stored.weights))
    agent = ModuleAgent(module.eval(), layout, name=name, source=source, settings=settings)
    agent.description = dataclasses.replace(
        stored.description, history_length=layout.history_length
    )
    return agent


def _imported(source: str, path: Path) -> Any:
    """Import a module's class, from the copy in its run's folder if it was given one."""
    folder = Path(os.path.abspath(path)).parent
    if folder.name == files.CHECKPOINTS_FOLDER:
        folder = folder.parent
    file, _, name = source.rpartition(":")
    if file.startswith(f"{CODE_FOLDER}/"):
        if not (folder / file).is_file():
            raise GoFishError(
                f"it plays from {file} in its run's folder, but there is no {folder / file}: "
                f"keep the file in that folder, or copy the run's {CODE_FOLDER} folder beside it"
            )
        return import_copied(folder, source)
    # Version 2 stored an absolute path. The run may have moved, with its source put beside it.
    beside = folder / os.path.basename(file)
    return import_named(f"{beside}:{name}" if file.endswith(".py") and beside.is_file() else source)
