"""The tasks and the baselines of `v2` that still run, because they need no code of their own."""

from gofish_env import Rules
from gofish_train.bench.tasks.spec import CONTROL, MEMORY, NETWORKS, SELF_PLAY, Spec

TASKS = (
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

BASELINES = {
    "ppo-v0": ((CONTROL, NETWORKS), {"learning_rate": 0.01, "entropy": 0.005, "gae_lambda": 0.7}),
    "maskable-ppo-v0": ((CONTROL,), {"learning_rate": 0.01, "entropy": 0.08, "gae_lambda": 0.7}),
    "a2c-v1": ((CONTROL,), {"learning_rate": 0.01, "entropy": 0.02, "gae_lambda": 0.7}),
    "dqn-v1": ((CONTROL,), {"learning_rate": 0.01, "exploration": 0.02, "tau": 0.06}),
    "ppo-recurrent-v2": ((MEMORY,), {"learning_rate": 0.01, "entropy": 0.08, "gae_lambda": 0.7}),
    "ppo-gru-v0": ((MEMORY,), {"learning_rate": 0.01, "entropy": 0.02, "gae_lambda": 0.7}),
    "ppo-frames-v0": ((MEMORY,), {"learning_rate": 0.01, "entropy": 0.3, "gae_lambda": 0.7}),
    "ppo-floor-v2": ((MEMORY,), {"learning_rate": 0.01, "entropy": 0.08, "gae_lambda": 0.4}),
    "ppo-ceiling-v2": ((MEMORY,), {"learning_rate": 0.01, "entropy": 0.08, "gae_lambda": 0.7}),
    "ppo-selfplay-v0": ((SELF_PLAY,), {"learning_rate": 0.01, "entropy": 0.02, "gae_lambda": 0.7}),
    "mmd-v2": ((SELF_PLAY,), {"learning_rate": 0.01, "entropy": 0.02, "gae_lambda": 0.9}),
    "nfsp-v2": ((SELF_PLAY,), {"learning_rate": 0.003, "anticipation": 0.3, "exploration": 0.08}),
    "ppo-large-v0": ((NETWORKS,), {"learning_rate": 0.01, "entropy": 0.02, "gae_lambda": 0.4}),
    "ppo-mlp-v0": ((NETWORKS,), {"learning_rate": 0.003, "entropy": 0.005, "gae_lambda": 0.2}),
}
"""This gives each baseline's groups and its tuned settings."""
