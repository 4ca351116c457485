"""The pieces of a picture: cards, books and lettering. Each is painted once, and then reused.

The fonts are those inside matplotlib, never the system's.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from gofish_env.render.scene import Face

SCALE = 2
"""Pillow's shapes have jagged edges, so they are painted this much larger and then reduced."""
CARD_SHAPE = 0.7
"""This is a card's width over its height."""

PAPER = "#fdfbf4"
PALE = "#b5d3c4"
INK = "#1d2329"
GREY = "#56616a"
BLUE = "#25508f"
_STRAW = "#f6e3b0"
_RED = "#c62b34"
_SKY = "#9dc0ee"


class Box(NamedTuple):
    """A box is measured in pixels from the picture's top left corner."""

    x: float
    y: float
    width: float
    height: float

    def inset(self, by: float) -> "Box":
        """Return the box that lies `by` pixels inside this one."""
        return Box(self.x + by, self.y + by, self.width - 2 * by, self.height - 2 * by)


@functools.lru_cache(maxsize=256)
def _font(pixels: int, bold: bool) -> ImageFont.FreeTypeFont:
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", f"DejaVuSans{'-Bold' * bold}.ttf")
    return ImageFont.truetype(str(path), pixels, layout_engine=ImageFont.Layout.BASIC)


@functools.lru_cache(maxsize=4096)
def length_of(text: str, size: float, bold: bool = False) -> float:
    """Return the width of some text in pixels."""
    return _font(round(size * SCALE), bold).getlength(text) / SCALE


class Canvas:
    """A canvas is `SCALE` times too large, but takes its measures in finished pixels."""

    def __init__(self, image: Image.Image) -> None:
        self.image = image
        self._pen = ImageDraw.Draw(image)

    @classmethod
    def blank(cls, width: float, height: float) -> "Canvas":
        """Return a transparent canvas."""
        return cls(Image.new("RGBA", (round(width * SCALE) + 1, round(height * SCALE) + 1)))

    def plate(
        self, box: Box, radius: float, fill: str | None, edge: str | None = None, line: float = 1
    ) -> None:
        """Paint a rectangle with round corners."""
        x, y, width, height = (round(part * SCALE) for part in box)
        corners = (x, y, x + width, y + height)
        self._pen.rounded_rectangle(
            corners, round(radius * SCALE), fill, edge, max(1, round(line * SCALE))
        )

    def write(
        self, x: float, y: float, text: str, size: float, ink: str, anchor: str, bold: bool = False
    ) -> None:
        """Paint text. `anchor` is one of Pillow's, such as `ls` for the left of the baseline."""
        font = _font(max(4, round(size * SCALE)), bold)
        self._pen.text((x * SCALE, y * SCALE), text, ink, font, anchor)

    def fish(self, x: float, y: float, length: float, body: str, eye: str) -> None:
        """Paint the game's emblem, centred on a point."""

        def points(*offsets: tuple[float, float]) -> list[tuple[float, float]]:
            return [((x + dx * length) * SCALE, (y + dy * length) * SCALE) for dx, dy in offsets]

        self._pen.ellipse(points((-0.5, -0.22), (0.25, 0.22)), body)
        self._pen.polygon(points((0.15, 0), (0.5, -0.24), (0.42, 0), (0.5, 0.24)), body)
        self._pen.ellipse(points((-0.35, -0.1), (-0.25, 0)), eye)

    def reduced(self) -> Image.Image:
        """Return what was painted, at its finished size."""
        return self.image.reduce(SCALE)


def _colour(suit: str) -> str:
    return _RED if suit in "♦♥" else INK


def _sprite(width: float, height: float, fill: str | None) -> Canvas:
    """Return an empty card of one colour, or with no `fill`, a card's back."""
    canvas = Canvas.blank(width, height)
    box = Box(0, 0, width, height)
    canvas.plate(box, height * 0.08, fill or PAPER, GREY, 0.5)
    if fill is None:
        canvas.plate(box.inset(max(1.5, height * 0.04)), height * 0.05, BLUE)
        canvas.fish(width / 2, height / 2, 0.62 * min(width, height), _SKY, BLUE)
    return canvas


@functools.lru_cache(maxsize=1024)
def card(face: Face, height: int, covered: bool = False) -> Image.Image:
    """Return a card. A `covered` one has no large pip, of which only a sliver would show."""
    width = height * CARD_SHAPE
    canvas = _sprite(width, height, PAPER if face.rank else None)
    if face.rank:
        ink = _colour(face.suits)
        corner = height * 0.165
        size = height * (0.25 if len(face.rank) == 1 else 0.205)
        canvas.write(corner, height * 0.26, face.rank, size, ink, "ms", bold=True)
        canvas.write(corner, height * 0.49, face.suits, height * 0.24, ink, "ms")
        if not covered:
            canvas.write(width * 0.68, height * 0.92, face.suits, height * 0.46, ink, "ms")
    return canvas.reduced()


@functools.lru_cache(maxsize=1024)
def book(face: Face, height: int, shape: float) -> Image.Image:
    """Return the token for a laid book. `shape` is its width over its height."""
    canvas = _sprite(height * shape, height, _STRAW if face.rank else None)
    size = height * 0.54
    pieces = [(face.rank, INK), *((suit, _colour(suit)) for suit in face.suits)]
    x = (height * shape - length_of(face.rank + face.suits, size, bold=True)) / 2
    for text, ink in pieces:
        canvas.write(x, height * 0.7, text, size, ink, "ls", bold=True)
        x += length_of(text, size, bold=True)
    return canvas.reduced()


@functools.cache
def empty_pile(height: int) -> Image.Image:
    """Return the outline that shows where the stock lay."""
    canvas = Canvas.blank(height * CARD_SHAPE, height)
    canvas.plate(Box(0, 0, height * CARD_SHAPE, height), 7, None, PALE)
    return canvas.reduced()


@functools.lru_cache(maxsize=2048)
def lettering(text: str, size: float, anchor: str, bold: bool) -> tuple[Image.Image, int, int]:
    """Return a mask of some text, and how far its top left corner lies from its anchor."""
    font = _font(round(size * SCALE), bold)
    left, top, right, bottom = (int(edge) // SCALE for edge in font.getbbox(text, anchor=anchor))
    mask = Image.new("L", ((right + 1 - left) * SCALE, (bottom + 1 - top) * SCALE))
    ImageDraw.Draw(mask).text((-left * SCALE, -top * SCALE), text, 255, font, anchor)
    return mask.reduce(SCALE), left, top
