"""One of our own networks as an agent. It plays in compiled code, without PyTorch."""

import copy
import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents import files
from gofish_agents.agent import check_turn
from gofish_agents.description import Description
from gofish_agents.fitting import FittedAgents
from gofish_agents.neural import conditioned, critic, inference, single_view
from gofish_agents.neural.networks import Network, Weights
from gofish_agents.scoring import (
    Masks,
    Observations,
    Probs,
    Scores,
    ScoringAgent,
    States,
    as_observations,
)
from gofish_env import GoFishError, Layout, Rules, View
from gofish_env.errors import brief
from gofish_env.io import StrPath, as_flag, prefix_errors
from gofish_env.rules import MAX_PLAYERS


class Policy(ScoringAgent):
    """A policy is one of our networks with its weights, as `train` returns and `load` reads it.

    Args:
        layout: the rules and the observation that it was trained on.
        sample: draw each action from the network's distribution, instead of taking the best.
        table_sizes: every number of players that it was trained with, if more than the rules'.
        variants: any other rules that it was trained under.
        any_rules: whether it was trained under rules drawn from all that there are.
        provenance: anything that JSON can hold about how it was made.

    Attributes:
        made_from: the conditioned policy, if this one is what that becomes under some rules.

    Example:
        ```python
        policy = gofish_agents.load("champion", "classic")
        step = gofish_env.Batch("classic", 8, seed=0).observe()
        scores, _ = policy.forward(step.observation, step.action_mask, policy.first_states(8))
        values = policy.values(step.observation)
        ```
    """

    thread_safe = True

    def __init__(
        self,
        network: Network,
        weights: Weights,
        layout: Layout,
        *,
        sample: object = False,
        table_sizes: Iterable[int] = (),
        variants: Iterable[Rules] = (),
        any_rules: object = False,
        provenance: Mapping[str, Any] | None = None,
        name: str = "policy",
    ) -> None:
        others = [*(layout.rules.replace(players=size) for size in table_sizes), *variants]
        description = Description.of(layout, sample, others, any_rules, provenance)
        if (description.variants or description.any_rules) and not network.shared:
            raise GoFishError(f"a {network.kind} network is trained under one set of rules")
        super().__init__(description, name, _first_state(network, description))
        self.rules: Rules = layout.rules
        self.network = network
        self.weights = {key: np.array(values, np.float32) for key, values in weights.items()}
        network.check(layout, self.weights)
        self.has_critic = critic.has_critic(network, layout, self.weights)
        # The compiled loop numbers actions as the engine does, and would pass over a subclass.
        self.compiled = type(self) is Policy and not layout.renumbers
        self.made_from: Policy | None = None
        self._fits_any_table = network.shared
        self._layout = layout
        self._fitted = FittedAgents[Policy]()

    @classmethod
    def load(cls, path: StrPath, sample: object = None) -> "Policy":
        """Read a policy file or a checkpoint. `sample` overrides the setting stored in it."""
        stored = files.read_policy(path)
        with prefix_errors(path):
            policy = cls.from_stored(stored, str(path))
            return policy if sample is None else policy.sampling(sample)

    @classmethod
    def from_stored(cls, stored: files.StoredPolicy, name: str) -> "Policy":
        """Make the policy that `files.read_policy` has read."""
        if stored.network is None:
            raise GoFishError("it holds a user's own network: use gofish_agents.load")
        for key in stored.network.keys() - Network.__dataclass_fields__:
            raise GoFishError(
                f"the metadata's 'network' has {brief(key)}, which this release does not know: "
                "the file is damaged, or you need to upgrade gofish-env"
            )
        for key, values in stored.weights.items():
            if values.dtype.kind not in "fiub":
                raise GoFishError(f"{brief(key)} must hold real numbers, not {values.dtype}")
        about = stored.description
        return cls(
            Network(**stored.network),
            stored.weights,
            about.layout(),
            sample=about.sample,
            variants=about.variants,
            any_rules=about.any_rules,
            provenance=about.provenance,
            name=name,
        )

    def metadata(self) -> dict[str, Any]:
        """Give all but the weights, as a policy file or a checkpoint holds it."""
        return {"policy": self.description.to_json(), "network": dataclasses.asdict(self.network)}

    def save(self, path: StrPath) -> None:
        """Write a policy file, which replaces any that is there in one step."""
        files.write_policy(path, self.weights, self.metadata())

    def sampling(self, sample: object) -> "Policy":
        """Give a copy of this policy that samples its actions, or one that takes its best."""
        other = self._copy()
        other.sample = as_flag("sample", sample)
        if other.sample != self.sample:
            other.name = f"{self.name}:sample={str(other.sample).lower()}"
        return other

    def skipping_dead_asks(self) -> "Policy":
        """Give a copy that makes no ask that is certain to fail, once there is nothing to draw.

        A network that has no memory can otherwise repeat such an ask until the game stalls.
        """
        other = self._copy()
        other.network = dataclasses.replace(self.network, skips_dead_asks=True)
        other.network.check(self._layout, self.weights)
        other.made_from = self.made_from and self.made_from.skipping_dead_asks()
        vars(other).pop("_packed", None)
        return other

    def is_trained_for(self, rules: Rules) -> bool:
        """Say whether these rules are among those that the policy was trained under."""
        made_from = self.made_from or self
        return self.description.covers(rules) and made_from.description.covers(rules)

    def _under(self, rules: Rules) -> Any:
        """Give a copy for these rules. A conditioned network becomes a shared one."""
        is_own = rules is self._layout.rules or rules == self._layout.rules
        if is_own and not self.network.conditioned:
            return self
        fitted = self._fitted.get(rules, self._fit, self.name)
        if fitted.sample != self.sample:  # it has been set since
            self._fitted = FittedAgents()
            return self._under(rules)
        return fitted

    def _fit(self, rules: Rules) -> "Policy":
        if not self.network.conditioned:
            fitted = self._copy()
            fitted._layout = self.layout(rules)
            fitted._checked_rules = rules
            vars(fitted).pop("_packed", None)
            return fitted
        fitted = Policy(
            self.network.as_shared(),
            conditioned.under(self.network.hidden, self.weights, rules),
            self.layout(rules),
            sample=self.sample,
            provenance=self.provenance,
            name=self.name,
        )
        fitted.made_from = self._copy()  # this one would make a cycle, which is slow to be freed
        return fitted

    def _playing_layout(self) -> Layout:
        return self._layout

    def _copy(self) -> "Policy":
        """Give a copy that shares the weights, and keeps no other policy alive."""
        other = copy.copy(self)
        other._fitted = FittedAgents()
        return other

    def packed(self, rules: Rules) -> inference.Packed:
        """Give the plan and the weights by which compiled code plays these rules."""
        plain: Policy = self._under(rules)
        return plain._packed

    @functools.cached_property
    def _packed(self) -> inference.Packed:
        return inference.pack(self.network, self._layout, self.weights)

    def forward(
        self, observations: Observations, masks: Masks, states: States
    ) -> tuple[Scores, States]:
        """Run the network on a batch, and return its logits and the next states."""
        outputs = self._run(observations, states)
        return outputs.logits, outputs.states

    def _probabilities_at(self, view: View) -> Probs:
        if self.has_state or not self.compiled or not isinstance(view, View):
            return super()._probabilities_at(view)
        check_turn(view)
        packed = self._ready_for(view.rules)._packed
        probs, best = single_view.probabilities(packed, view, self.sample)
        self._check_best(best)
        return probs

    def _values(
        self, observations: Observations, masks: Masks, states: States
    ) -> NDArray[np.float32]:
        plain = self._under(self._layout.rules)
        inputs = plain._run(observations, states).critic_inputs
        return np.asarray(critic.values(plain.network, plain.weights, inputs), np.float32)

    def _run(self, observations: Observations, states: States) -> inference.Outputs:
        rules = self._layout.rules
        seen = as_observations(observations, self._layout)
        shape = (len(seen), len(self.state))
        if np.shape(states) != shape:
            raise GoFishError(f"states must have shape {shape}, not {np.shape(states)}")
        return inference.run(rules, self.packed(rules), seen, states)


def _first_state(network: Network, description: Description) -> States:
    """Give a state with room for any table, of which a smaller table uses the start."""
    known = [description.layout().rules, *description.variants]
    if description.any_rules:
        known.append(Rules(ask="card"))
    widest = max(known, key=lambda rules: rules.width)
    layout = dataclasses.replace(description, rules=widest).layout()
    return np.zeros(MAX_PLAYERS * network.state_size(layout) // widest.players, np.float32)
