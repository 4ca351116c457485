"""A trained policy, and its file: safetensors weights with JSON metadata, and no pickle."""

import dataclasses
import json
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.neural import conditioned, inference
from gofish_agents.neural.layers import aligned
from gofish_agents.neural.networks import Network, Weights
from gofish_agents.neural.tensor_files import read_tensors, write_tensors
from gofish_agents.scoring import Masks, Observations, ScoringAgent, States
from gofish_env import GoFishError, Layout, Rules
from gofish_env.core.state import Records, new_games
from gofish_env.errors import brief
from gofish_env.io import StrPath, as_flag, prefix_errors
from gofish_env.jit import Array, jit
from gofish_env.rules import MAX_PLAYERS, rules_from_table

FORMAT, VERSION = "gofish-policy", 2
POLICY_FILE = "policy.safetensors"


class UntrainedRulesWarning(UserWarning):
    """A policy is playing under rules that it was not trained for."""


class Policy(ScoringAgent):
    """A network that plays without PyTorch.

    Args:
        layout: the rules and the observation that it was trained on.
        sample: draw each action from the network's distribution, instead of taking the best.
        table_sizes: every number of players that it was trained with, if more than the rules'.
        variants: any other rules that it was trained under.
        any_rules: whether it was trained under rules drawn from all that there are.
        provenance: anything that JSON can hold about how it was made.
    """

    thread_safe = True

    def __init__(
        self,
        network: Network,
        weights: Weights,
        layout: Layout,
        *,
        sample: object = False,
        table_sizes: object = (),
        variants: object = (),
        any_rules: object = False,
        provenance: Mapping[str, Any] | None = None,
        name: str = "policy",
    ) -> None:
        super().__init__(layout.name, layout.history_length, sample)
        self.weights = {key: np.array(values, np.float32) for key, values in weights.items()}
        network.check(layout, self.weights)
        if not isinstance(table_sizes, list | tuple):
            raise GoFishError(f"table_sizes must be a list, not {brief(table_sizes)}")
        if not isinstance(variants, list | tuple) or (variants and not network.shared):
            raise GoFishError(f"variants must be a list, for a shared network: {brief(variants)}")
        self.variants = [
            one if isinstance(one, Rules) else rules_from_table(one) for one in variants
        ]
        self.any_rules = as_flag("any_rules", any_rules)
        if self.any_rules and not network.shared:
            raise GoFishError(f"any_rules is for a shared network, not {network.kind}")
        self.network, self.rules, self.name = network, layout.rules, name
        sizes = {self.rules.replace(players=size).players for size in table_sizes}
        self.table_sizes = sorted({self.rules.players, *sizes})
        self.provenance = dict(provenance or {})
        self._packed: dict[Rules, tuple[Records, NDArray[np.float32]]] = {}
        self._plain: dict[Rules, Policy] = {}
        self.made_from: Policy | None = None
        """The conditioned policy, if this is what that one is under some rules."""
        if network.recurrent:  # room for any table, of which a smaller one uses the start
            known = [self.rules, *self.variants, *[Rules(ask="card")] * self.any_rules]
            widest = max(known, key=lambda rules: rules.width)
            per_seat = network.state_size(self.layout(widest)) // widest.players
            self.state = np.zeros(MAX_PLAYERS * per_seat, np.float32)

    @classmethod
    def load(cls, path: StrPath, sample: object = None) -> "Policy":
        """Read a policy file. `sample` overrides the setting stored in it."""
        weights, about = read_tensors(path, FORMAT, VERSION)
        with prefix_errors(path):
            if "module" in about:
                raise GoFishError("it holds a user's own network: use gofish_agents.load")
            policy = cls.from_metadata(about, weights)
            policy.name = str(path)
            return policy if sample is None else policy.sampling(sample)

    @classmethod
    def from_metadata(cls, about: Mapping[str, Any], weights: Weights) -> "Policy":
        """The inverse of `metadata`."""
        for key, names in _SECTIONS.items():
            if not isinstance(about.get(key), dict) or not about[key].keys() >= {*names}:
                raise GoFishError(f"the metadata's {key!r} is missing or damaged")
        for key, kind in (("rules", Rules), ("network", Network)):
            for name in about[key].keys() - kind.__dataclass_fields__:
                raise GoFishError(
                    f"the metadata's {key!r} has {brief(name)}, which this release does not know: "
                    "the file is damaged, or you need to upgrade gofish-env"
                )
        seen = about["observation"]
        layout = Layout(rules_from_table(about["rules"]), seen["name"], seen["history_length"])
        if any(seen[key] != _describe(layout)[key] for key in _SECTIONS["observation"]):
            raise GoFishError(f"the metadata's layout is not that of {layout.name} under its rules")
        return cls(
            Network(**about["network"]),
            weights,
            layout,
            sample=about.get("sample"),
            table_sizes=about.get("table_sizes"),
            variants=about.get("variants", ()),
            any_rules=about.get("any_rules", False),
            provenance=about["provenance"],
        )

    def metadata(self) -> dict[str, Any]:
        """All but the weights, as a policy file holds it."""
        return {
            "rules": dataclasses.asdict(self.rules),
            "table_sizes": self.table_sizes,
            **({"variants": list(map(dataclasses.asdict, self.variants))} if self.variants else {}),
            **({"any_rules": True} if self.any_rules else {}),
            "observation": _describe(self.layout(self.rules)),
            "network": dataclasses.asdict(self.network),
            "sample": self.sample,
            "provenance": json.loads(json.dumps(self.provenance)),
        }

    def save(self, path: StrPath) -> None:
        """Write a policy file, which replaces any that is there in one step."""
        write_tensors(path, FORMAT, VERSION, self.weights, self.metadata())

    def sampling(self, sample: object) -> "Policy":
        """This policy, set to sample its actions or to take its best."""
        twin = Policy.from_metadata({**self.metadata(), "sample": sample}, self.weights)
        changed = twin.sample != self.sample
        twin.name = f"{self.name}:sample={str(twin.sample).lower()}" if changed else self.name
        return twin

    def for_rules(self, rules: Rules) -> "Policy":
        """Itself; or of a conditioned network, the shared one that it is under these rules."""
        trained = self.rules
        if rules.players in self.table_sizes:
            trained = trained.replace(players=rules.players)
        if not self.any_rules:
            check_fit(self.name, [trained, *self.variants], rules, any_table=self.network.shared)
        return self._under(rules) if self.network.conditioned else self

    def _under(self, rules: Rules) -> "Policy":
        if rules not in self._plain:
            self._plain[rules] = Policy(
                Network("shared-v0", self.network.hidden),
                conditioned.under(self.network.hidden, self.weights, rules),
                self.layout(rules),
                sample=self.sample,
                provenance=self.provenance,
            )
            self._plain[rules].made_from = self
        self._plain[rules].name = self.name
        return self._plain[rules]

    def packed(self, rules: Rules) -> tuple[Records, NDArray[np.float32]]:
        """The plan and weights that compiled code plays by."""
        if rules not in self._packed:
            plain = self._under(rules) if self.network.conditioned else self
            self._packed[rules] = inference.pack(plain.network, self.layout(rules), plain.weights)
        return self._packed[rules]

    def scores(self, rules: Rules, observations: Observations, masks: Masks) -> NDArray[np.float32]:
        if self.state is not None:
            raise GoFishError(
                f"{self.name} has a state, so an observation is not enough: use recur"
            )
        return self.recur(rules, observations, masks, np.zeros((len(observations), 0)))[0]

    def recur(
        self, rules: Rules, observations: Observations, masks: Masks, states: States
    ) -> tuple[NDArray[np.float32], States]:
        if rules not in self._packed:
            self.for_rules(rules)
        plan, weights = self.packed(rules)
        seen = np.ascontiguousarray(observations, np.float32)
        if seen.ndim != 2 or seen.shape[1] != self.layout(rules).size:
            size = self.layout(rules).size
            raise GoFishError(f"observations must have shape (batch, {size}), not {seen.shape}")
        later = np.array(states, np.float32, order="C")
        if later.shape != (shape := (len(seen), 0 if self.state is None else len(self.state))):
            raise GoFishError(f"states must have shape {shape}, not {later.shape}")
        scores = np.zeros((len(seen), rules.num_actions), np.float32)
        work = aligned(plan["scratch"][0])
        asks = np.empty(rules.num_actions, np.int64)
        _score_batch(new_games(rules, 1), plan, weights, seen, later, work, asks, scores)
        return scores, later


def check_fit(name: str, known: Sequence[Rules], rules: Rules, any_table: bool = False) -> None:
    """Refuse rules that change a network's inputs or outputs, and warn of other changes.

    Args:
        known: the rules that it was trained under. It is held to the first that has these sizes.
    """
    if rules in known:
        return
    fixed = ["ask", "ranks", "suits", *([] if any_table else ["players"])]
    trained = min(known, key=lambda one: any(vars(one)[key] != vars(rules)[key] for key in fixed))
    changes = {
        key: f"{key}={value} (this game has {vars(rules)[key]})"
        for key, value in vars(trained).items()
        if value != vars(rules)[key]
        and (key != "hand_size" or trained.cards_each != rules.cards_each)
    }
    if misfits := [changes[key] for key in fixed if key in changes]:
        raise GoFishError(
            f"{name} does not fit this game: it was trained with {', '.join(misfits)}. "
            "Play it under its own rules, or train a policy for these."
        )
    if changes:
        message = f"{name} was not trained for these rules, but for "
        warnings.warn(message + ", ".join(changes.values()), UntrainedRulesWarning, stacklevel=3)


_SECTIONS = {
    "rules": (
        *("players", "book_size", "hand_size", "ask", "must_hold", "lucky_draw_again"),
        *("show_draws", "books_face_up", "refill", "refill_when", "turn_passes_to", "ends"),
        *("stall_limit", "ranks", "suits"),
    ),
    "observation": ("name", "history_length", "size", "blocks"),
    "network": ("kind", "hidden", "activation"),
    "provenance": (),
}
"""What every file has held since version 1, and so is damaged without. Never add to it: a later
option takes its default in an older file."""


def _describe(layout: Layout) -> dict[str, Any]:
    return {
        "name": layout.name,
        "history_length": layout.history_length,
        "size": layout.size,
        "blocks": {name: [block.start, block.stop] for name, block in layout.blocks.items()},
    }


@jit
def _score_batch(
    rules: Array,
    plans: Array,
    weights: Array,
    seen: Array,
    states: Array,
    work: Array,
    asks: Array,
    scores: Array,
) -> None:
    public, plan = rules[0].public, plans[0]
    for row in range(len(seen)):
        inference.score(public, plan, weights, seen[row], states[row], work, asks, scores[row])
