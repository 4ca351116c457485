"""Our own networks as models: they fit several layouts, and play by their compiled twins."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gofish_agents import Policy, load
from gofish_agents.neural import NETWORKS, POLICY_FILE, Network
from gofish_agents.scoring import Masks, Observations
from gofish_env import GoFishError, Layout
from gofish_env.io import prefix_errors
from gofish_train.config.algorithms import MASKABLE_PPO
from gofish_train.config.training import Config
from gofish_train.networks import BuiltInNetwork, compiled_actor, make_network
from gofish_train.networks.model import Actor, Model, Saving, Weights


def maker(
    config: Config, saved: Mapping[str, Any] | None, device: torch.device
) -> Callable[[], Model]:
    """What makes each of a run's models. `saved` is the metadata of a checkpoint to go on from."""
    start = _starting_policy(config) if config.start_from and not saved else None
    network = Network(**saved["network"]) if saved else _network(config, start)

    def make() -> Model:
        scaled = network.conditioned or config.algorithm != MASKABLE_PPO
        layouts = config.layouts if scaled else ()
        module = make_network(network, config.layouts[0], standardise_for=layouts)
        if start:
            module.start_from(start)
        return BuiltInModel(module, config, device)

    return make


class BuiltInModel(Model):
    module: BuiltInNetwork

    def __init__(self, module: BuiltInNetwork, config: Config, device: torch.device) -> None:
        super().__init__(module, config, device)
        self.reads_masks = not module.network.shared

    def policy(self, sample: bool, weights: Weights | None = None) -> Policy:
        main, layouts = self.config.main_rules, self.config.layouts
        return Policy(
            self.module.network,
            weights or self.weights(),
            layouts[0],
            sample=sample,
            table_sizes=[rules.players for rules in main],
            variants=[layout.rules for layout in layouts[len(main) :]],
            any_rules=self.config.has_random_rules,
        )

    def saving(self, provenance: Mapping[str, Any]) -> Saving:
        policy = self.policy(self.config.sample)
        policy.provenance = dict(provenance)

        def write(folder: Path) -> Path:
            policy.save(folder / POLICY_FILE)
            return folder / POLICY_FILE

        return Saving({}, {"network": vars(policy.network), "policy": policy.metadata()}, write)

    def weights(self) -> Weights:
        return self.module.weights()

    def load_weights(self, weights: Weights) -> None:
        self.module.start_from(weights)

    def at(self, layout: Layout) -> BuiltInNetwork:
        self.module.layout = layout
        return self.module

    def outputs(
        self, layout: Layout, observations: Observations, masks: Masks, states: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        seen, legal = self._inputs(observations, masks, None)
        net = self.at(layout)
        logits, values = net(seen, legal) if states is None else net.read(seen, states)
        return self._masked(logits, legal), values

    def advance(
        self, layout: Layout, observations: Observations, masks: Masks, states: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Most moves are run only for their states, so the rest of `forward` is spared."""
        later = self.at(layout).remember(torch.as_tensor(observations, device=self.device), states)
        return later, later

    def actor(self, layout: Layout) -> Actor:
        if (compiled := compiled_actor(self.at(layout), self.config.threads)) is None:
            return super().actor(layout)

        def act(observations: Observations, masks: Masks, states: Any) -> tuple[Tensor, Tensor]:
            logits, values, states[:] = compiled(observations, masks, states)
            return torch.from_numpy(logits.T.copy()), torch.from_numpy(values)

        return act


def _starting_policy(config: Config) -> Policy:
    with prefix_errors("start_from"):
        start = load(config.start_from, config.layouts[0].rules)
        if not isinstance(start, Policy):
            raise GoFishError(f"{start.name} is not a trained policy of one of our networks")
        return start.made_from if start.made_from and config.network == "conditioned-v0" else start


def _network(config: Config, start: Policy | None) -> Network:
    kind, layout = str(config.network), config.layouts[0]
    hidden = config.hidden or (start.network.hidden if start else NETWORKS[kind])
    network = Network(kind, hidden, config.activation)
    grows = (
        start and start.network.kind == "shared-v0" and (network.recurrent or network.conditioned)
    )
    like = dataclasses.replace(network, kind="shared-v0") if grows else network
    wanted = (like, layout.name, layout.history_length)
    if start and (start.network, start.observation, start.history_length) != wanted:
        raise GoFishError(
            f"start_from: {start.name} is {start.network} on {start.observation}, but the config "
            f"asks for {network} on {layout.name}: make the config match"
        )
    return network
