"""A benchmark's pictures, as PNG and PDF. In a group, an algorithm always has the same colour."""

import io
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gofish_train.bench.reporting.groups import Group
from gofish_train.bench.reporting.tables import marked
from gofish_train.bench.running.results import Curve
from gofish_train.runs.curves import legible

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FEW_POINTS = 10
"""A curve with fewer points is dashed, or its straight stretches would pass for slow learning."""

_SCORE = "score (random 0, reference 1)"
_AXIS_LABELS = {"steps": "steps", "seconds": "wall time in training (s)"}
_PANELS_ACROSS = 4
_LEGEND_COLUMNS = 2
_MARKERS = "osD^vPX"


def draw_all(groups: Sequence[Group], timed: bool) -> dict[str, bytes]:
    """Return each picture, by its file's name. Wall times are drawn only if `timed`."""
    from matplotlib import rc_context

    figures = {
        "scores": draw_scores(groups),
        "profiles": draw_profiles(groups),
        "steps": draw_curves(groups, "steps"),
    }
    if timed:
        figures["seconds"] = draw_curves(groups, "seconds")
    files = {}
    for name, figure in figures.items():
        for kind, about in (("png", None), ("pdf", {"CreationDate": None})):
            with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
                figure.savefig(picture := io.BytesIO(), format=kind, dpi=100, metadata=about)
            files[f"{name}.{kind}"] = picture.getvalue()
    return files


def _figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def _is_users(group: Group, name: str) -> bool:
    return name not in group.baselines | group.controls


def _styles(group: Group) -> dict[str, dict[str, Any]]:
    """Return a look for each learner of a group, no two of which have the same colour.

    Users' algorithms come first, so that they look alike in every group, and have thicker lines.
    """
    from matplotlib import colormaps
    from matplotlib.colors import hsv_to_rgb

    names = [name for name in group.algorithms if name not in group.bots]
    names.sort(key=lambda name: not _is_users(group, name))
    colours = list(colormaps["tab10"](range(10)))
    if len(names) > len(colours):
        hues = np.arange(len(names)) / len(names)
        colours = [hsv_to_rgb((hue, 0.9, 0.6 if n % 2 else 0.9)) for n, hue in enumerate(hues)]
    return {
        name: {
            "label": legible(marked(group, name)),
            "color": tuple(colours[number]),
            "marker": _MARKERS[number % len(_MARKERS)],
            "markersize": 3,
            "linewidth": 2.2 if _is_users(group, name) else 1.2,
        }
        for number, name in enumerate(names)
    }


def _panels(groups: Sequence[Group]) -> tuple["Figure", list["Axes"]]:
    """Make a panel for each of these groups, with room below it for the group's legend."""
    labels = [[style["label"] for style in _styles(group).values()] for group in groups]
    lines = max(sum(label.count("\n") + 1 for label in panel) for panel in labels)
    letters = max((len(label.split("\n")[0]) for panel in labels for label in panel), default=0)
    width = max(4.2, 1.8 + 0.085 * _LEGEND_COLUMNS * letters)
    height = 3.4 + 0.22 * math.ceil(lines / _LEGEND_COLUMNS)
    rows = math.ceil(len(groups) / _PANELS_ACROSS)
    columns = math.ceil(len(groups) / rows)
    figure = _figure(max(width * columns, 6), height * rows)
    panels = [figure.add_subplot(rows, columns, 1 + number) for number in range(len(groups))]
    for axes in panels:
        axes.grid(alpha=0.25)
    return figure, panels


def _legend_below(axes: "Axes") -> None:
    """Name a panel's lines under it, where the names can cover none of them."""
    from matplotlib.transforms import offset_copy

    if axes.get_legend_handles_labels()[0]:
        under_the_label = offset_copy(axes.transAxes, axes.figure, y=-0.5)  # type: ignore[arg-type]
        axes.legend(
            fontsize="small",
            frameon=False,
            ncols=_LEGEND_COLUMNS,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=under_the_label,
        )


def draw_curves(groups: Sequence[Group], axis: str) -> "Figure":
    """Draw a panel for each task, of scores against `steps` or `seconds`.

    A task that is scored by exploiters has no curves, and gets no panel.
    """
    from matplotlib.ticker import EngFormatter

    by_exploiter = {
        task
        for group in groups
        for (_, task), rows in group.cells.items()
        if rows and rows[0].measure == "exploiter_win_share"
    }
    tasks = [(group, task) for group in groups for task in group.tasks if task not in by_exploiter]
    if not tasks:
        return _figure(6, 1)
    figure, panels = _panels([group for group, _ in tasks])
    for axes, (group, task) in zip(panels, tasks, strict=True):
        axes.set(title=legible(task), xlabel=_AXIS_LABELS[axis], ylabel=_SCORE)
        axes.axhline(0, color="grey", linestyle=":")
        if axis == "steps":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        for name, style in _styles(group).items():
            if seeds := group.curves.get((name, task)):
                _plot_seeds(axes, seeds, axis, style)
        _legend_below(axes)
    return figure


def _plot_seeds(axes: "Axes", seeds: Sequence[Curve], axis: str, style: dict[str, Any]) -> None:
    """Draw the seeds' mean, and a band that spans them, at the steps of the most detailed one."""
    steps = [row.steps for row in max(seeds, key=len)]

    def at_those_steps(curve: Curve, field: str) -> Any:
        return np.interp(
            steps, [row.steps for row in curve], [getattr(row, field) for row in curve]
        )

    along = np.mean([at_those_steps(curve, axis) for curve in seeds], axis=0)
    scores = np.array([at_those_steps(curve, "score") for curve in seeds])
    band = (scores.min(axis=0), scores.max(axis=0))
    axes.fill_between(along, *band, color=style["color"], alpha=0.12, linewidth=0)
    linestyle = "--" if len(steps) < FEW_POINTS else "-"
    axes.plot(along, scores.mean(axis=0), linestyle=linestyle, **style)


def draw_scores(groups: Sequence[Group]) -> "Figure":
    """Draw each algorithm's score with its interval, and the score of each of its seeds."""
    heights = [0.6 + 0.36 * len(group.whole) for group in groups]
    figure = _figure(7.5, 0.9 + sum(heights))
    panels = figure.subplots(len(groups), squeeze=False, sharex=True, height_ratios=heights)
    keys: dict[str, Any] = {}
    for group, axes in zip(groups, panels[:, 0], strict=True):
        names = [name for name in reversed(group.overall) if name in group.whole]
        for row, name in enumerate(names):
            found = group.overall[name]
            color = "tab:red" if _is_users(group, name) else "black"
            axes.plot(found.value, row, "o", color=color)
            if found.ci95:
                axes.hlines(row, *found.ci95, color=color, linewidth=2)
            seeds = group.whole[name].mean(axis=0)
            below = np.full(len(seeds), row - 0.3)
            keys["one seed"] = axes.scatter(seeds, below, 30, "grey", marker="|", linewidths=1)
        if group.best and (ends := group.overall[group.best].ci95):
            keys["the best baseline"] = axes.axvspan(*ends, color="tab:blue", alpha=0.15, lw=0)
        if group.best_bot:
            score = group.overall[group.best_bot].value
            keys["the best scripted bot"] = axes.axvline(score, color="tab:green", linestyle="--")
        for name in group.controls.intersection(group.bots, group.overall):
            score = group.overall[name].value
            keys["the best formula"] = axes.axvline(score, color="tab:orange", linestyle="-.")
        for end in (0, 1):
            axes.axvline(end, color="grey", linestyle=":")
        axes.set_yticks(range(len(names)), [legible(marked(group, name)) for name in names])
        axes.set(title=group.name, ylim=(-0.7, max(len(names), 1) - 0.5))
        axes.grid(alpha=0.25, axis="x")
    panels[-1, 0].set_xlabel(f"{_SCORE}, with its 95% interval")
    if keys:
        figure.legend(
            list(keys.values()), list(keys), loc="outside lower center", ncols=4, frameon=False
        )
    return figure


def draw_profiles(groups: Sequence[Group]) -> "Figure":
    """Draw a panel for each group, of the share of each algorithm's runs above each score."""
    figure, panels = _panels(groups)
    for axes, group in zip(panels, groups, strict=True):
        axes.set(title=group.name, xlabel=_SCORE, ylabel="share of runs above it")
        axes.set_ylim(-0.02, 1.02)
        every = np.concatenate([[0, 1], *(scores.ravel() for scores in group.whole.values())])
        levels = np.linspace(every.min() - 0.02, every.max() + 0.02, 200)
        for name, style in _styles(group).items():
            if name in group.whole:
                shares = (group.whole[name][..., None] > levels).mean(axis=(0, 1))
                axes.plot(levels, shares, markevery=[], **style)
        _legend_below(axes)
    return figure
