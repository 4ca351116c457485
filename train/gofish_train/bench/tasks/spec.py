"""What defines a task, a baseline and a suite. `suite.py` has the tables of them."""

import dataclasses
from collections.abc import Collection
from typing import Any, NamedTuple

from gofish_env import Rules
from gofish_env.rules import changes_from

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
    """What `random` measures, which scores 0. A win share against a judge is that of
    `gofish eval random --vs JUDGE --games 400000 --seed 6`, and is within 0.16 points at 95%."""
    reference: float
    """What scores 1. Against judges that is the win share of a long run, and otherwise what an
    equilibrium concedes."""
    observation: str = "summary-v0"
    opponents: tuple[str, ...] = ("memory-v0",)
    """The opponents in training. One of them is drawn for each game."""
    judges: tuple[str, ...] = ("memory-v0",)
    """The win share is the mean against these. With none, the task measures exploitability."""
    group: str = CONTROL
    same_runs: str = ""
    """A task that this one only puts in another group, so that one run serves both."""
    exploiter_steps: int = 0
    """If not 0, the measure is the win share of an exploiter that trains for this many steps."""
    is_check: bool = False
    """Whether the task only checks that an algorithm is correct, outside its group's score."""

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


class Baseline(NamedTuple):
    """An algorithm that comes with the benchmark."""

    groups: tuple[str, ...]
    """The groups that it enters, unless a config names others."""
    settings: dict[str, float]
    """The settings that a config may change, with the values that tuning chose."""
    ranges: dict[str, list[float]]
    """The values that tuning tries."""


class Suite(NamedTuple):
    """A set of tasks and baselines, with the size of their runs."""

    tasks: tuple[str, ...]
    baselines: tuple[str, ...]
    steps: int
    """The budget of each run."""
    seeds: int
    games: int
    """The number of games against each judge for a run's final score."""


def unversioned(name: str) -> str:
    """Return a name without its ending, such as `-v2`."""
    stem, _, version = name.rpartition("-v")
    return stem if stem and version.isdigit() else name
