"""The `render_mode` and `render_view` keywords, which every single-game environment shares."""

import sys
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gofish_env.game import Game
from gofish_env.io.values import as_choice
from gofish_env.render.text import SUITS_AS_LETTERS, table_text

if TYPE_CHECKING:
    from gofish_env.render.window import Window

RENDER_MODES = ("ansi", "rgb_array", "human")
RENDER_FPS = 2


def table_picture(game: Game, seat: int | None, asker: int | None = None) -> NDArray[np.uint8]:
    """Return `scene_of` these arguments as a picture, shaped [640, 960, RGB]."""
    # Imported here, so that nobody who never asks for a picture waits for Pillow and the fonts.
    from gofish_env.render.pictures import paint
    from gofish_env.render.scene import scene_of

    return paint(scene_of(game, seat, asker))


class Renderer:
    """A renderer draws a game in one mode.

    Args:
        mode: None; `ansi` for text; `rgb_array` for a picture; or `human` for a window, which
            gives way to printed text where there is no display.
        view: `seat` shows what one seat knows, and `omniscient` opens every hand.
        whole_step: show every ask from the seat's own last one on, and not the last ask alone.
            That is one step of an environment which plays the other seats itself.
    """

    def __init__(self, mode: str | None, view: str, whole_step: bool = False) -> None:
        self.mode = None if mode is None else as_choice("render_mode", mode, RENDER_MODES)
        self._omniscient = as_choice("render_view", view, ("seat", "omniscient")) == "omniscient"
        self._whole_step = whole_step
        self._window: Window | None = None
        self._no_display = False

    def render(self, game: Game, seat: int) -> Any:
        """Return the text or the picture for `seat`, or show it in the window."""
        viewer = None if self._omniscient else seat
        asker = seat if self._whole_step else None
        if self.mode == "human":
            return self._show(game, viewer, asker)
        if self.mode == "rgb_array":
            return table_picture(game, viewer, asker)
        return table_text(game, viewer, asker) if self.mode else None

    def close(self) -> None:
        """Close the window, if there is one. Rendering again opens another."""
        if self._window:
            self._window.close()
        self._window = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy of an environment opens a window of its own."""
        return {**vars(self), "_window": None}

    def _show(self, game: Game, viewer: int | None, asker: int | None) -> None:
        if not (self._window or self._no_display):
            self._window = _open_window()
            self._no_display = self._window is None
        if self._window is None:
            encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
            text = table_text(game, viewer, asker).encode(encoding, SUITS_AS_LETTERS)
            print(text.decode(encoding), end="\n\n", flush=True)
        elif self._window.open:  # once its user has closed it, play goes on at full speed
            self._window.show(table_picture(game, viewer, asker))


def _open_window() -> "Window | None":
    try:
        from gofish_env.render.window import NoDisplayError, Window
    except ImportError:
        reason = "this Python has no tkinter"
    else:
        try:
            return Window(RENDER_FPS)
        except NoDisplayError as error:
            reason = str(error)
    warnings.warn(
        f"render_mode='human' cannot open a window ({reason}), so it prints the table as text. "
        "For pictures, use render_mode='rgb_array'.",
        stacklevel=5,
    )
    return None
