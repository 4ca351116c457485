"""The tables of tasks, baselines and suites.

Published scores depend on every number here, so a change needs a new version of the name.
"""

import dataclasses
from collections.abc import Collection
from typing import Any, NamedTuple

from gofish_env import Rules
from gofish_env.io import Registry
from gofish_env.rules import changes_from
from gofish_train.bench.tasks.retired import RETIRED_BASELINES, RETIRED_SUITES, RETIRED_TASKS

DEALS = {"test": 2**41, "validation": 2**41 + 1}
"""The evaluation seeds. No environment deals the games of any evaluation seed."""

BASELINE_ROLLOUT = 4096
"""The baselines spend their budgets in multiples of this many steps."""

CONTROL = "control"
MEMORY = "memory"
SELF_PLAY = "self-play"
NETWORKS = "networks"
GROUPS = (CONTROL, MEMORY, SELF_PLAY, NETWORKS)


def fields_in_use(instance: Any, always: Collection[str] = ()) -> dict[str, Any]:
    """Return a dataclass's fields that are not at their defaults.

    Fingerprints are made of these, so that adding a field changes none of them.
    """
    fields = dataclasses.fields(instance)
    defaults = {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in fields
    }
    values = {name: getattr(instance, name) for name in defaults}
    return {name: one for name, one in values.items() if name in always or one != defaults[name]}


@dataclasses.dataclass(frozen=True)
class Spec:
    """A task's definition: its game, its opponents, and the scale of its scores."""

    name: str
    rules: Rules
    random: float
    """What `random` measures, which scores 0. A win share here is that of
    `gofish eval AGENT --vs JUDGE --games 400000 --seed 6`, and is within 0.16 points at 95%."""
    reference: float
    """What scores 1: the exact optimum, or else the best run of configs/bench/reference*.toml."""
    observation: str = "summary-v0"
    opponents: tuple[str, ...] = ("memory-v0",)
    """The opponents in training. One of them is drawn for each game."""
    judges: tuple[str, ...] = ("memory-v0",)
    """The win share is the mean against these. With none, the task measures exploitability."""
    group: str = CONTROL
    same_runs: str = ""
    """A task that this one only puts in another group, so that one run serves both."""
    exact: bool = False
    """Whether the win share comes from the game's whole tree, and not from games."""
    exploiter_steps: int = 0
    """If not 0, the measure is the win share of an exploiter that trains for this many steps."""

    @property
    def self_play(self) -> bool:
        """Whether an algorithm chooses its own opponents."""
        return self.group == SELF_PLAY

    def score(self, value: float) -> float:
        """Put a measured value on the scale where `random` is 0 and the reference is 1."""
        return (value - self.random) / (self.reference - self.random)

    def describe(self) -> dict[str, Any]:
        """Return what a run's fingerprint covers of a built-in task."""
        facts = fields_in_use(self, always=("observation", "opponents", "judges", "group"))
        facts["rules"] = changes_from("classic", self.rules)
        facts["checkpoints"] = 4  # it affects no score, but stored fingerprints include it
        return facts


_TASKS = (
    Spec(
        "duel-v2",
        Rules(),
        opponents=("expert-v0",),
        judges=("expert-v0",),
        random=0.3968,
        reference=0.5964,
    ),
    Spec(
        "table-v2",
        Rules(players=4),
        opponents=("champion-v1",),
        judges=("champion-v1",),
        random=0.0143,
        reference=0.3156,
    ),
    Spec(
        "exact-v0",
        Rules.preset("small", hand_size=4),
        opponents=("champion-v1",),
        judges=("champion-v1",),
        exact=True,
        random=0.4928071,
        reference=0.5216234,
    ),
    Spec(
        "recent-duel-v1",
        Rules(),
        group=MEMORY,
        observation="recent-v0",
        opponents=("expert-v0",),
        judges=("expert-v0",),
        random=0.3968,
        reference=0.5964,
    ),
    Spec(
        "selfplay-v2",
        Rules.preset("small", hand_size=4),
        group=SELF_PLAY,
        opponents=("random-v0",),
        judges=(),
        random=0.0567262,
        reference=0,
    ),
    Spec(
        "selfplay-classic-v1",
        Rules(),
        group=SELF_PLAY,
        opponents=("random-v0",),
        judges=("memory-v0", "expert-v0", "champion-v0"),
        random=0.3793,
        reference=0.5202,
    ),
    Spec(
        "networks-v0",
        Rules(),
        group=NETWORKS,
        same_runs="duel-v2",
        opponents=("expert-v0",),
        judges=("expert-v0",),
        random=0.3968,
        reference=0.5964,
    ),
)
TASKS = Registry("task", {spec.name: spec for spec in _TASKS}, RETIRED_TASKS)


class Baseline(NamedTuple):
    """An algorithm that comes with the benchmark."""

    groups: tuple[str, ...]
    """The groups that it enters, unless a config names others."""
    settings: dict[str, float]
    """The settings that a config may change, with the values that tuning chose."""
    ranges: dict[str, list[float]]
    """The values that tuning tries."""


def _tuned(*groups: str, **settings: tuple[float, list[float]]) -> Baseline:
    """Make a baseline from each setting's chosen value, and the range that it was chosen from."""
    chosen = {name: value for name, (value, _) in settings.items()}
    ranges = {name: values for name, (_, values) in settings.items()}
    return Baseline(groups, chosen | {"gamma": 1.0}, ranges)


_RATES = [0.001, 0.003, 0.01, 0.03, 0.1]
_LOW_RATES = [0.0003, 0.001, 0.003, 0.01, 0.03]
_ENTROPIES = [0, 0.005, 0.02, 0.08, 0.3]
_LAMBDAS = [0, 0.4, 0.7, 0.9, 1]
_LOW_LAMBDAS = [0, 0.2, 0.4, 0.7, 0.9]
_EXPLORATIONS = [0, 0.02, 0.08, 0.3, 1]

_LEARNERS = {
    "ppo-v0": _tuned(
        CONTROL,
        NETWORKS,
        learning_rate=(0.01, _RATES),
        entropy=(0.005, _ENTROPIES),
        gae_lambda=(0.7, _LAMBDAS),
    ),
    "maskable-ppo-v0": _tuned(
        CONTROL,
        learning_rate=(0.01, _RATES),
        entropy=(0.08, _ENTROPIES),
        gae_lambda=(0.7, _LAMBDAS),
    ),
    "a2c-v1": _tuned(
        CONTROL,
        learning_rate=(0.01, _RATES),
        entropy=(0.02, _ENTROPIES),
        gae_lambda=(0.7, _LAMBDAS),
    ),
    "dqn-v1": _tuned(
        CONTROL,
        learning_rate=(0.01, _LOW_RATES),
        exploration=(0.02, _EXPLORATIONS),
        tau=(0.06, [0.004, 0.015, 0.06, 0.25, 1]),
    ),
    "ppo-recurrent-v2": _tuned(
        MEMORY,
        learning_rate=(0.01, _RATES),
        entropy=(0.08, _ENTROPIES),
        gae_lambda=(0.7, _LAMBDAS),
    ),
    "ppo-gru-v0": _tuned(
        MEMORY,
        learning_rate=(0.01, _RATES),
        entropy=(0.02, _ENTROPIES),
        gae_lambda=(0.7, _LAMBDAS),
    ),
    "ppo-frames-v0": _tuned(
        MEMORY,
        learning_rate=(0.01, _RATES),
        entropy=(0.3, [0.005, 0.02, 0.08, 0.3, 1]),
        gae_lambda=(0.7, _LAMBDAS),
    ),
    "ppo-floor-v2": _tuned(
        MEMORY,
        learning_rate=(0.01, _RATES),
        entropy=(0.08, _ENTROPIES),
        gae_lambda=(0.4, _LOW_LAMBDAS),
    ),
    "ppo-ceiling-v2": _tuned(
        MEMORY,
        learning_rate=(0.01, _RATES),
        entropy=(0.08, _ENTROPIES),
        gae_lambda=(0.7, _LAMBDAS),
    ),
    "ppo-selfplay-v0": _tuned(
        SELF_PLAY,
        learning_rate=(0.01, _RATES),
        entropy=(0.02, _ENTROPIES),
        gae_lambda=(0.7, _LAMBDAS),
    ),
    "mmd-v2": _tuned(
        SELF_PLAY,
        learning_rate=(0.01, _RATES),
        entropy=(0.02, _ENTROPIES),
        gae_lambda=(0.9, _LAMBDAS),
    ),
    "nfsp-v2": _tuned(
        SELF_PLAY,
        learning_rate=(0.003, _LOW_RATES),
        anticipation=(0.3, [0.03, 0.1, 0.3, 0.6, 1]),
        exploration=(0.08, _EXPLORATIONS),
    ),
    "ppo-large-v0": _tuned(
        NETWORKS,
        learning_rate=(0.01, _LOW_RATES),
        entropy=(0.02, _ENTROPIES),
        gae_lambda=(0.4, _LAMBDAS),
    ),
    "ppo-mlp-v0": _tuned(
        NETWORKS,
        learning_rate=(0.003, _LOW_RATES),
        entropy=(0.005, [0, 0.001, 0.005, 0.02, 0.08]),
        gae_lambda=(0.2, _LOW_LAMBDAS),
    ),
}

BOTS = ("greedy-v0", "memory-v0", "counter-v0", "expert-v0")
"""The scripted bots. They learn nothing, so each has one run on a task, whatever the seeds."""

BASELINES = Registry(
    "baseline", _LEARNERS | dict.fromkeys(BOTS, Baseline(GROUPS, {}, {})), RETIRED_BASELINES
)

TUNING_TRIALS = 13
"""The number of trials that chose each baseline's settings: three settings, of five values each."""

FLOOR = "ppo-floor"
"""The memory group's baseline that has no state."""
CEILING = "ppo-ceiling"
"""The memory group's baseline that is shown `summary` in place of the task's observation."""

ALWAYS_FINGERPRINTED = (
    "learning_rate",
    "gamma",
    "entropy",
    "gae_lambda",
    "exploration",
    "tau",
    "anticipation",
)
"""A baseline's other settings count only away from their defaults, so that one can be added."""


class Suite(NamedTuple):
    """A set of tasks and baselines, with the size of their runs."""

    tasks: tuple[str, ...]
    baselines: tuple[str, ...]
    steps: int
    """The budget of each run."""
    seeds: int
    games: int
    """The number of games against each judge for a run's final score."""


_SUITES = {
    "quick-v2": Suite(
        tasks=("duel-v2", "recent-duel-v1", "selfplay-v2"),
        baselines=(*_LEARNERS, *BOTS),
        steps=2**19,
        seeds=3,
        games=20_000,
    ),
    "full-v2": Suite(
        tasks=(
            "duel-v2",
            "table-v2",
            "exact-v0",
            "recent-duel-v1",
            "selfplay-v2",
            "selfplay-classic-v1",
            "networks-v0",
        ),
        baselines=(*_LEARNERS, *BOTS),
        steps=2**19,
        seeds=10,
        games=20_000,
    ),
}
SUITES = Registry("suite", _SUITES, RETIRED_SUITES)


def unversioned(name: str) -> str:
    """Return a name without its ending, such as `-v2`."""
    stem, _, version = name.rpartition("-v")
    return stem if stem and version.isdigit() else name
