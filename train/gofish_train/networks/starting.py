"""Starting the network that a config describes, ours or a user's, with its first weights."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import nn

from gofish_agents import Policy, load
from gofish_agents.files import CHECKPOINTS_FOLDER, read_policy
from gofish_agents.foreign.torch_modules import ModuleAgent, to_tensors
from gofish_agents.loading import stored_file
from gofish_agents.neural import NETWORKS, Network
from gofish_agents.user_code import wrap_user_errors
from gofish_env import GoFishError
from gofish_env.io import prefix_errors
from gofish_train.config.algorithms import MASKABLE_PPO
from gofish_train.config.objects import given_object
from gofish_train.config.training import Config
from gofish_train.config.values import imported, name_of
from gofish_train.networks import BuiltInNetwork, make_network
from gofish_train.networks.base import is_built_in
from gofish_train.networks.checking import check_module
from gofish_train.networks.playing import make_repeatable

Start = Policy | Mapping[str, Any]
"""This is what a network starts from: one of our policies, or a `state_dict`."""


def network_maker(
    config: Config, resumed: Mapping[str, Any], device: torch.device
) -> Callable[[], nn.Module]:
    """Return the function that makes each of a run's networks.

    Args:
        resumed: the metadata of the checkpoint to go on from. It is empty for a new run.
    """
    layout = config.layouts[0]
    start = None
    if config.start_from and not resumed:
        with prefix_errors("start_from"):
            start = _start(config)

    make: Callable[[], nn.Module]
    if config.has_own_network:
        kind = imported("network", config.network)

        def construct() -> nn.Module:
            with wrap_user_errors("cannot make it from the layout and network_settings"):
                module = kind(layout, **copy.deepcopy(config.network_settings))
            if not isinstance(module, nn.Module):
                raise GoFishError(f"it must be a torch.nn.Module, not {type(module).__name__}")
            return module

        def make() -> nn.Module:
            with prefix_errors(f"network {name_of(config.network)}"):
                module = construct()
                if not (is_built_in(module) and module.layout == layout):
                    check_module(module, construct(), layout)
                return module
    else:
        stored = resumed.get("configs_network") or resumed.get("network")
        network = Network(**stored) if stored else _network(config, start)
        is_standardised = network.conditioned or config.algorithm != MASKABLE_PPO
        layouts = config.layouts if is_standardised else ()
        make = functools.partial(make_network, network, layout, standardise_for=layouts)

    def make_started() -> nn.Module:
        module = make()
        if start is not None:
            with prefix_errors("start_from"):
                _load_start(module, start)
        make_repeatable(module)
        return module.to(device)

    return make_started


def load_weights(module: nn.Module, weights: Mapping[str, Any]) -> None:
    """Load a module's `state_dict`. Raises `GoFishError` if it is another module's."""
    arrays = {name: one for name, one in weights.items() if not isinstance(one, torch.Tensor)}
    try:
        module.load_state_dict({**weights, **to_tensors(arrays)})
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()[:300]
        raise GoFishError(f"the weights do not fit {type(module).__name__}: {cause}") from None


def device_named(name: str, local_rank: int) -> torch.device:
    """Return a worker's device. A missing one is refused, and never replaced by the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and local_rank:  # a machine's workers take its cards in turn
        name = f"cuda:{local_rank % max(torch.cuda.device_count(), 1)}"
    device = torch.device(name)
    found = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": torch.backends.mps.is_available()}
    if (device.index or 0) >= found[device.type]:
        raise GoFishError(f"PyTorch finds no device {name!r} here: set device to cpu or auto")
    return device


def _start(config: Config) -> Start:
    """Find the weights that `start_from` gives. No code is run to read them."""
    given = given_object(config.start_from)
    if isinstance(given, ModuleAgent):
        given = given.module
    if isinstance(given, nn.Module):
        return given.state_dict()
    if isinstance(given, Mapping):
        return given
    if isinstance(given, str) and (weights := _stored_modules_weights(given)):
        return weights
    agent = load(given)
    fitted = load(agent, config.layouts[0].rules)
    if not isinstance(fitted, Policy):
        raise GoFishError(
            f"{fitted.name} is not a trained policy with weights to start from: name a run, a "
            "checkpoint or a policy file, or give a state_dict"
        )
    if config.network == "conditioned-v0":  # it can take the weights for every set of rules
        return fitted.made_from or fitted
    return fitted


def _stored_modules_weights(name: str) -> Mapping[str, Any] | None:
    """Return the weights of a user's module, if the name is of its run or of a checkpoint."""
    file, _ = stored_file(name)
    if file and file.suffix == ".onnx":
        file = max((file.parent / CHECKPOINTS_FOLDER).glob("step-*.safetensors"), default=None)
    if not file or file.suffix != ".safetensors":
        return None
    stored = read_policy(file)
    return stored.weights if stored.module else None


def _network(config: Config, start: Start | None) -> Network:
    """Describe one of our networks. With no `hidden` of its own, it has the widths of its start."""
    kind = str(config.network)
    if not isinstance(start, Policy):
        return Network(kind, config.hidden or NETWORKS[kind], config.activation)
    network = Network(kind, config.hidden or start.network.hidden, config.activation)
    grows = start.network.kind == "shared-v0" and (network.recurrent or network.conditioned)
    like = network.as_shared() if grows else network
    theirs = dataclasses.replace(start.network, skips_dead_asks=False)  # only its weights are taken
    layout = config.layouts[0]
    wanted = (like, layout.name, layout.history_length)
    if (theirs, start.observation, start.history_length) != wanted:
        raise GoFishError(
            f"start_from: {start.name} is {theirs} on {start.observation}, but the config "
            f"asks for {network} on {layout.name}: make the config match"
        )
    return network


def _load_start(module: nn.Module, start: Start) -> None:
    is_its_own = isinstance(start, Mapping) and start.keys() == module.state_dict().keys()
    if isinstance(module, BuiltInNetwork) and (is_built_in(module) or not is_its_own):
        module.start_from(start)
    elif isinstance(start, Policy):
        raise GoFishError(
            f"{start.name} has no weights for a network of your own: name a run or a checkpoint "
            "that trained it, or give its state_dict"
        )
    else:
        load_weights(module, start)
