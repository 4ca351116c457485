"""A game as text, as a picture, and in a window."""

from gofish_env.render.renderer import RENDER_FPS, RENDER_MODES, Renderer
from gofish_env.render.text import SUITS_AS_LETTERS, game_over

__all__ = ["RENDER_FPS", "RENDER_MODES", "SUITS_AS_LETTERS", "Renderer", "game_over"]
