"""Reading training runs, and grouping those that differ only in their seed."""

import json
import math
import os
import statistics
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
MAX_GROUPS = 20
MAX_RUNS = 1000
PICTURE_KINDS = (".png", ".pdf", ".svg")
_MAX_RESULTS_BYTES = 2**24
_NO_TENSOR = "-"
"""No tensor's name starts with this, so a checkpoint's weights are not kept in memory."""
_FREE_IN_A_GROUP = {"seed", "device", "threads", "keep_checkpoints"}
"""The seed, and the settings that change neither what is learnt nor how it is measured."""


class Metric(NamedTuple):
    """One final result of a run, or the mean of that result over a group's seeds."""

    value: float
    ci95: tuple[float, float] | None
    """The 95% interval. It is None for a single run's exact value."""
    games: int
    """How many games each run played. It is 0 for an exact value."""


class Subject(NamedTuple):
    """What a final result measures: a win share under some rules, or the exact exploitability."""

    opponent: str = ""
    rules: Rules | None = None

    def __str__(self) -> str:
        return f"against {self.opponent} in {self.rules}" if self.rules else curves.EXPLOITABILITY


class StoredRun(NamedTuple):
    """What a run's folder says about the run."""

    name: str
    settings: dict[str, Any]
    """Its config, with each key as `--set` takes it, and checksums of any code of the user's."""
    steps: int
    """How far it had come at its last checkpoint."""
    results: dict[Subject, Metric]
    """Its final results, which are empty until it has finished."""
    curve: list[Point]


class SeedGroup(NamedTuple):
    """Runs with the same settings, each with another seed."""

    name: str
    runs: list[StoredRun]

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that its runs share."""
        return _shared_settings(self.runs[0])

    def measured(self, subject: Subject) -> list[Metric]:
        """List this result for each of the runs that have it."""
        return [run.results[subject] for run in self.runs if subject in run.results]

    def results(self) -> dict[Subject, Metric]:
        """Average each final result over the runs that have it."""
        subjects = dict.fromkeys(subject for run in self.runs for subject in run.results)
        return {subject: mean_over_seeds(self.measured(subject)) for subject in subjects}


def mean_over_seeds(metrics: Sequence[Metric]) -> Metric:
    """Average some runs' results, with an interval for the luck of both the seeds and the deals.

    Student's t gives the seeds' margin. Every run is measured on the same deals, whose luck would
    not show in that, so the margin of one run's deals is added to it in quadrature.
    """
    if len(metrics) == 1:
        return metrics[0]
    from scipy.special import stdtrit

    values = [metric.value for metric in metrics]
    error = statistics.stdev(values) / math.sqrt(len(values))
    of_seeds = float(stdtrit(len(values) - 1, 0.975)) * error
    of_deals = statistics.fmean(
        (one.ci95[1] - one.ci95[0]) / 2 if one.ci95 else 0 for one in metrics
    )
    mean = statistics.fmean(values)
    margin = math.hypot(of_seeds, of_deals)
    return Metric(mean, (mean - margin, mean + margin), min(one.games for one in metrics))


def read_groups(paths: Sequence[StrPath]) -> list[SeedGroup]:
    """Read runs, or folders of runs such as `--seeds` makes, and group them by their settings."""
    folders = {folder.path: folder for path in paths for folder in _runs_in(RunFolder(path))}
    if len(folders) > MAX_RUNS:
        raise GoFishError(f"at most {MAX_RUNS:,} runs can be compared, not {len(folders):,}")
    groups: list[list[StoredRun]] = []
    for run in map(_read, folders.values()):
        if group := next((group for group in groups if _is_another_seed(run, group)), None):
            group.append(run)
        elif len(groups) < MAX_GROUPS:
            groups.append([run])
        else:
            raise GoFishError(f"at most {MAX_GROUPS} different settings can be compared")
    names = [_name_of(runs) for runs in groups]
    return [
        SeedGroup(name if names.count(name) == 1 else f"{runs[0].name} and others", runs)
        for name, runs in zip(names, groups, strict=True)
    ]


def _runs_in(folder: RunFolder) -> list[RunFolder]:
    candidates = [folder] if folder.holds_run() else map(RunFolder, sorted(folder.path.glob("*/")))
    if runs := [candidate for candidate in candidates if candidate.holds_run()]:
        return runs
    raise GoFishError(f"{folder.path} holds no run: name a folder that gofish train wrote")


def _shared_settings(run: StoredRun) -> dict[str, Any]:
    return {key: value for key, value in run.settings.items() if key not in _FREE_IN_A_GROUP}


def _is_another_seed(run: StoredRun, group: Sequence[StoredRun]) -> bool:
    """A second run with the same seed stays out, since it would make the seeds seem to agree."""
    is_new = all(other.settings["seed"] != run.settings["seed"] for other in group)
    return is_new and _shared_settings(run) == _shared_settings(group[0])


def _name_of(runs: Sequence[StoredRun]) -> str:
    """Name a group by the start that its runs' paths share."""
    if len(runs) == 1:
        return runs[0].name
    start = os.path.commonprefix([run.name for run in runs])  # noqa: RUF071
    home, name = os.path.split(start)
    return home if home and name.startswith("seed-") else f"{start}*"


def _read(folder: RunFolder) -> StoredRun:
    config = folder.config()
    settings = dict(_flattened(config.to_table() | {"rules": vars(config.rules)}))
    settings |= {f"code of {name}": one[:12] for name, one in folder.code_checksums().items()}
    _, about = folder.last_checkpoint(prefix=_NO_TENSOR) or ({}, {"steps": 0, "curve": []})
    curve = [Point(*point) for point in about["curve"]]
    results = _results(folder.path / RESULTS_FILE)
    return StoredRun(str(folder.path), settings, about["steps"], results, curve)


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _results(path: Path) -> dict[Subject, Metric]:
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
                subject = Subject(str(one["vs"][0]), Rules(**one["rules"]))
                metrics[subject] = Metric(share, (low, high), games)
            if (name := curves.EXPLOITABILITY) in report:
                metrics[Subject()] = Metric(as_number(name, report[name], -1e6, 1e6), None, 0)
        except NewerFormatError:
            raise
        except (ValueError, LookupError, TypeError, RecursionError):
            raise GoFishError("it is damaged: --resume its run to write it again") from None
    return metrics


def differences(compared: Sequence[StoredRun | SeedGroup]) -> dict[str, list[Any]]:
    """Give each one's value of every setting that is not the same in all, or None for no value."""
    settings = [one.settings for one in compared]
    keys = dict.fromkeys(key for table in settings for key in table)
    values = {key: [table.get(key) for table in settings] for key in keys}
    return {key: found for key, found in values.items() if found.count(found[0]) < len(found)}


def to_json(groups: Sequence[SeedGroup]) -> dict[str, Any]:
    """Describe a comparison as `gofish compare --json` prints it."""
    runs = [run for group in groups for run in group.runs]
    return {
        "format": FORMAT,
        "version": VERSION,
        "runs": [
            {
                "run": run.name,
                "steps": run.steps,
                "settings": run.settings,
                "results": _results_as_json(run.results),
                "curve": [point._asdict() for point in run.curve],
            }
            for run in runs
        ],
        "differences": differences(runs),
        "groups": [
            {
                "name": group.name,
                "runs": [run.name for run in group.runs],
                "results": _results_as_json(group.results()),
            }
            for group in groups
        ],
    }


def _results_as_json(results: Mapping[Subject, Metric]) -> dict[str, Any]:
    return {str(subject): metric._asdict() for subject, metric in results.items()}


def draw(groups: Sequence[SeedGroup], path: Path) -> None:
    """Draw a panel for each measure at each table size, with a line for each group that has it."""
    if path.suffix.lower() not in PICTURE_KINDS:
        raise GoFishError(f"the picture's name must end in {', '.join(PICTURE_KINDS)}, not {path}")
    panels: dict[tuple[str, int], dict[int, dict[str, list[Point]]]] = {}
    for number, group in enumerate(groups):
        for run in group.runs:
            for point in run.curve:
                panel = panels.setdefault((point.measure, point.players), {})
                panel.setdefault(number, {}).setdefault(run.name, []).append(point)
    figure, every_axes = curves.panels_of(len(panels), [group.name for group in groups])
    for axes, ((measure, players), panel) in zip(every_axes, panels.items(), strict=True):
        lines = []
        for number, by_run in panel.items():
            name = groups[number].name + (f" ({len(by_run)} seeds)" if len(by_run) > 1 else "")
            lines.append(curves.Line(name, list(by_run.values()), curves.line_style(number)))
        curves.plot(axes, lines, measure, players)
        axes.set_title(curves.legible(f"{measure}, {players} players", 50))
    if any(len(group.runs) > 1 for group in groups):
        note = (
            "A line is the mean over seeds, and its band runs from the lowest seed to the highest."
        )
        figure.supxlabel(note, fontsize="small")
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110)
