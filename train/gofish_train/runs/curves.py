"""The learning curve: its points, as a table and as a picture. Neither can end a run."""

import csv
import io
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gofish_env.errors import visible
from gofish_env.io import best_effort, replacing, write_atomically
from gofish_train.runs.folder import CURVE_PICTURE, CURVE_TABLE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TRAINING, RATING, AGAINST = "win share in training", "rating", "win share against "
EXPLOITABILITY = "exploitability"
_OWN_PANELS = (EXPLOITABILITY, RATING)
_IN_TRAINING = {"color": "grey", "linestyle": "--", "marker": "."}
_LEGEND_WIDTH = 32


class Point(NamedTuple):
    steps: int
    seconds: float
    players: int
    measure: str
    """`TRAINING`, `RATING`, `EXPLOITABILITY`, or `AGAINST` and an opponent's name."""
    value: float
    games: int
    """0 for an exact value."""


def write_table(folder: Path, points: Sequence[Point]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([Point._fields, *points])
    with best_effort():
        write_atomically(folder / CURVE_TABLE, text.getvalue())


def draw(folder: Path, points: Sequence[Point]) -> None:
    """A panel of win shares for each table size, and one each for exploitability and ratings."""
    from matplotlib.ticker import PercentFormatter

    panels: dict[int | str, dict[str, list[Point]]] = {}
    for point in sorted(points, key=lambda point: (point.measure in _OWN_PANELS, point.players)):
        apart = point.measure in _OWN_PANELS
        line = f"{point.players} players" if apart else point.measure.removeprefix("win share ")
        panel = panels.setdefault(point.measure if apart else point.players, {})
        panel.setdefault(line, []).append(point)
    figure, every_axes = panels_of(
        len(panels), {name for lines in panels.values() for name in lines}
    )
    for axes, (subject, lines) in zip(every_axes, panels.items(), strict=True):
        plot(axes, lines, {TRAINING.removeprefix("win share "): _IN_TRAINING})
        if isinstance(subject, int):
            axes.set(title=f"{subject} players", ylabel="win share (the dotted line is fair)")
            axes.axhline(1 / subject, color="grey", linestyle=":")
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        elif subject == EXPLOITABILITY:
            axes.set(title="exact exploitability", ylabel="a best response's return")
            axes.set_ylim(bottom=0)
        else:
            axes.set(title="league", ylabel="rating (memory is 0)")
    with best_effort(), replacing(folder / CURVE_PICTURE) as scratch:
        figure.savefig(scratch, dpi=110)


def panels_of(count: int, legend: Iterable[str] = ()) -> tuple["Figure", list["Axes"]]:
    """A figure with that many panels, each with steps along it and room for these names below."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    columns = min(max(count, 1), 3)
    rows = max(-(-count // columns), 1)
    height = 4.6 + 0.1 * sum(2 * legible(name).count("\n") + 1 for name in legend)
    figure = Figure(figsize=(6 * columns, height * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, 1 + n, xlabel="steps") for n in range(count)]
    for axes in panels:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure, panels


def line_style(number: int) -> dict[str, Any]:
    """The look of that line of a picture. The first 70 all differ."""
    return {
        "color": f"C{number % 10}",
        "marker": "osD^vPX"[number % 7],
        "markersize": 4,
        "linestyle": ("-", "--", "-.", ":")[number // 10 % 4],
    }


def legible(name: str) -> str:
    """A user's text for a picture: wrapped, never math, with escapes for what the font lacks."""
    from matplotlib import font_manager

    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    drawn = (one if font.get_char_index(ord(one)) else ascii(one)[1:-1] for one in visible(name))
    return textwrap.fill("".join(drawn), _LEGEND_WIDTH).replace("$", r"\$")


def plot(
    axes: "Axes", lines: Mapping[str, Sequence[Point]], styles: Mapping[str, dict[str, Any]]
) -> None:
    for name, line in lines.items():
        steps, values = [point.steps for point in line], [point.value for point in line]
        axes.plot(steps, values, **styles.get(name, {"marker": "."}))
    axes.grid(alpha=0.25)
    axes.legend(
        axes.lines,
        list(map(legible, lines)),
        fontsize="small",
        ncols=2,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.15),
    )
