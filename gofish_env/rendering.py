"""The `render_mode` and `render_view` keywords, which every single-game environment shares."""

from typing import Any

from gofish_env.game import Game
from gofish_env.text import table_text
from gofish_env.values import as_choice

RENDER_MODES = ("ansi",)
RENDER_FPS = 2


class Renderer:
    """Draws a game in one mode.

    Args:
        mode: None, or `ansi` for text.
        view: `seat` shows what one seat knows, and `omniscient` opens every hand.
    """

    def __init__(self, mode: str | None, view: str) -> None:
        self.mode = None if mode is None else as_choice("render_mode", mode, RENDER_MODES)
        self._omniscient = as_choice("render_view", view, ("seat", "omniscient")) == "omniscient"

    def render(self, game: Game, seat: int) -> Any:
        return table_text(game, None if self._omniscient else seat) if self.mode else None

    def close(self) -> None:
        """Release whatever rendering holds."""
