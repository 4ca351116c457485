"""The tables of tasks, baselines and suites.

Published scores depend on every number here, so a change needs a new version of the name.
"""

from gofish_env import Rules
from gofish_env.io import Registry
from gofish_train.bench.tasks import suite_v2
from gofish_train.bench.tasks.retired import RETIRED_BASELINES, RETIRED_SUITES, RETIRED_TASKS
from gofish_train.bench.tasks.spec import (
    CONTROL,
    GROUPS,
    MEMORY,
    NETWORKS,
    SELF_PLAY,
    Baseline,
    Spec,
    Suite,
    unversioned,
)

_TASKS = (
    Spec(
        "table-v3",
        Rules(players=4),
        opponents=("champion-v1",),
        judges=("champion-v1",),
        random=0.0143,
        reference=0.3156,
    ),
    Spec(
        "no-odds-v0",
        Rules(players=3),
        observation="recent-v0",
        opponents=("expert-v0",),
        judges=("expert-v0",),
        random=0.0811,
        reference=0.5304,
    ),
    Spec(
        "recent-table-v1",
        Rules(players=4),
        group=MEMORY,
        observation="recent-v0",
        opponents=("champion-v1",),
        judges=("champion-v1",),
        random=0.0143,
        reference=0.3156,
    ),
    Spec(
        "selfplay-bluff-v0",
        Rules(must_hold=False),
        group=SELF_PLAY,
        opponents=("random-v0",),
        judges=(),
        exploiter_steps=2**19,
        random=0.9886,
        reference=0.5,
    ),
    Spec(
        "selfplay-table-v0",
        Rules(players=4),
        group=SELF_PLAY,
        opponents=("random-v0",),
        judges=(),
        exploiter_steps=2**19,
        random=0.8435,
        reference=0.25,
    ),
    Spec(
        "selfplay-exact-v0",
        Rules.preset("small", hand_size=4),
        group=SELF_PLAY,
        opponents=("random-v0",),
        judges=(),
        is_check=True,
        random=0.0567262,
        reference=0,
    ),
    Spec(
        "networks-v1",
        Rules(players=4),
        group=NETWORKS,
        same_runs="table-v3",
        opponents=("champion-v1",),
        judges=("champion-v1",),
        random=0.0143,
        reference=0.3156,
    ),
)
TASKS = Registry("task", {spec.name: spec for spec in (*_TASKS, *suite_v2.TASKS)}, RETIRED_TASKS)

_UNTUNED = {"gamma": 1.0}


def _tuned(*groups: str, **settings: tuple[float, list[float]]) -> Baseline:
    """Make a baseline from each setting's chosen value, and the range that it was chosen from."""
    chosen = {name: value for name, (value, _) in settings.items()}
    ranges = {name: values for name, (_, values) in settings.items()}
    return Baseline(groups, chosen | _UNTUNED, ranges)


_LEARNERS = {
    "ppo-v1": _tuned(
        CONTROL,
        NETWORKS,
        learning_rate=(0.01, [0.003, 0.01, 0.03]),
        entropy=(0.02, [0.005, 0.02, 0.08]),
        gae_lambda=(0.7, [0.4, 0.7, 0.9]),
    ),
    "maskable-ppo-v1": _tuned(
        CONTROL,
        learning_rate=(0.01, [0.003, 0.01, 0.03]),
        entropy=(0.02, [0.005, 0.02, 0.08]),
        gae_lambda=(0.7, [0.4, 0.7, 0.9]),
    ),
    "a2c-v2": _tuned(
        CONTROL,
        learning_rate=(0.01, [0.003, 0.01, 0.03]),
        entropy=(0.02, [0.005, 0.02, 0.08]),
        gae_lambda=(0.7, [0.4, 0.7, 0.9]),
    ),
    "dqn-v2": _tuned(
        CONTROL,
        learning_rate=(0.01, [0.003, 0.01, 0.03]),
        exploration=(0.02, [0, 0.02, 0.08]),
        tau=(0.06, [0.015, 0.06, 0.25]),
    ),
    "ppo-recurrent-v3": _tuned(
        MEMORY,
        learning_rate=(0.01, [0.003, 0.01, 0.03]),
        entropy=(0.08, [0.02, 0.08, 0.3]),
        gae_lambda=(0.7, [0.4, 0.7, 0.9]),
    ),
    "ppo-gru-v1": _tuned(
        MEMORY,
        learning_rate=(0.01, [0.003, 0.01, 0.03]),
        entropy=(0.08, [0.02, 0.08, 0.3]),
        gae_lambda=(0.7, [0.4, 0.7, 0.9]),
    ),
    "ppo-lstm-v0": _tuned(
        MEMORY,
        learning_rate=(0.01, [0.003, 0.01, 0.03]),
        entropy=(0.08, [0.02, 0.08, 0.3]),
        gae_lambda=(0.7, [0.4, 0.7, 0.9]),
    ),
    "ppo-frames-v1": _tuned(
        MEMORY,
        learning_rate=(0.01, [0.003, 0.01, 0.03]),
        entropy=(0.08, [0.02, 0.08, 0.3]),
        gae_lambda=(0.7, [0.4, 0.7, 0.9]),
    ),
    "ppo-floor-v3": _tuned(
        MEMORY,
        learning_rate=(0.01, [0.003, 0.01, 0.03]),
        entropy=(0.02, [0.02, 0.08, 0.3]),
        gae_lambda=(0.7, [0.4, 0.7, 0.9]),
    ),
    "ppo-ceiling-v3": _tuned(
        MEMORY,
        learning_rate=(0.01, [0.003, 0.01, 0.03]),
        entropy=(0.08, [0.02, 0.08, 0.3]),
        gae_lambda=(0.7, [0.4, 0.7, 0.9]),
    ),
    "ppo-selfplay-v1": _tuned(
        SELF_PLAY,
        learning_rate=(0.003, [0.003, 0.01, 0.03]),
        entropy=(0.005, [0.005, 0.02, 0.08]),
        gae_lambda=(0.7, [0.4, 0.7, 0.9]),
    ),
    "mmd-v3": _tuned(
        SELF_PLAY,
        learning_rate=(0.01, [0.003, 0.01, 0.03]),
        entropy=(0.005, [0.005, 0.02, 0.08]),
        gae_lambda=(0.7, [0.4, 0.7, 0.9]),
    ),
    "nfsp-v3": _tuned(
        SELF_PLAY,
        learning_rate=(0.003, [0.001, 0.003, 0.01]),
        anticipation=(0.6, [0.1, 0.3, 0.6]),
        exploration=(0.08, [0.02, 0.08, 0.3]),
    ),
    "ppo-large-v1": _tuned(
        NETWORKS,
        learning_rate=(0.01, [0.003, 0.01, 0.03]),
        entropy=(0.08, [0.005, 0.02, 0.08]),
        gae_lambda=(0.7, [0.4, 0.7, 0.9]),
    ),
    "ppo-mlp-v1": _tuned(
        NETWORKS,
        learning_rate=(0.003, [0.001, 0.003, 0.01]),
        entropy=(0.001, [0.001, 0.005, 0.02]),
        gae_lambda=(0.2, [0, 0.2, 0.4]),
    ),
}

_RANGES = {unversioned(name): one.ranges for name, one in _LEARNERS.items()}
_LEARNERS_V2 = {
    name: Baseline(groups, settings | _UNTUNED, _RANGES[unversioned(name)])
    for name, (groups, settings) in suite_v2.BASELINES.items()
}

FORMULA = "formula-v0"
"""This control is the best one-line formula that a short search finds."""
AGAINST_RANDOM = "ppo-vs-random-v0"
"""This control is the self-play group's PPO, trained against `random` in place of itself."""
CONTROLS = {
    FORMULA: Baseline(GROUPS, {}, {}),
    AGAINST_RANDOM: Baseline((SELF_PLAY,), _LEARNERS["ppo-selfplay-v1"].settings, {}),
}
"""A control shows what a task's score is without the skill that the task is meant to test."""

BOTS = ("greedy-v0", "memory-v0", "counter-v0", "expert-v0")
"""The scripted bots."""
UNTRAINED = (*BOTS, FORMULA)
"""These learn nothing, so each has one run on a task, whatever the seeds."""

BASELINES = Registry(
    "baseline",
    _LEARNERS | CONTROLS | dict.fromkeys(BOTS, Baseline(GROUPS, {}, {})) | _LEARNERS_V2,
    RETIRED_BASELINES,
)

TUNING_TRIALS = 13
"""The number of trials that chose each baseline's settings: seven points, and six repeats."""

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

_SUITES = {
    "quick-v3": Suite(
        tasks=("table-v3", "recent-table-v1", "selfplay-bluff-v0"),
        baselines=(*_LEARNERS, *CONTROLS, *BOTS),
        steps=2**19,
        seeds=3,
        games=20_000,
    ),
    "full-v3": Suite(
        tasks=tuple(spec.name for spec in _TASKS),
        baselines=(*_LEARNERS, *CONTROLS, *BOTS),
        steps=2**19,
        seeds=10,
        games=20_000,
    ),
    "quick-v2": Suite(
        tasks=("duel-v2", "recent-duel-v1", "selfplay-v2"),
        baselines=(*_LEARNERS_V2, *BOTS),
        steps=2**19,
        seeds=3,
        games=20_000,
    ),
}
SUITES = Registry("suite", _SUITES, RETIRED_SUITES)


def tuned_settings(baseline: str, task: str) -> dict[str, float]:
    """Return the settings that a baseline, named without its version, has in a task's suite."""
    is_v2 = any(spec.name == task for spec in suite_v2.TASKS)
    learners = _LEARNERS_V2 if is_v2 else _LEARNERS
    return next(one.settings for name, one in learners.items() if unversioned(name) == baseline)
