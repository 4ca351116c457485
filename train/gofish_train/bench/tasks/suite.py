"""The tasks. Published scores depend on every number here, so a change needs a new version."""

import dataclasses
from collections.abc import Collection
from typing import Any, NamedTuple

from gofish_env import Rules
from gofish_env.io import Registry
from gofish_env.rules import changes_from

DEALS = {"test": 2**41, "validation": 2**41 + 1}
"""The evaluation seeds. No environment deals the games of any evaluation seed."""

CHECKPOINTS = 8
"""A run is scored after each such part of its budget, on a share of the games until the last."""
CHECKPOINT_SHARE = 4

BASELINE_ROLLOUT = 4096
"""The baselines spend their budgets in multiples of this many steps."""

CONTROL, MEMORY, SELF_PLAY, NETWORKS = GROUPS = ("control", "memory", "self-play", "networks")

RETIRED = {
    **{f"{name}-v0": f"{name}-v1" for name in ("quick", "full")},
    **{f"{name}-v0": f"{name}-v1" for name in ("duel", "table", "cards", "unseen", "selfplay")},
    "pairs-v0": "duel-v1",
    "forgetful-v0": "recent-duel-v0",
    **{f"ppo-{name}-v0": f"ppo-{name}-v1" for name in ("recurrent", "floor", "ceiling")},
    **{f"{name}-v0": f"{name}-v1" for name in ("mmd", "nfsp")},
}
"""Suites, tasks and baselines that this release cannot run, each with its successor. Their
definitions stay, as data, because stored results are found by a fingerprint of them."""


def fields_in_use(instance: Any, always: Collection[str] = ()) -> dict[str, Any]:
    """A dataclass's fields, less those at their defaults: so adding one changes no fingerprint."""
    fields = dataclasses.fields(instance)
    defaults = {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in fields
    }
    values = {name: getattr(instance, name) for name in defaults}
    return {name: one for name, one in values.items() if name in always or one != defaults[name]}


@dataclasses.dataclass(frozen=True)
class Spec:
    """A task, but for its budget."""

    name: str
    rules: Rules
    random: float
    """What `random` measures, which scores 0. A win share here is that of
    `gofish eval AGENT --vs JUDGE --games 400000 --seed 6`, and is within 0.16 points at 95%."""
    reference: float
    """What the reference measures, which scores 1."""
    observation: str = "summary-v0"
    opponents: tuple[str, ...] = ("memory-v0",)
    """In training. One of them is drawn for each game."""
    judges: tuple[str, ...] = ("memory-v0",)
    """The win share is the mean against each of these. With none, the measure is exploitability."""
    group: str = CONTROL
    checkpoints: int = CHECKPOINTS
    same_runs: str = ""
    """A task that this one only puts on another scale or in another group: one run serves both."""
    exact: bool = False
    """Whether the win share comes from the game's whole tree, and not from games."""

    @property
    def self_play(self) -> bool:
        return self.group == SELF_PLAY

    def score(self, value: float) -> float:
        return (value - self.random) / (self.reference - self.random)

    def describe(self) -> dict[str, Any]:
        """What a run's fingerprint covers of its task."""
        facts = fields_in_use(self, always=("observation", "opponents", "judges", "group"))
        if self.name in RETIRED:  # which were fingerprinted without one
            del facts["group"]
        return facts | {"rules": changes_from("classic", self.rules)}


_ALONE: dict[str, Any] = {"opponents": ("random-v0",), "judges": (), "group": SELF_PLAY}
_BOTS = ("random-v0", "greedy-v0", "memory-v0")
_V0 = {
    "duel": Spec("duel-v0", Rules(), 0.3821, 0.6048),
    "table": Spec("table-v0", Rules(players=4), 0.0166, 0.3903),
    "pairs": Spec("pairs-v0", Rules.preset("pairs"), 0.1542, 0.4713),
    "cards": Spec("cards-v0", Rules(ask="card"), 0.3489, 0.5097),
    "forgetful": Spec("forgetful-v0", Rules(), 0.3821, 0.6048, observation="hand-v0"),
    "unseen": Spec(
        "unseen-v0", Rules(), 0.4333, 0.5564, opponents=_BOTS, judges=("counter-v0", "expert-v0")
    ),
    "selfplay": Spec("selfplay-v0", Rules.preset("tiny"), 0.0654662, 0.0, **_ALONE),
}


def _rescaled(name: str, reference: float) -> Spec:
    first = _V0[name]
    return dataclasses.replace(first, name=f"{name}-v1", reference=reference, same_runs=first.name)


def _from_memory(task: Spec) -> Spec:
    name = f"recent-{task.name.removesuffix('-v1')}-v0"
    return dataclasses.replace(task, name=name, observation="recent-v0", group=MEMORY, same_runs="")


# The references are champion-v0's win shares. It cannot play exact-card asks, so there it is the
# mean of ppo-shared-v0's five runs.
_VS_MEMORY = (_rescaled("duel", 0.6076), _rescaled("table", 0.4372), _rescaled("cards", 0.7025))
_PANEL: dict[str, Any] = _ALONE | {"judges": ("memory-v0", "expert-v0", "champion-v0")}
_V1 = (
    *_VS_MEMORY,
    _rescaled("unseen", 0.6000),
    *map(_from_memory, _VS_MEMORY),
    _rescaled("selfplay", 0.0),
    # Each exact answer takes a good part of a run's time, so there is no curve.
    Spec("selfplay-small-v0", Rules.preset("small"), 0.0553422, 0.0, checkpoints=0, **_ALONE),
    Spec("selfplay-classic-v0", Rules(), 0.3793, 0.5593, **_PANEL),
)


def _against(bot: str) -> dict[str, Any]:
    return {"opponents": (bot,), "judges": (bot,), "checkpoints": 4}


# A reference is the exact optimum, or else the best run of configs/bench/reference*.toml.
_DUEL = Spec("duel-v2", Rules(), 0.3968, 0.5964, **_against("expert-v0"))
_SMALL = Rules.preset("small", hand_size=4)
_V2 = (
    _DUEL,
    Spec("table-v2", Rules(players=4), 0.0143, 0.3156, **_against("champion-v1")),
    Spec("exact-v0", _SMALL, 0.4928071, 0.5216234, exact=True, **_against("champion-v1")),
    dataclasses.replace(_DUEL, name="recent-duel-v1", observation="recent-v0", group=MEMORY),
    Spec("selfplay-v2", _SMALL, 0.0567262, 0, checkpoints=4, **_ALONE),
    Spec("selfplay-classic-v1", Rules(), 0.3793, 0.5202, checkpoints=4, **_PANEL),
    dataclasses.replace(_DUEL, name="networks-v0", group=NETWORKS, same_runs=_DUEL.name),
)
SPECS = {spec.name: spec for spec in (*_V0.values(), *_V1, *_V2)}


class Baseline(NamedTuple):
    settings: dict[str, float]
    """Those that a config may change."""
    groups: tuple[str, ...]
    """Those that it enters, unless a config names others."""


RECURRENT, FLOOR, CEILING = "ppo-recurrent", "ppo-floor", "ppo-ceiling"
"""One learner: as it is, with no state, and shown `summary` in place of the task's observation."""


def _baselines(version: int, groups: tuple[str, ...], rates: dict[str, float]) -> dict[str, Any]:
    return {
        f"{name}-v{version}": Baseline({"learning_rate": rate, "gamma": 1.0}, groups)
        for name, rate in rates.items()
    }


def _our_learners(version: int) -> dict[str, Baseline]:
    """In `v0` they left out the moves whose seat's next move fell after a rollout's end."""
    memories = _baselines(version, (MEMORY,), dict.fromkeys((RECURRENT, FLOOR, CEILING), 1e-2))
    return memories | _baselines(version, (SELF_PLAY,), {"mmd": 1e-2, "nfsp": 3e-3})


_SB3 = _baselines(
    0, (CONTROL, SELF_PLAY), {"ppo-shared": 1e-2, "ppo-flat": 1e-3, "a2c": 1e-3, "dqn": 3e-4}
)


def _tuned(*groups: str, **settings: float) -> Baseline:
    return Baseline({**settings, "gamma": 1.0}, groups)


def _on_policy(groups: tuple[str, ...], rate: float, entropy: float, gae: float) -> Baseline:
    return _tuned(*groups, learning_rate=rate, entropy=entropy, gae_lambda=gae)


# These are what configs/bench/tune.toml chose.
_ONE_NETWORK = {
    "ppo-v0": _on_policy((CONTROL, NETWORKS), 0.01, 0.005, 0.7),
    "maskable-ppo-v0": _on_policy((CONTROL,), 0.01, 0.08, 0.7),
    "a2c-v1": _on_policy((CONTROL,), 0.01, 0.02, 0.7),
    "dqn-v1": _tuned(CONTROL, learning_rate=0.01, exploration=0.02, tau=0.06),
    "ppo-recurrent-v2": _on_policy((MEMORY,), 0.01, 0.08, 0.7),
    "ppo-gru-v0": _on_policy((MEMORY,), 0.01, 0.02, 0.7),
    "ppo-frames-v0": _on_policy((MEMORY,), 0.01, 0.3, 0.7),
    "ppo-floor-v2": _on_policy((MEMORY,), 0.01, 0.08, 0.4),
    "ppo-ceiling-v2": _on_policy((MEMORY,), 0.01, 0.08, 0.7),
    "ppo-selfplay-v0": _on_policy((SELF_PLAY,), 0.01, 0.02, 0.7),
    "mmd-v2": _on_policy((SELF_PLAY,), 0.01, 0.02, 0.9),
    "nfsp-v2": _tuned(SELF_PLAY, learning_rate=0.003, anticipation=0.3, exploration=0.08),
    "ppo-large-v0": _on_policy((NETWORKS,), 0.01, 0.02, 0.4),
    "ppo-mlp-v0": _on_policy((NETWORKS,), 0.003, 0.005, 0.2),
}
TRIALS = 13
"""How many each of those had: three settings, with five values each."""

BOTS = {f"{name}-v0": Baseline({}, GROUPS) for name in ("greedy", "memory", "counter", "expert")}
"""They learn nothing, so each has one run on a task, whatever the seeds."""
EVERY_BASELINE = _SB3 | _our_learners(0) | _our_learners(1) | _ONE_NETWORK | BOTS

ALWAYS_FINGERPRINTED = (
    *("learning_rate", "gamma", "entropy", "gae_lambda", "exploration", "tau", "anticipation"),
)
"""A baseline's other settings count only away from their defaults, so that one can be added."""


class Suite(NamedTuple):
    budgets: dict[str, int]
    """Each task's steps."""
    seeds: int
    games: int
    """For a run's final score, against each judge."""
    baselines: tuple[str, ...]


_QUICK_V0 = {"duel-v0": 2**18, "pairs-v0": 2**17, "selfplay-v0": 2**17}
_FULL_V0 = {spec.name: 2**21 if spec.self_play else 2**22 for spec in _V0.values()}
_QUICK_V1 = dict.fromkeys(("duel-v1", "recent-table-v0", "selfplay-v1"), 2**17)
_FULL_V1 = {
    **{spec.name: 2**22 if spec.group == CONTROL else 2**21 for spec in _V1},
    **dict.fromkeys(("selfplay-small-v0", "selfplay-classic-v0"), 2**20),
}
_QUICK_V2 = dict.fromkeys(("duel-v2", "recent-duel-v1", "selfplay-v2"), 2**19)
_FULL_V2 = {spec.name: 2**19 for spec in _V2}
EVERY_SUITE = {
    "quick-v0": Suite(_QUICK_V0, 3, 4000, (*_SB3,)),
    "full-v0": Suite(_FULL_V0, 5, 20_000, (*_SB3,)),
    "quick-v1": Suite(_QUICK_V1, 3, 2000, (*_SB3, *_our_learners(0))),
    "full-v1": Suite(_FULL_V1, 5, 20_000, (*_SB3, *_our_learners(0))),
    "quick-v2": Suite(_QUICK_V2, 3, 20_000, (*_ONE_NETWORK, *BOTS)),
    "full-v2": Suite(_FULL_V2, 10, 20_000, (*_ONE_NETWORK, *BOTS)),
}


def _in_use(what: str, items: dict[str, Any]) -> Registry[Any]:
    retired = {name: RETIRED[name] for name in items if name in RETIRED}
    return Registry(what, {name: items[name] for name in items if name not in retired}, retired)


TASKS: Registry[Spec] = _in_use("task", SPECS)
BASELINES: Registry[Baseline] = _in_use("baseline", EVERY_BASELINE)
SUITES: Registry[Suite] = _in_use("suite", EVERY_SUITE)


def unversioned(name: str) -> str:
    stem, _, version = name.rpartition("-v")
    return stem if stem and version.isdigit() else name
