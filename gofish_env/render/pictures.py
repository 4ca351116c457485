"""Painting a `Scene` with Pillow. The fonts are those inside matplotlib, never the system's."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from gofish_env.render.scene import Face, Player, Scene
from gofish_env.text.wording import counted

WIDTH, HEIGHT = 960, 640
"""Multiples of 16, which every video encoder takes."""
_SCALE = 2
"""Pillow's shapes have jagged edges, so they are painted large and then reduced."""

_NIGHT, _WOOD, _FELT, _FELT_EDGE, _MAT = "#141c22", "#6b4527", "#23805a", "#124a35", "#0f3d2d"
_PAPER, _PALE, _GOLD, _STRAW = "#fdfbf4", "#b5d3c4", "#f5c451", "#f6e3b0"
_INK, _GREY, _RED, _BLUE, _SKY = "#1d2329", "#56616a", "#c62b34", "#25508f", "#9dc0ee"
_CARD_SHAPE = 0.7
"""A card's width over its height."""


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    def inset(self, by: float) -> "Box":
        return Box(self.x + by, self.y + by, self.width - 2 * by, self.height - 2 * by)


@functools.lru_cache(maxsize=256)
def _font(pixels: int, bold: bool) -> ImageFont.FreeTypeFont:
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", f"DejaVuSans{'-Bold' * bold}.ttf")
    return ImageFont.truetype(str(path), pixels, layout_engine=ImageFont.Layout.BASIC)


def _length(text: str, size: float, bold: bool = False) -> float:
    return _font(round(size * _SCALE), bold).getlength(text) / _SCALE


def _shortened(text: str, size: float, width: float, bold: bool = False) -> str:
    while _length(text, size, bold) > width and " " in text:
        text = text.rpartition(" ")[0] + "…"
    return text


def _wrapped(text: str, size: float, width: float) -> list[str]:
    lines = [""]
    for word in text.replace("Go fish", "Go\xa0fish").split(" "):
        if _length(f"{lines[-1]} {word}", size, bold=True) > width:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".strip()
    return lines


class _Canvas:
    """Draws in the finished picture's pixels."""

    def __init__(self, image: Image.Image) -> None:
        self.image, self._pen = image, ImageDraw.Draw(image)

    @classmethod
    def blank(cls, width: float, height: float) -> "_Canvas":
        return cls(Image.new("RGBA", (round(width * _SCALE) + 1, round(height * _SCALE) + 1)))

    def plate(
        self, box: Box, radius: float, fill: str | None, edge: str | None = None, line: float = 1
    ) -> None:
        x, y, width, height = (round(part * _SCALE) for part in box)
        corners = (x, y, x + width, y + height)
        self._pen.rounded_rectangle(
            corners, round(radius * _SCALE), fill, edge, max(1, round(line * _SCALE))
        )

    def write(
        self, x: float, y: float, text: str, size: float, ink: str, anchor: str, bold: bool = False
    ) -> None:
        font = _font(max(4, round(size * _SCALE)), bold)
        self._pen.text((x * _SCALE, y * _SCALE), text, ink, font, anchor)

    def fish(self, x: float, y: float, length: float, body: str, eye: str) -> None:
        def points(*offsets: tuple[float, float]) -> list[tuple[float, float]]:
            return [((x + dx * length) * _SCALE, (y + dy * length) * _SCALE) for dx, dy in offsets]

        self._pen.ellipse(points((-0.5, -0.22), (0.25, 0.22)), body)
        self._pen.polygon(points((0.15, 0), (0.5, -0.24), (0.42, 0), (0.5, 0.24)), body)
        self._pen.ellipse(points((-0.35, -0.1), (-0.25, 0)), eye)

    def stamp(self, sprite: Image.Image, x: float, y: float) -> None:
        self.image.paste(sprite, (round(x * _SCALE), round(y * _SCALE)), sprite)


def _colour(suit: str) -> str:
    return _RED if suit in "♦♥" else _INK


def _sprite(width: float, height: float, fill: str | None) -> _Canvas:
    """An empty card of one colour, or with no `fill`, a card's back."""
    canvas, box = _Canvas.blank(width, height), Box(0, 0, width, height)
    canvas.plate(box, height * 0.08, fill or _PAPER, _GREY, 0.5)
    if fill is None:
        canvas.plate(box.inset(max(1.5, height * 0.04)), height * 0.05, _BLUE)
        canvas.fish(width / 2, height / 2, 0.62 * min(width, height), _SKY, _BLUE)
    return canvas


@functools.lru_cache(maxsize=1024)
def _card(face: Face, height: int, covered: bool = False) -> Image.Image:
    """A `covered` card has no large pip, of which only a sliver would show."""
    width = height * _CARD_SHAPE
    canvas = _sprite(width, height, _PAPER if face.rank else None)
    if face.rank:
        ink, corner = _colour(face.suits), height * 0.165
        size = height * (0.25 if len(face.rank) == 1 else 0.205)
        canvas.write(corner, height * 0.26, face.rank, size, ink, "ms", bold=True)
        canvas.write(corner, height * 0.49, face.suits, height * 0.24, ink, "ms")
        if not covered:
            canvas.write(width * 0.68, height * 0.92, face.suits, height * 0.46, ink, "ms")
    return canvas.image


@functools.lru_cache(maxsize=1024)
def _book(face: Face, height: int, shape: float) -> Image.Image:
    canvas = _sprite(height * shape, height, _STRAW if face.rank else None)
    size = height * 0.54
    pieces = [(face.rank, _INK), *((suit, _colour(suit)) for suit in face.suits)]
    x = (height * shape - _length(face.rank + face.suits, size, bold=True)) / 2
    for text, ink in pieces:
        canvas.write(x, height * 0.7, text, size, ink, "ls", bold=True)
        x += _length(text, size, bold=True)
    return canvas.image


def _arrange(
    count: int, box: Box, shape: float, showing: float
) -> tuple[int, list[tuple[float, float]]]:
    """The height and the corners of `count` cards, in the rows that leave them largest.

    They overlap where they must, but leave the fraction `showing` of each one's width in sight.
    """

    def height_in(rows: int) -> float:
        across = box.width / (shape * (1 + showing * (-(-count // rows) - 1)))
        return min(across, (box.height + 2) / rows - 2)

    rows = max((1, 2, 3), key=height_in)
    height, columns = int(height_in(rows)), -(-count // rows)
    width = height * shape
    step = min(width * 1.08, (box.width - width) / max(1, columns - 1))
    left = box.x + (box.width - width - step * (columns - 1)) / 2
    top = box.y + (box.height + 2 - rows * (height + 2)) / 2
    spots = [divmod(index, columns) for index in range(count)]
    return height, [(left + column * step, top + row * (height + 2)) for row, column in spots]


def _boxes(players: int) -> list[Box]:
    """Each seat's mat, clockwise from the near edge."""
    sides = [Box(30, 246, 264, 168), Box(666, 246, 264, 168)] if players > 3 else []
    far = players - 1 - len(sides)
    width = min(600, (910 / far) - 10)
    left = (WIDTH - far * (width + 10) + 10) / 2
    across = [Box(left + index * (width + 10), 68, width, 168) for index in range(far)]
    return [Box(130, 424, 700, 188), *sides[:1], *across, *sides[1:]]


def _paint_player(canvas: _Canvas, player: Player, box: Box) -> None:
    canvas.plate(box, 12, _MAT, _GOLD if player.lit else None, 2)
    x, y, width, height = box.inset(10)
    canvas.write(x + 2, y + 13, player.name, 15, _GOLD if player.lit else _PAPER, "ls", bold=True)
    tally = f"{counted(len(player.hand), 'card')} · {counted(len(player.books), 'book')}"
    canvas.write(x + width - 2, y + 13, tally, 13, _PALE, "rs")
    shape = 1.9 if any(book.suits for book in player.books) else 1.0
    crowded = len(player.books) * shape * 18 > width
    shelf = 40 if crowded else 26
    hand = Box(x, y + 24, width, height - 32 - shelf)
    if player.hand:
        size, corners = _arrange(
            len(player.hand), hand, _CARD_SHAPE, 0.5 if player.hand[0].rank else 0.06
        )
        next_lefts = [left for left, _ in corners[1:]] + [0]
        for face, corner, next_left in zip(player.hand, corners, next_lefts, strict=True):
            covered = 0 < next_left - corner[0] < 0.95 * size * _CARD_SHAPE
            canvas.stamp(_card(face, size, covered), *corner)
    if player.books:
        room = Box(x, y + height - shelf, width, shelf)
        size, corners = _arrange(len(player.books), room, shape, 1.05)
        for face, corner in zip(player.books, corners, strict=True):
            canvas.stamp(_book(face, size, shape), *corner)


def _paint_stock(canvas: _Canvas, size: int, x: float, y: float) -> None:
    height = 88
    if not size:
        canvas.plate(Box(x, y, height * _CARD_SHAPE, height), 7, None, _PALE)
    for layer in range(min(5, -(-size // 8))):
        canvas.stamp(_card(Face(), height), x + 1.5 * layer, y - 1.5 * layer)
    canvas.write(x + 33, y + height + 19, f"stock {size}", 13, _PAPER, "ms", bold=True)


def _paint_news(canvas: _Canvas, news: Sequence[str], status: str, box: Box) -> None:
    canvas.plate(box, 12, _PAPER)
    x, y, width, height = box.inset(12)
    for line in _wrapped(news[0], 14, width):
        canvas.write(x, y + 12, line, 14, _INK, "ls", bold=True)
        y += 19
    bottom = box.y + 12 + height
    endings = _wrapped(status, 13, width)
    room = int(bottom - 17 * len(endings) - y) // 17
    shown = news[1:] if len(news) - 1 <= room else [*news[1 : max(1, room)], "…"]
    for index, line in enumerate(shown):
        canvas.write(x, y + 14 + 17 * index, _shortened(line, 12, width), 12, _GREY, "ls")
    for index, line in enumerate(reversed(endings)):
        canvas.write(x, bottom - 2 - 17 * index, line, 13, _BLUE, "ls", bold=True)


@functools.cache
def _empty_table() -> Image.Image:
    size = (WIDTH * _SCALE, HEIGHT * _SCALE)
    canvas, cloth = _Canvas(Image.new("RGB", size, _NIGHT)), _Canvas.blank(WIDTH, HEIGHT)
    rim = Box(8, 46, WIDTH - 16, HEIGHT - 54)
    canvas.plate(rim, 36, _WOOD)
    cloth.plate(rim.inset(9), 28, _FELT)
    light = Image.radial_gradient("L").resize(size, Image.Resampling.BILINEAR)
    felt = Image.composite(Image.new("RGB", size, _FELT_EDGE), Image.new("RGB", size, _FELT), light)
    canvas.image.paste(felt, (0, 0), cloth.image.crop((0, 0, *size)))
    canvas.fish(36, 24, 32, _GOLD, _NIGHT)
    canvas.write(60, 31, "Go Fish", 20, _PAPER, "ls", bold=True)
    return canvas.image


def paint(scene: Scene) -> NDArray[np.uint8]:
    """The picture, shaped [HEIGHT, WIDTH, 3]."""
    canvas = _Canvas(_empty_table().copy())
    canvas.write(160, 31, _shortened(scene.title, 13, 610), 13, _PALE, "ls")
    canvas.write(WIDTH - 20, 31, scene.viewpoint, 13, _PALE, "rs")
    for player, box in zip(scene.players, _boxes(len(scene.players)), strict=True):
        _paint_player(canvas, player, box)
    _paint_stock(canvas, scene.stock_size, 306, 278)
    _paint_news(canvas, scene.news, scene.status, Box(386, 256, 270, 148))
    return np.array(canvas.image.reduce(_SCALE))
