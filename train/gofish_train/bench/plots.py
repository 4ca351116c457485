"""A benchmark's pictures, as PNG. An algorithm has the same colour in them all."""

import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gofish_train.bench.results import Curve
from gofish_train.bench.statistics import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SCORE = "score (random 0, reference 1)"
_AXES = {"steps": "steps", "seconds": "wall time in training (s)"}
_MARKERS = "osD^vPX"


def _style(algorithm: str, algorithms: Sequence[str]) -> dict[str, Any]:
    place = algorithms.index(algorithm)
    return {"color": f"C{place % 10}", "marker": _MARKERS[place % len(_MARKERS)], "markersize": 5}


def _figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def _png(figure: "Figure") -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()


def draw_curves(curves: Sequence[Curve], algorithms: Sequence[str], axis: str) -> bytes:
    """A panel for each task, of scores against `steps` or `seconds`."""
    from matplotlib.ticker import EngFormatter

    panels: dict[str, dict[str, list[Curve]]] = {}
    for curve in curves:
        panels.setdefault(curve[0].task, {}).setdefault(curve[0].algorithm, []).append(curve)
    columns = min(max(len(panels), 1), 4)
    rows = max(-(-len(panels) // columns), 1)
    across = 2 if max(map(len, algorithms)) > 20 else 5
    drawn = len({curve[0].algorithm for curve in curves})
    figure = _figure(max(4 * columns, 8), 3.3 * rows + 0.22 * -(-drawn // across))
    lines = {}
    for place, (task, panel) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place, title=task, xlabel=_AXES[axis])
        axes.set_ylabel(_SCORE if (place - 1) % columns == 0 else "")
        axes.axhline(0, color="grey", linestyle=":")
        axes.grid(alpha=0.25)
        if axis == "steps":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        for name, seeds in panel.items():
            lines[name] = _plot(axes, seeds, axis, _style(name, algorithms))
    if names := [name for name in algorithms if name in lines]:
        figure.legend([lines[n] for n in names], names, loc="outside lower center", ncols=across)
    return _png(figure)


def _plot(axes: "Axes", seeds: Sequence[Curve], axis: str, style: dict[str, Any]) -> Any:
    """The seeds are averaged at even parts of their runs."""
    parts = np.linspace(1, 0, max(map(len, seeds)))[::-1]

    def spread(curve: Curve, field: str) -> Any:
        own_parts = np.linspace(1, 0, len(curve))[::-1]
        return np.interp(parts, own_parts, [getattr(row, field) for row in curve])

    along = np.mean([spread(curve, axis) for curve in seeds], axis=0)
    scores = np.array([spread(curve, "score") for curve in seeds])
    band = (scores.min(axis=0), scores.max(axis=0))
    axes.fill_between(along, *band, color=style["color"], alpha=0.15, linewidth=0)
    return axes.plot(along, scores.mean(axis=0), **style)[0]


def draw_scores(iqm: Mapping[str, Estimate], algorithms: Sequence[str]) -> bytes:
    figure = _figure(7, 1 + 0.35 * len(iqm))
    axes = figure.add_subplot(xlabel=f"interquartile mean {_SCORE}, with its 95% interval")
    ranked = sorted(iqm, key=lambda name: iqm[name].value)
    for place, name in enumerate(ranked):
        style = _style(name, algorithms)
        axes.plot(iqm[name].value, place, **style)
        if ends := iqm[name].ci95:
            axes.hlines(place, *ends, color=style["color"], linewidth=2.5)
    axes.axvline(0, color="grey", linestyle=":")
    axes.set_yticks(range(len(ranked)), ranked)
    axes.margins(y=0.15)
    axes.grid(alpha=0.25, axis="x")
    return _png(figure)
