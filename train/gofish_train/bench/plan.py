"""From a benchmark's config to the list of its runs."""

import dataclasses
import functools
import hashlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from gofish_env import GoFishError
from gofish_env._input.files import blaming, clean_keys, read_settings
from gofish_env._input.values import as_choice, as_count, as_number
from gofish_env.errors import brief, unknown
from gofish_train.bench.plugins import is_plugin, read_plugin
from gofish_train.bench.suite import BASELINE_ROLLOUT, BASELINES, DEALS, SUITES, TASKS

VERSION = 1
MAX_RUNS = 100_000
_KEYS = ("suite", "tasks", "steps", "seeds", "games", "deals", "baselines", "grid", "algorithms")
_NAME = re.compile(r"[^\W_][\w .,=+()-]{0,119}")
"""Safe as it stands in a CSV cell, in Markdown and in a plot."""
_GRID_POINT = re.compile(r"( [^ =]*=\S*)+$")
"""What a grid adds to a name."""


@dataclasses.dataclass(frozen=True)
class Run:
    """All that a worker needs. JSON can hold it."""

    algorithm: str
    """A label, which is all that the fingerprint leaves out."""
    function: str
    """A baseline's name, or `file.py:function`."""
    sources: Mapping[str, str]
    settings: Mapping[str, Any]
    task: str
    seed: int
    budget: int
    games: int
    deals: str

    @functools.cached_property
    def fingerprint(self) -> str:
        facts = self.to_json() | {"algorithm": None, "deals": DEALS[self.deals]}
        facts["task"] = TASKS[self.task].describe()
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:20]

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        return f"{self.algorithm} on {self.task}, seed {self.seed}"


def read_config(config: str) -> dict[str, Any]:
    """The settings of a suite's name, or of a TOML file."""
    plain = config.strip().lower()
    if plain in SUITES or f"{plain}-v0" in SUITES:
        return {"suite": plain}
    if re.fullmatch(r"[\w-]*", plain) and not Path(config).is_file():
        raise unknown("suite", config, SUITES)
    return read_settings(config, VERSION)


def plan(config: Mapping[str, Any], plugins: Iterable[str] = ()) -> list[Run]:
    """Every run of a config and of some more `file.py:function`s, a whole seed at a time."""
    for key in config.keys() - _KEYS:
        raise unknown("setting", key, _KEYS)
    suite = SUITES[_versioned("suite", config.get("suite", "quick"), SUITES)]
    chosen = _listed("tasks", config.get("tasks", list(suite.budgets)))
    tasks = dict.fromkeys(_versioned("task", name, TASKS) for name in chosen)
    budgets = {task: _budget(task, config.get("steps"), suite.budgets) for task in tasks}
    seeds = _seeds(config.get("seeds", suite.seeds))
    games = as_count("games", config.get("games", suite.games), 16, 10**9)
    deals = as_choice("deals", config.get("deals", "test"), DEALS)
    algorithms = list(_algorithms(config, plugins))
    names = [name.lower() for name, *_ in algorithms]
    for name in {name for name in names if names.count(name) > 1}:
        raise GoFishError(f"two algorithms are called {name!r}: name each under [algorithms]")
    if not 0 < len(algorithms) * len(tasks) * len(seeds) <= MAX_RUNS:
        raise GoFishError(
            f"a benchmark needs an algorithm, a task and a seed, and at most {MAX_RUNS:,} runs"
        )
    return [
        Run(name, function, sources, settings, task, seed, budgets[task], games, deals)
        for seed in seeds
        for task in tasks
        for name, function, sources, settings in algorithms
    ]


def chosen_by(only: str, runs: list[Run]) -> list[Run]:
    """The runs of the algorithm or the task that `only` names. A name covers its whole grid."""

    def names(run: Run) -> tuple[str, ...]:
        return run.task, _GRID_POINT.sub("", run.algorithm), run.algorithm

    known = {name.lower(): name for run in runs for name in names(run)}
    name = known[_versioned("algorithm or task", only, known)]
    return [run for run in runs if name in names(run)]


def _versioned(what: str, name: object, known: Mapping[str, object]) -> str:
    """A bare name means `v0`."""
    if isinstance(name, str) and (full := f"{name.strip().lower()}-v0") in known:
        return full
    return as_choice(what, name, known)


def _listed(what: str, value: object) -> list[Any]:
    if isinstance(value, str):
        return value.split(",")
    if not isinstance(value, list):
        raise GoFishError(f"{what} must be a list, not {brief(value)}")
    return value


def _table(what: str, value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise GoFishError(f"{what} must be a table, not {brief(value)}")
    return value


def _budget(task: str, steps: object, budgets: Mapping[str, int]) -> int:
    if steps is None and task not in budgets:
        raise GoFishError(f"this suite has no budget for {task}: set steps, or suite = 'full'")
    return budgets[task] if steps is None else as_count("steps", steps, BASELINE_ROLLOUT, 10**12)


def _seeds(seeds: object) -> list[int]:
    if isinstance(seeds, list):
        return list(dict.fromkeys(as_count("each of seeds", seed, 0, 2**32 - 1) for seed in seeds))
    return list(range(as_count("seeds", seeds, 1, 1000)))


_Algorithm = tuple[str, str, dict[str, str], dict[str, Any]]
"""The first four fields of a `Run`."""


def _algorithms(config: Mapping[str, Any], plugins: Iterable[str]) -> Iterator[_Algorithm]:
    for name in _listed("baselines", config.get("baselines", list(BASELINES))):
        baseline = _versioned("baseline", name, BASELINES)
        yield from _variants(baseline, {"function": baseline, "grid": config.get("grid", {})})
    for name, entry in _table("algorithms", config.get("algorithms", {})).items():
        with blaming(f"algorithm {brief(name)}"):
            table = {"function": entry} if isinstance(entry, str) else _table("it", entry)
            yield from _variants(name, clean_keys(table))
    for plugin in plugins:
        file, _, function = read_plugin(plugin)[0].rpartition(":")
        stem = re.sub(r"[^\w.-]+", "-", file.removesuffix(".py")).lstrip("_.-") or "algorithm"
        name = stem if function == "train" else f"{stem}.{function}"
        yield from _variants(name[:100], {"function": plugin})


def _variants(name: str, entry: Mapping[str, Any]) -> Iterator[_Algorithm]:
    """One algorithm for each point of an entry's grid."""
    for key in entry.keys() - (keys := ("function", "settings", "grid")):
        raise unknown("key", key, keys)
    if not isinstance(function := entry.get("function"), str):
        raise GoFishError("it needs a function: file.py:function, or a baseline's name")
    fixed, grid = (_table(key, entry.get(key, {})) for key in ("settings", "grid"))
    sources: dict[str, str] = {}
    if is_plugin(function):
        function, sources = read_plugin(function)
    else:
        function = _versioned("baseline", function, BASELINES)
    for key, values in grid.items():
        if key in fixed or not isinstance(values, list) or not values:
            raise GoFishError(f"grid.{key} must be a list of values, and not in settings too")
    for count, values in enumerate(itertools.product(*grid.values())):
        point = dict(zip(grid, values, strict=True))
        tags = [re.sub(r"[^\w.,=+-]+", "", f"{key}={value}") for key, value in point.items()]
        if not _NAME.fullmatch(label := " ".join([name, *tags])) or count == 1000:
            raise GoFishError(
                f"a name starts with a letter or a digit, and holds at most 120 of those, spaces "
                f"and _.,=+()-, and a grid has at most 1,000 points: change {brief(label)}"
            )
        yield label, function, sources, _settings(function, fixed | point)


def _settings(function: str, given: dict[str, Any]) -> dict[str, Any]:
    if function in BASELINES:
        for key in given.keys() - BASELINES[function]:
            raise unknown("setting", key, BASELINES[function])
        settings = BASELINES[function] | given
        return {key: as_number(key, value, 0, 1) for key, value in settings.items()}
    try:
        json.dumps(given, allow_nan=False)
    except (TypeError, ValueError):
        raise GoFishError("settings may hold text, finite numbers, lists and tables") from None
    return given
