"""The tasks. Published scores depend on every number here, so a change needs a new version."""

import dataclasses
from collections.abc import Collection
from typing import Any, NamedTuple

from gofish_env import Rules
from gofish_env.io.versions import Registry
from gofish_env.rules import changes_from

DEALS = {"test": 2**41, "validation": 2**41 + 1}
"""The evaluation seeds. No environment deals the games of any evaluation seed."""

CHECKPOINTS = 8
"""A run is scored after each such part of its budget, on a share of the games until the last."""
CHECKPOINT_SHARE = 4


def fields_in_use(instance: Any, always: Collection[str] = ()) -> dict[str, Any]:
    """A dataclass's fields, less those at their defaults: so adding one changes no fingerprint."""
    fields = dataclasses.fields(instance)
    defaults = {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in fields
    }
    values = {name: getattr(instance, name) for name in defaults}
    return {name: one for name, one in values.items() if name in always or one != defaults[name]}


CONTROL, MEMORY, SELF_PLAY = GROUPS = ("control", "memory", "self-play")


@dataclasses.dataclass(frozen=True)
class Spec:
    """A task, but for its budget."""

    name: str
    rules: Rules
    random: float
    """What `random` measures, which scores 0."""
    reference: float
    """What the reference measures, which scores 1."""
    observation: str = "summary-v0"
    opponents: tuple[str, ...] = ("memory-v0",)
    """In training. One of them is drawn for each game."""
    judges: tuple[str, ...] = ("memory-v0",)
    """The win share is the mean against each of these. With none, the measure is exploitability."""
    group: str = ""
    """One of `GROUPS`, which each have their own IQM. The first suites' tasks have none."""
    checkpoints: int = CHECKPOINTS
    same_runs: str = ""
    """An earlier task that this one only puts on another scale, so that one run serves both."""

    @property
    def kind(self) -> str:
        """Its group, or the one that it would be in."""
        return self.group or (CONTROL if self.judges else SELF_PLAY)

    @property
    def self_play(self) -> bool:
        return self.kind == SELF_PLAY

    def score(self, value: float) -> float:
        return (value - self.random) / (self.reference - self.random)

    def describe(self) -> dict[str, Any]:
        """What a run's fingerprint covers of its task."""
        facts = fields_in_use(self, always=("observation", "opponents", "judges"))
        return facts | {"rules": changes_from("classic", self.rules)}


_V0 = (
    Spec("duel-v0", Rules(), 0.3821, 0.6048),
    Spec("table-v0", Rules(players=4), 0.0166, 0.3903),
    Spec("pairs-v0", Rules.preset("pairs"), 0.1542, 0.4713),
    Spec("cards-v0", Rules(ask="card"), 0.3489, 0.5097),
    Spec("forgetful-v0", Rules(), 0.3821, 0.6048, observation="hand-v0"),
    Spec(
        "unseen-v0",
        Rules(),
        0.4333,
        0.5564,
        opponents=("random-v0", "greedy-v0", "memory-v0"),
        judges=("counter-v0", "expert-v0"),
    ),
    Spec("selfplay-v0", Rules.preset("tiny"), 0.0654662, 0.0, opponents=("random-v0",), judges=()),
)


def _rescaled(name: str, group: str, reference: float) -> Spec:
    (first,) = (spec for spec in _V0 if spec.name == f"{name}-v0")
    return dataclasses.replace(
        first, name=f"{name}-v1", reference=reference, group=group, same_runs=first.name
    )


def _from_memory(task: Spec) -> Spec:
    name = f"recent-{task.name.removesuffix('-v1')}-v0"
    return dataclasses.replace(task, name=name, observation="recent-v0", group=MEMORY, same_runs="")


# The references are champion-v0's win shares. It cannot play exact-card asks, so there it is the
# mean of ppo-shared-v0's five runs in full-v0.
_AGAINST_MEMORY = (
    _rescaled("duel", CONTROL, 0.6076),
    _rescaled("table", CONTROL, 0.4372),
    _rescaled("cards", CONTROL, 0.7025),
)
_V1 = (
    *_AGAINST_MEMORY,
    _rescaled("unseen", CONTROL, 0.6000),
    *map(_from_memory, _AGAINST_MEMORY),
    _rescaled("selfplay", SELF_PLAY, 0.0),
    Spec(
        "selfplay-small-v0",
        Rules.preset("small"),
        0.0553422,
        0.0,
        opponents=("random-v0",),
        judges=(),
        group=SELF_PLAY,
        checkpoints=0,  # each exact answer takes a good part of a run's time
    ),
    Spec(
        "selfplay-classic-v0",
        Rules(),
        0.3793,
        0.5593,
        opponents=("random-v0",),
        judges=("memory-v0", "expert-v0", "champion-v0"),
        group=SELF_PLAY,
    ),
)
TASKS = Registry("task", {spec.name: spec for spec in (*_V0, *_V1)})


class Suite(NamedTuple):
    budgets: dict[str, int]
    """Each task's steps."""
    seeds: int
    games: int
    """For a run's final score, against each judge."""
    baselines: tuple[str, ...] = ("ppo-shared-v0", "ppo-flat-v0", "a2c-v0", "dqn-v0")


RECURRENT, FLOOR, CEILING = "ppo-recurrent-v0", "ppo-floor-v0", "ppo-ceiling-v0"
"""One learner: as it is, with no state, and shown `summary` in place of the task's observation."""

BASELINES = Registry(
    "baseline",
    {
        "ppo-shared-v0": {"learning_rate": 1e-2, "gamma": 1.0},
        "ppo-flat-v0": {"learning_rate": 1e-3, "gamma": 1.0},
        "a2c-v0": {"learning_rate": 1e-3, "gamma": 1.0},
        "dqn-v0": {"learning_rate": 3e-4, "gamma": 1.0},
        **{name: {"learning_rate": 1e-2, "gamma": 1.0} for name in (RECURRENT, FLOOR, CEILING)},
        "mmd-v0": {"learning_rate": 1e-2, "gamma": 1.0},
        "nfsp-v0": {"learning_rate": 3e-3, "gamma": 1.0},
    },
)
"""The settings that a config may change. The configs/bench/tune*.toml chose them."""

ENTERS = {
    **dict.fromkeys(BASELINES, (CONTROL, SELF_PLAY)),
    **dict.fromkeys((RECURRENT, FLOOR, CEILING), (MEMORY,)),
    **dict.fromkeys(("mmd-v0", "nfsp-v0"), (SELF_PLAY,)),
}
"""The groups that each baseline enters, unless a config names others."""


def baseline_samples(baseline: str, spec: Spec) -> bool:
    """Whether a baseline is scored by sampling. Exploitability punishes a predictable player."""
    return spec.self_play and baseline != "dqn-v0"


_TASKS_V0 = ("duel-v0", "table-v0", "pairs-v0", "cards-v0", "forgetful-v0", "unseen-v0")
_FULL_V1 = {
    **{spec.name: 2**22 if spec.group == CONTROL else 2**21 for spec in _V1},
    **dict.fromkeys(("selfplay-small-v0", "selfplay-classic-v0"), 2**20),
}
_QUICK_V1 = dict.fromkeys(("duel-v1", "recent-table-v0", "selfplay-v1"), 2**17)
_BASELINES_V1 = (
    *Suite._field_defaults["baselines"],
    RECURRENT,
    FLOOR,
    CEILING,
    "mmd-v0",
    "nfsp-v0",
)
SUITES = Registry(
    "suite",
    {
        "quick-v0": Suite({"duel-v0": 2**18, "pairs-v0": 2**17, "selfplay-v0": 2**17}, 3, 4000),
        "full-v0": Suite(dict.fromkeys(_TASKS_V0, 2**22) | {"selfplay-v0": 2**21}, 5, 20_000),
        "quick-v1": Suite(_QUICK_V1, 3, 2000, _BASELINES_V1),
        "full-v1": Suite(_FULL_V1, 5, 20_000, _BASELINES_V1),
    },
)

ALWAYS_FINGERPRINTED = ("learning_rate", "gamma")
"""A baseline's other settings count only away from their defaults, so that one can be added."""

BASELINE_ROLLOUT = 4096
"""The baselines spend their budgets in multiples of this many steps."""
