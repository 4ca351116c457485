"""The limits on the memory that a config may ask for."""

from collections.abc import Sequence

from gofish_agents.neural import Network
from gofish_env import GoFishError, Layout
from gofish_env.checks import as_batch_size

MAX_ROLLOUT_BYTES = 2**33
MAX_RESERVOIR_BYTES = 2**29


def check_games_fit(
    layouts: Sequence[Layout], network: Network | None, games: int, rollout_steps: int
) -> None:
    """Count the largest rollout, and a few positions for each game that waits under any rules."""
    rollout_bytes = 0
    waiting_bytes = 0
    for layout in layouts:
        as_batch_size("num_envs", games, layout.size)
        numbers = layout.size
        if network:
            network.shapes(layout)
            numbers += network.state_size(layout)
        rollout_bytes = max(rollout_bytes, 4 * numbers * games * rollout_steps)
        if len(layouts) > 1:
            waiting_bytes += 4 * numbers * games * (layout.rules.players + 2)
    if rollout_bytes + waiting_bytes > MAX_ROLLOUT_BYTES:
        raise GoFishError(
            f"a rollout and the games in progress may take at most "
            f"{MAX_ROLLOUT_BYTES // 2**30} GiB: lower num_envs or rollout_steps"
        )


def check_nfsp_memories_fit(layout: Layout, replay_size: int, reservoir_size: int) -> None:
    """Refuse a replay memory or a reservoir that holds too many moves."""
    move_bytes = 4 * (layout.size + layout.rules.num_actions + 1)
    for key, size, limit in (
        ("replay_size", replay_size, MAX_ROLLOUT_BYTES),
        ("reservoir_size", reservoir_size, MAX_RESERVOIR_BYTES),
    ):
        if size > (most := limit // move_bytes):
            raise GoFishError(
                f"{key} may be at most {most:,} for this observation, which is "
                f"{limit / 2**30:g} GiB"
            )
