"""A benchmark's pictures, as PNG and PDF. An algorithm has the same colour in every curve."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gofish_train.bench.reporting.groups import Group
from gofish_train.bench.running.results import Curve
from gofish_train.runs.curves import legible, line_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SCORE = "score (random 0, reference 1)"
_AXES = {"steps": "steps", "seconds": "wall time in training (s)"}
_MOST_IN_A_LEGEND = 12
Styles = dict[str, dict[str, Any]]


def _figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def draw_all(curves: Sequence[Curve], groups: Sequence[Group], timed: bool) -> dict[str, bytes]:
    """Each picture, by its file's name. Wall times are drawn only if `timed`."""
    from matplotlib import rc_context

    algorithms = dict.fromkeys(
        name for group in groups for name in group.algorithms if name not in group.bots
    )
    styles = {name: line_style(number) for number, name in enumerate(algorithms)}
    figures = {axis: _draw_curves(curves, styles, axis) for axis in [*_AXES][: 1 + timed]}
    figures |= {"scores": _draw_scores(groups), "profiles": _draw_profiles(groups, styles)}
    files = {}
    for name, figure in figures.items():
        for kind, about in (("png", None), ("pdf", {"CreationDate": None})):
            with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
                figure.savefig(picture := io.BytesIO(), format=kind, dpi=100, metadata=about)
            files[f"{name}.{kind}"] = picture.getvalue()
    return files


def _draw_curves(curves: Sequence[Curve], styles: Styles, axis: str) -> "Figure":
    """A panel for each task, of scores against `steps` or `seconds`."""
    from matplotlib.ticker import EngFormatter

    panels: dict[str, dict[str, list[Curve]]] = {}
    for curve in curves:
        panels.setdefault(curve[0].task, {}).setdefault(curve[0].algorithm, []).append(curve)
    columns = min(max(len(panels), 1), 4)
    rows = max(-(-len(panels) // columns), 1)
    across = 2 if max(map(len, styles), default=0) > 20 else 5
    drawn = len({curve[0].algorithm for curve in curves})
    figure = _figure(max(4 * columns, 8), 3.3 * rows + 0.3 * -(-drawn // across))
    lines = {}
    for number, (task, panel) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, number, title=legible(task), xlabel=_AXES[axis])
        axes.set_ylabel(_SCORE if (number - 1) % columns == 0 else "")
        axes.axhline(0, color="grey", linestyle=":")
        axes.grid(alpha=0.25)
        if axis == "steps":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        for name, seeds in panel.items():
            lines[name] = _plot(axes, seeds, axis, styles[name])
    if names := [name for name in styles if name in lines]:
        labels = list(map(legible, names))
        figure.legend(
            [lines[name] for name in names], labels, loc="outside lower center", ncols=across
        )
    return figure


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


def _draw_scores(groups: Sequence[Group]) -> "Figure":
    heights = [0.6 + 0.3 * len(group.whole) for group in groups]
    figure = _figure(7, 0.8 + sum(heights))
    panels = figure.subplots(len(groups), squeeze=False, sharex=True, height_ratios=heights)
    keys = {}
    for group, axes in zip(groups, panels[:, 0], strict=True):
        names = [name for name in reversed(group.overall) if name in group.whole]
        for row, name in enumerate(names):
            found, color = group.overall[name], "black" if name in group.baselines else "tab:red"
            axes.plot(found.value, row, "o", color=color)
            if found.ci95:
                axes.hlines(row, *found.ci95, color=color, linewidth=2)
        if group.best and (ends := group.overall[group.best].ci95):
            keys["the best baseline"] = axes.axvspan(*ends, color="tab:blue", alpha=0.15, lw=0)
        if group.best_bot:
            score = group.overall[group.best_bot].value
            keys["the best scripted bot"] = axes.axvline(score, color="tab:green", linestyle="--")
        for end in (0, 1):
            axes.axvline(end, color="grey", linestyle=":")
        axes.set_yticks(range(len(names)), list(map(legible, names)))
        axes.set(title=group.name, ylim=(-0.6, max(len(names), 1) - 0.4))
        axes.grid(alpha=0.25, axis="x")
    panels[-1, 0].set_xlabel(f"{_SCORE}, with its 95% interval")
    if keys:
        figure.legend(keys.values(), keys, loc="outside lower center", ncols=2)
    return figure


def _draw_profiles(groups: Sequence[Group], styles: Styles) -> "Figure":
    figure = _figure(max(4.5 * len(groups), 6), 3.8)
    for number, group in enumerate(groups, 1):
        axes = figure.add_subplot(1, len(groups), number, title=group.name, xlabel=_SCORE)
        axes.set(ylabel="share of runs above it" if number == 1 else "", ylim=(-0.02, 1.02))
        axes.grid(alpha=0.25)
        every = np.concatenate([[0, 1], *(scores.ravel() for scores in group.whole.values())])
        levels = np.linspace(every.min() - 0.02, every.max() + 0.02, 200)
        for name, scores in group.whole.items():
            shares = (scores[..., None] > levels).mean(axis=(0, 1))
            axes.plot(levels, shares, label=legible(name), markevery=[], **styles[name])
        if 0 < len(group.whole) <= _MOST_IN_A_LEGEND:
            axes.legend(fontsize="small", loc="lower left")
    return figure
