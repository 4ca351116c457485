"""Training runs side by side: the settings that differ, their results, and their curves."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gofish_env import GoFishError, Rules
from gofish_env.errors import NewerFormatError
from gofish_env.io import (
    StrPath,
    as_count,
    as_number,
    check_version,
    prefix_errors,
    read_text,
    replacing,
)
from gofish_train.runs import curves
from gofish_train.runs.curves import Point
from gofish_train.runs.final_report import VERSION as RESULTS_VERSION
from gofish_train.runs.folder import RESULTS_FILE, RunFolder

FORMAT, VERSION = "gofish-comparison", 1
MAX_RUNS = 20
PICTURE_KINDS = (".png", ".pdf", ".svg")
_MAX_RESULTS_BYTES = 2**24


class Metric(NamedTuple):
    """One of a run's final results."""

    value: float
    ci95: tuple[float, float] | None
    games: int
    """0 for an exact value."""


class Run(NamedTuple):
    name: str
    settings: dict[str, Any]
    """With a dot for a section's, as `--set` takes them."""
    steps: int
    """As far as its last checkpoint."""
    results: dict[str, Metric]
    """Empty until it has finished."""
    curve: list[Point]


def read_runs(paths: Sequence[StrPath]) -> list[Run]:
    folders = {folder.path: folder for folder in map(RunFolder, paths)}
    if len(folders) > MAX_RUNS:
        raise GoFishError(f"at most {MAX_RUNS} runs can be compared, not {len(folders)}")
    return list(map(_read, folders.values()))


def _read(folder: RunFolder) -> Run:
    if not folder.holds_run():
        raise GoFishError(f"{folder.path} holds no run: name a folder that gofish train wrote")
    config = folder.config()
    settings = dict(_flattened(config.to_table() | {"rules": vars(config.rules)}))
    _, about = folder.last_checkpoint() or ({}, {"steps": 0, "curve": []})
    curve = [Point(*point) for point in about["curve"]]
    results = _results(folder.path / RESULTS_FILE)
    return Run(str(folder.path), settings, about["steps"], results, curve)


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _results(path: Path) -> dict[str, Metric]:
    if not path.exists():
        return {}
    text = read_text(path, _MAX_RESULTS_BYTES)
    with prefix_errors(path):
        try:
            report = json.loads(text)
            check_version(report["version"], RESULTS_VERSION)
            metrics = {}
            for one in report["results"]:
                ends = (one["win_share"], *one["ci95"])
                share, low, high = (as_number("a win share", end, 0, 1) for end in ends)
                games = as_count("games", one["games"], 1, 2**63)
                name = f"against {one['vs'][0]} in {Rules(**one['rules'])}"
                metrics[name] = Metric(share, (low, high), games)
            if (name := curves.EXPLOITABILITY) in report:
                metrics[name] = Metric(as_number(name, report[name], -1e6, 1e6), None, 0)
        except NewerFormatError:
            raise
        except (ValueError, LookupError, TypeError, RecursionError):
            raise GoFishError("it is damaged: --resume its run to write it again") from None
    return metrics


def differences(runs: Sequence[Run]) -> dict[str, list[Any]]:
    """Each run's value of every setting that is not the same in all, or None where it has none."""
    keys = dict.fromkeys(key for run in runs for key in run.settings)
    values = {key: [run.settings.get(key) for run in runs] for key in keys}
    return {key: found for key, found in values.items() if found.count(found[0]) < len(found)}


def to_json(runs: Sequence[Run]) -> dict[str, Any]:
    described = [
        {"run": run.name, "steps": run.steps, "settings": run.settings}
        | {"results": {name: metric._asdict() for name, metric in run.results.items()}}
        | {"curve": [point._asdict() for point in run.curve]}
        for run in runs
    ]
    return {
        "format": FORMAT,
        "version": VERSION,
        "runs": described,
        "differences": differences(runs),
    }


def draw(runs: Sequence[Run], path: Path) -> None:
    """A panel for each measure at each table size, with a line for each run that has it."""
    if path.suffix.lower() not in PICTURE_KINDS:
        raise GoFishError(f"the picture's name must end in {', '.join(PICTURE_KINDS)}, not {path}")
    panels: dict[str, dict[str, list[Point]]] = {}
    for run in runs:
        for point in run.curve:
            panel = panels.setdefault(f"{point.measure}, {point.players} players", {})
            panel.setdefault(run.name, []).append(point)
    styles = {run.name: curves.line_style(number) for number, run in enumerate(runs)}
    figure, every_axes = curves.panels_of(len(panels), styles)
    for axes, (title, lines) in zip(every_axes, panels.items(), strict=True):
        axes.set_title(curves.legible(title))
        curves.plot(axes, lines, styles)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110)
