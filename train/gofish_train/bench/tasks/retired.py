"""The names that this release no longer runs, each with its successor.

Their stored results still open, since `running/stored_results.py` reads them as plain data.
"""

RETIRED_SUITES = {
    "quick-v0": "quick-v3",
    "quick-v1": "quick-v3",
    "full-v0": "full-v3",
    "full-v1": "full-v3",
    "full-v2": "full-v3",
}

RETIRED_TASKS = {
    "duel-v0": "table-v3",
    "duel-v1": "table-v3",
    "table-v0": "table-v3",
    "table-v1": "table-v3",
    "pairs-v0": "table-v3",
    "cards-v0": "table-v3",
    "cards-v1": "table-v3",
    "unseen-v0": "table-v3",
    "unseen-v1": "table-v3",
    "exact-v0": "table-v3",
    "forgetful-v0": "recent-table-v1",
    "recent-duel-v0": "recent-table-v1",
    "recent-table-v0": "recent-table-v1",
    "recent-cards-v0": "recent-table-v1",
    "selfplay-v0": "selfplay-exact-v0",
    "selfplay-v1": "selfplay-exact-v0",
    "selfplay-small-v0": "selfplay-exact-v0",
    "selfplay-classic-v0": "selfplay-table-v0",
}
"""A retired task was in its successor's group, but for `forgetful-v0`, which was in `control`."""

RETIRED_BASELINES = {
    "ppo-shared-v0": "maskable-ppo-v1",
    "ppo-flat-v0": "ppo-mlp-v1",
    "a2c-v0": "a2c-v2",
    "dqn-v0": "dqn-v2",
    "ppo-recurrent-v0": "ppo-recurrent-v3",
    "ppo-recurrent-v1": "ppo-recurrent-v3",
    "ppo-floor-v0": "ppo-floor-v3",
    "ppo-floor-v1": "ppo-floor-v3",
    "ppo-ceiling-v0": "ppo-ceiling-v3",
    "ppo-ceiling-v1": "ppo-ceiling-v3",
    "mmd-v0": "mmd-v3",
    "mmd-v1": "mmd-v3",
    "nfsp-v0": "nfsp-v3",
    "nfsp-v1": "nfsp-v3",
}
