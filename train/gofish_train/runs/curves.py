"""The learning curve: its points, as a table and as a picture. Neither can end a run."""

import csv
import io
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gofish_env.errors import visible
from gofish_env.io import best_effort, replacing, write_atomically
from gofish_train.runs.folder import CURVE_PICTURE, CURVE_TABLE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TRAINING, RATING, AGAINST = "win share in training", "rating", "win share against "
EXPLOITABILITY = "exploitability"
_OWN_PANELS = {EXPLOITABILITY: "exact exploitability", RATING: "league"}
"""The measures that are no win shares, and the title of each one's panel."""
_IN_TRAINING = {"color": "grey", "linestyle": "--", "marker": "."}
_LEGEND_WIDTH = 32


class Point(NamedTuple):
    """One measurement of a run, which is also one row of `curve.csv`."""

    steps: int
    seconds: float
    players: int
    measure: str
    """`TRAINING`, `RATING`, `EXPLOITABILITY`, or `AGAINST` and an opponent's name."""
    value: float
    games: int
    """How many games were played. It is 0 for an exact value."""


class Line(NamedTuple):
    """One line of a picture. With several seeds it is their mean, in a band from least to most."""

    name: str
    seeds: Sequence[Sequence[Point]]
    style: dict[str, Any]


def write_table(folder: Path, points: Sequence[Point]) -> None:
    """Write a run's `curve.csv`."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([Point._fields, *points])
    with best_effort():
        write_atomically(folder / CURVE_TABLE, text.getvalue())


def draw(folder: Path, points: Sequence[Point]) -> None:
    """Draw a panel of win shares for each table size, and one for each other measure."""
    panels: dict[str, dict[str, list[Point]]] = {}
    for point in sorted(points, key=lambda point: (point.measure in _OWN_PANELS, point.players)):
        table = f"{point.players} players"
        if point.measure in _OWN_PANELS:
            title, name = _OWN_PANELS[point.measure], table
        else:
            title, name = table, point.measure.removeprefix("win share ")
        panels.setdefault(title, {}).setdefault(name, []).append(point)
    names = {name for panel in panels.values() for name in panel}
    figure, every_axes = panels_of(len(panels), names)
    for axes, (title, panel) in zip(every_axes, panels.items(), strict=True):
        lines = [
            Line(name, [line], _IN_TRAINING if line[0].measure == TRAINING else {"marker": "."})
            for name, line in panel.items()
        ]
        first = lines[0].seeds[0][0]
        plot(axes, lines, first.measure, first.players)
        axes.set_title(title)
    with best_effort(), replacing(folder / CURVE_PICTURE) as scratch:
        figure.savefig(scratch, dpi=110)


def panels_of(count: int, legend: Iterable[str] = ()) -> tuple["Figure", list["Axes"]]:
    """Make a figure of `count` panels, each with steps along it and room for a legend below."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    columns = 2 if count == 4 else min(max(count, 1), 3)
    rows = max(-(-count // columns), 1)
    height = 4.6 + 0.1 * sum(2 * legible(name).count("\n") + 1 for name in legend)
    figure = Figure(figsize=(6 * columns, height * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, 1 + n, xlabel="steps") for n in range(count)]
    for axes in panels:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure, panels


def line_style(number: int) -> dict[str, Any]:
    """Choose the look of a picture's line by its number. The first 70 all differ."""
    return {
        "color": f"C{number % 10}",
        "marker": "osD^vPX"[number % 7],
        "markersize": 4,
        "linestyle": ("-", "--", "-.", ":")[number // 10 % 4],
    }


def legible(name: str, width: int = _LEGEND_WIDTH) -> str:
    """Wrap a user's text for a picture, and escape what is math or what the font lacks."""
    from matplotlib import font_manager

    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    drawn = (one if font.get_char_index(ord(one)) else ascii(one)[1:-1] for one in visible(name))
    return textwrap.fill("".join(drawn), width).replace("$", r"\$")


def plot(axes: "Axes", lines: Sequence[Line], measure: str, players: int) -> None:
    """Fill a panel with lines of one kind of measure, and give it its axis and its legend."""
    from matplotlib.ticker import PercentFormatter

    for line in lines:
        by_seed = [{point.steps: point.value for point in points} for points in line.seeds]
        # A mean over whichever seeds had reached each step would jump where one of them ends.
        steps = [step for step in by_seed[0] if all(step in seed for seed in by_seed)]
        values = np.array([[seed[step] for step in steps] for seed in by_seed])
        (drawn,) = axes.plot(steps, values.mean(axis=0), **line.style)
        if len(by_seed) > 1:
            low, high = values.min(axis=0), values.max(axis=0)
            axes.fill_between(steps, low, high, color=drawn.get_color(), alpha=0.2, linewidth=0)
    names = [legible(line.name) for line in lines]
    if measure == EXPLOITABILITY:
        axes.set_ylabel("a best response's return")
        axes.set_ylim(bottom=0)
    elif measure == RATING:
        axes.set_ylabel("rating (memory is 0)")
    else:
        axes.set_ylabel("win share")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.axhline(1 / players, color="grey", linestyle=":")
        names.append("the fair share")
    axes.grid(alpha=0.25)
    axes.legend(
        axes.lines,
        names,
        fontsize="small",
        ncols=2,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.15),
    )
