"""What the packages above need to step, check and record games of their own."""

from gofish_env import episodes
from gofish_env.advantages import NO_MOVE
from gofish_env.checks import (
    as_action,
    as_actions,
    as_batch_size,
    as_dealer,
    as_seat,
    cards_in,
    why_illegal,
)
from gofish_env.episodes import (
    DEALS,
    FAILED,
    FORFEIT,
    RAISE,
    RANDOM,
    READY,
    UNDEALT,
    as_dealers,
    as_on_illegal,
    first_refused,
    never_acts,
    stacked_games,
)
from gofish_env.game import game_at
from gofish_env.layouts import (
    MAX_HISTORY_LENGTH,
    layout_for,
    offsets_of,
    reads_whole_log,
    spaces_of,
)
from gofish_env.records import MAX_LINE_LENGTH, is_taken, recording
from gofish_env.view import decode_events, wants_in

__all__ = [
    "DEALS",
    "FAILED",
    "FORFEIT",
    "MAX_HISTORY_LENGTH",
    "MAX_LINE_LENGTH",
    "NO_MOVE",
    "RAISE",
    "RANDOM",
    "READY",
    "UNDEALT",
    "as_action",
    "as_actions",
    "as_batch_size",
    "as_dealer",
    "as_dealers",
    "as_on_illegal",
    "as_seat",
    "cards_in",
    "decode_events",
    "episodes",
    "first_refused",
    "game_at",
    "is_taken",
    "layout_for",
    "never_acts",
    "offsets_of",
    "reads_whole_log",
    "recording",
    "spaces_of",
    "stacked_games",
    "wants_in",
    "why_illegal",
]
