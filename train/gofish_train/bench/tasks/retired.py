"""The names that this release no longer runs, each with its successor.

Their stored results still open, since `running/stored_results.py` reads them as plain data.
"""

RETIRED_SUITES = {
    "quick-v0": "quick-v2",
    "quick-v1": "quick-v2",
    "full-v0": "full-v2",
    "full-v1": "full-v2",
}

RETIRED_TASKS = {
    "duel-v0": "duel-v2",
    "duel-v1": "duel-v2",
    "table-v0": "table-v2",
    "table-v1": "table-v2",
    "pairs-v0": "duel-v2",
    "cards-v0": "duel-v2",
    "cards-v1": "duel-v2",
    "unseen-v0": "duel-v2",
    "unseen-v1": "duel-v2",
    "forgetful-v0": "recent-duel-v1",
    "recent-duel-v0": "recent-duel-v1",
    "recent-table-v0": "recent-duel-v1",
    "recent-cards-v0": "recent-duel-v1",
    "selfplay-v0": "selfplay-v2",
    "selfplay-v1": "selfplay-v2",
    "selfplay-small-v0": "selfplay-v2",
    "selfplay-classic-v0": "selfplay-classic-v1",
}
"""A retired task was in its successor's group, but for `forgetful-v0`, which was in `control`."""

RETIRED_BASELINES = {
    "ppo-shared-v0": "maskable-ppo-v0",
    "ppo-flat-v0": "ppo-mlp-v0",
    "a2c-v0": "a2c-v1",
    "dqn-v0": "dqn-v1",
    "ppo-recurrent-v0": "ppo-recurrent-v2",
    "ppo-recurrent-v1": "ppo-recurrent-v2",
    "ppo-floor-v0": "ppo-floor-v2",
    "ppo-floor-v1": "ppo-floor-v2",
    "ppo-ceiling-v0": "ppo-ceiling-v2",
    "ppo-ceiling-v1": "ppo-ceiling-v2",
    "mmd-v0": "mmd-v2",
    "mmd-v1": "mmd-v2",
    "nfsp-v0": "nfsp-v2",
    "nfsp-v1": "nfsp-v2",
}
