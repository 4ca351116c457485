"""Painting a `Scene` with Pillow: the table, and then its cards, books and words."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gofish_env.render import sprites
from gofish_env.render.scene import Face, Player, Scene
from gofish_env.render.sprites import (
    BLUE,
    CARD_SHAPE,
    GREY,
    INK,
    PALE,
    PAPER,
    SCALE,
    Box,
    Canvas,
    length_of,
)
from gofish_env.text.wording import counted

WIDTH, HEIGHT = 960, 640
"""These are multiples of 16, which every video encoder takes."""

_NIGHT = "#141c22"
_WOOD = "#6b4527"
_FELT = "#23805a"
_FELT_EDGE = "#124a35"
_MAT = "#0f3d2d"
_GOLD = "#f5c451"


def paint(scene: Scene) -> NDArray[np.uint8]:
    """Return the picture, shaped [HEIGHT, WIDTH, 3]."""
    players = len(scene.players)
    frame = _laid_table(tuple(player.lit for player in scene.players)).copy()
    _write(frame, 160, 31, _shortened(scene.title, 13, 610), 13, PALE, "ls")
    _write(frame, WIDTH - 20, 31, scene.viewpoint, 13, PALE, "rs")
    for player, box in zip(scene.players, _boxes(players), strict=True):
        _paint_player(frame, player, box)
    _paint_stock(frame, scene.stock_size, _news_box(players).x - 80, 278)
    _paint_news(frame, scene, _news_box(players).inset(12))
    return np.array(frame)


def _stamp(frame: Image.Image, sprite: Image.Image, x: float, y: float) -> None:
    frame.paste(sprite, (round(x), round(y)), sprite)


def _write(
    frame: Image.Image,
    x: float,
    y: float,
    text: str,
    size: float,
    ink: str,
    anchor: str,
    bold: bool = False,
) -> None:
    mask, left, top = sprites.lettering(text, size, anchor, bold)
    frame.paste(ink, (round(x) + left, round(y) + top), mask)


def _shortened(text: str, size: float, width: float, bold: bool = False) -> str:
    while length_of(text, size, bold) > width and " " in text:
        text = text.rpartition(" ")[0] + "…"
    return text


def _wrapped(text: str, size: float, width: float) -> list[str]:
    lines = [""]
    for word in text.replace("Go fish", "Go\xa0fish").split(" "):
        if length_of(f"{lines[-1]} {word}", size, bold=True) > width:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".strip()
    return lines


def _arrange(
    count: int, box: Box, shape: float, showing: float
) -> tuple[int, list[tuple[float, float]]]:
    """Return the height and the corners of `count` cards, in the rows that leave them largest.

    They overlap where they must, but leave the fraction `showing` of each one's width in sight.
    """

    def height_in(rows: int) -> float:
        across = box.width / (shape * (1 + showing * (-(-count // rows) - 1)))
        return min(across, (box.height + 2) / rows - 2)

    rows = max((1, 2, 3), key=height_in)
    height = int(height_in(rows))
    columns = -(-count // rows)
    width = height * shape
    step = min(width * 1.08, (box.width - width) / max(1, columns - 1))
    left = box.x + (box.width - width - step * (columns - 1)) / 2
    top = box.y + (box.height + 2 - rows * (height + 2)) / 2
    spots = [divmod(index, columns) for index in range(count)]
    return height, [(left + column * step, top + row * (height + 2)) for row, column in spots]


def _boxes(players: int) -> list[Box]:
    """Return each seat's mat, clockwise from the near edge."""
    sides = [Box(30, 246, 264, 168), Box(666, 246, 264, 168)] if players > 3 else []
    far = players - 1 - len(sides)
    width = min(600, (910 / far) - 10)
    left = (WIDTH - far * (width + 10) + 10) / 2
    across = [Box(left + index * (width + 10), 68, width, 168) for index in range(far)]
    return [Box(130, 424, 700, 188), *sides[:1], *across, *sides[1:]]


def _news_box(players: int) -> Box:
    """Return the place for what has just happened, which is wider with no seat at the sides."""
    return Box(386, 248, 270, 164) if players > 3 else Box(260, 248, 520, 164)


def _paint_player(frame: Image.Image, player: Player, box: Box) -> None:
    x, y, width, height = box.inset(10)
    _write(frame, x + 2, y + 13, player.name, 15, _GOLD if player.lit else PAPER, "ls", bold=True)
    tally = f"{counted(len(player.hand), 'card')} · {counted(len(player.books), 'book')}"
    _write(frame, x + width - 2, y + 13, tally, 13, PALE, "rs")
    shape = 1.9 if any(book.suits for book in player.books) else 1.0
    crowded = len(player.books) * shape * 18 > width
    shelf = 40 if crowded else 26
    hand = Box(x, y + 24, width, height - 32 - shelf)
    if player.hand:
        size, corners = _arrange(
            len(player.hand), hand, CARD_SHAPE, 0.5 if player.hand[0].rank else 0.06
        )
        next_lefts = [left for left, _ in corners[1:]] + [0]
        for face, corner, next_left in zip(player.hand, corners, next_lefts, strict=True):
            covered = 0 < next_left - corner[0] < 0.95 * size * CARD_SHAPE
            _stamp(frame, sprites.card(face, size, covered), *corner)
    if player.books:
        room = Box(x, y + height - shelf, width, shelf)
        size, corners = _arrange(len(player.books), room, shape, 1.05)
        for face, corner in zip(player.books, corners, strict=True):
            _stamp(frame, sprites.book(face, size, shape), *corner)


def _paint_stock(frame: Image.Image, size: int, x: float, y: float) -> None:
    height = 88
    if not size:
        _stamp(frame, sprites.empty_pile(height), x, y)
    for layer in range(min(5, -(-size // 8))):
        _stamp(frame, sprites.card(Face(), height), x + 2 * layer, y - 2 * layer)
    _write(frame, x + 33, y + height + 19, f"stock {size}", 13, PAPER, "ms", bold=True)


def _paint_news(frame: Image.Image, scene: Scene, box: Box) -> None:
    """Write the status, and above it the news in the longest form that has room for every ask."""
    for line in reversed(_wrapped(scene.status, 13, box.width)):
        _write(frame, box.x, box.y + box.height - 2, line, 13, BLUE, "ls", bold=True)
        box = box._replace(height=box.height - 17)
    headline = _wrapped(scene.news[0], 14, box.width)
    rest = list(scene.news[1:])
    room = int(box.height - 19 * len(headline)) // 17
    fits = len(rest) <= room and all(length_of(line, 12) <= box.width for line in rest)
    if len(scene.asks) > 1 and not fits:
        _paint_asks(frame, scene.asks, box)
        return
    y = box.y
    for line in headline:
        _write(frame, box.x, y + 12, line, 14, INK, "ls", bold=True)
        y += 19
    if len(rest) > room:
        rest[max(0, room - 1) :] = ["…"]
    for line in rest:
        _write(frame, box.x, y + 14, _shortened(line, 12, box.width), 12, GREY, "ls")
        y += 17


def _paint_asks(frame: Image.Image, asks: Sequence[str], box: Box) -> None:
    """List the asks in columns, in the largest type that holds them all."""
    for size in (13, 11, 9, 7):
        width = max(length_of(ask, size) for ask in asks) + size
        rows = int(box.height // (size + 3))
        room = rows * int((box.width + size) // width)
        if len(asks) <= room:
            break
    else:  # the seat has sat out for dozens of asks
        asks = [asks[0], f"… {len(asks) - room + 1} more", *asks[2 - room :]]
    for index, ask in enumerate(asks):
        column, row = divmod(index, rows)
        _write(frame, box.x + column * width, box.y + size + row * (size + 3), ask, size, INK, "ls")


@functools.lru_cache(maxsize=16)
def _laid_table(lit: tuple[bool, ...]) -> Image.Image:
    """Return the table with a mat for each seat, edged in gold if it is lit, and no cards."""
    canvas = Canvas(_empty_table().copy())
    for is_lit, box in zip(lit, _boxes(len(lit)), strict=True):
        canvas.plate(box, 12, _MAT, _GOLD if is_lit else None, 2)
    canvas.plate(_news_box(len(lit)), 12, PAPER)
    return canvas.reduced()


@functools.cache
def _empty_table() -> Image.Image:
    size = (WIDTH * SCALE, HEIGHT * SCALE)
    canvas = Canvas(Image.new("RGB", size, _NIGHT))
    cloth = Canvas.blank(WIDTH, HEIGHT)
    rim = Box(8, 46, WIDTH - 16, HEIGHT - 54)
    canvas.plate(rim, 36, _WOOD)
    cloth.plate(rim.inset(9), 28, _FELT)
    light = Image.radial_gradient("L").resize(size, Image.Resampling.BILINEAR)
    felt = Image.composite(Image.new("RGB", size, _FELT_EDGE), Image.new("RGB", size, _FELT), light)
    canvas.image.paste(felt, (0, 0), cloth.image.crop((0, 0, *size)))
    canvas.fish(36, 24, 32, _GOLD, _NIGHT)
    canvas.write(60, 31, "Go Fish", 20, PAPER, "ls", bold=True)
    return canvas.image
