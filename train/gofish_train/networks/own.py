"""A module of the user's own as a model. Its policy is stored as ONNX, and so plays without it."""

import copy
import functools
import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from gofish_agents.foreign import torch_modules
from gofish_agents.foreign.torch_modules import ModuleAgent
from gofish_agents.neural import CHECKPOINT, CHECKPOINT_VERSION, POLICY_FILE, read_tensors
from gofish_agents.policy_files import ONNX_POLICY_FILE
from gofish_env import GoFishError
from gofish_env.io import as_path, prefix_errors, write_atomically
from gofish_train.config.training import Config
from gofish_train.config.values import imported, name_of
from gofish_train.networks.checking import checked_module
from gofish_train.networks.exporting import Exporter
from gofish_train.networks.model import PLAYING, Model, Saving, Weights
from gofish_train.runs.folder import RunFolder


def maker(
    config: Config, saved: Mapping[str, Any] | None, device: torch.device
) -> Callable[[], Model]:
    """What makes each of a run's models. `saved` is the metadata of a checkpoint to go on from."""
    layout = config.layouts[0]
    with prefix_errors("network"):
        network = imported(config.network)
    start = _starting_weights(config) if config.start_from and not saved else None

    def make() -> Model:
        with prefix_errors(f"network {name_of(config.network)}"):
            module = checked_module(
                lambda: network(layout, **copy.deepcopy(config.network_settings)), layout
            )
            model = OwnModel(module, config, device)
            if model.state_size(layout):
                config.check_trains_a_state()
        if start:
            with prefix_errors("start_from"):
                model.load_weights(start)
        return model

    return make


class OwnModel(Model):
    def policy(self, sample: bool, weights: Weights | None = None) -> ModuleAgent:
        module = copy.deepcopy(self.module).cpu().eval()
        if weights:
            self._load(module, weights)
        return ModuleAgent(module, self.config.layouts[0], sample=sample, name="policy")

    def weights(self) -> Weights:
        return {name: one.cpu().numpy().copy() for name, one in self.module.state_dict().items()}

    def load_weights(self, weights: Weights) -> None:
        self._load(self.module, weights)

    def _load(self, module: nn.Module, weights: Weights) -> None:
        try:
            module.load_state_dict({name: torch.tensor(one) for name, one in weights.items()})
        except RuntimeError as error:
            raise GoFishError(
                f"the stored weights do not fit {name_of(self.config.network)} as it is now, with "
                f"these network_settings: {str(error).splitlines()[1].strip()[:300]}"
            ) from None

    def saving(self, provenance: Mapping[str, Any]) -> Saving:
        config, policy = self.config, self.policy(self.config.sample)
        source, _, name = name_of(config.network).rpartition(":")
        source = os.path.abspath(as_path(source)) if source.endswith(".py") else source
        described = torch_modules.describe(
            f"{source}:{name}", config.network_settings, config.layouts[0], config.sample
        )
        exported = self._exported(policy, provenance)

        def write(folder: Path) -> Path:
            if exported:
                write_atomically(folder / ONNX_POLICY_FILE, exported)
            else:
                torch_modules.save(folder / POLICY_FILE, policy.module, described, provenance)
            (folder / (POLICY_FILE if exported else ONNX_POLICY_FILE)).unlink(missing_ok=True)
            return folder / (ONNX_POLICY_FILE if exported else POLICY_FILE)

        tensors = {ONNX_POLICY_FILE: np.frombuffer(exported, np.uint8)} if exported else {}
        return Saving(tensors, {"module": described}, write, needs_trust=not exported)

    @functools.cached_property
    def _exporter(self) -> Exporter | None:
        return Exporter(self.config.layouts[0])

    def _exported(self, policy: ModuleAgent, provenance: Mapping[str, Any]) -> bytes | None:
        """None, with one warning, from the first time that it fails."""
        try:
            return self._exporter.contents(policy, provenance) if self._exporter else None
        except GoFishError as error:
            self._exporter = None
            logging.getLogger("gofish").warning(
                "Warning: %s cannot be exported to ONNX: %s\nIt trains all the same, but its "
                "policy plays only with PyTorch and its source. Name it as RUN:trust=true.",
                name_of(self.config.network),
                error,
            )
            return None


def _starting_weights(config: Config) -> Weights:
    """Those of a run's last checkpoint, or of one that is named. No code is run for them."""
    with prefix_errors("start_from"):
        path, saved = as_path(config.start_from), None
        if path.is_dir():
            saved = RunFolder(path).last_checkpoint()
        elif path.is_file() and path.name not in (POLICY_FILE, ONNX_POLICY_FILE):
            saved = read_tensors(path, CHECKPOINT, CHECKPOINT_VERSION)
        if not saved or "module" not in saved[1]:
            raise GoFishError(
                f"{config.start_from} has no weights for a network of your own: name the folder, "
                "or a checkpoint, of a run that trained it"
            )
        prefix = f"{PLAYING}/"
        return {k.removeprefix(prefix): v for k, v in saved[0].items() if k.startswith(prefix)}
