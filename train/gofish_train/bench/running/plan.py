"""From a benchmark's config to the list of its runs."""

import collections
import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gofish_env import GoFishError
from gofish_env.errors import brief, unknown
from gofish_env.io.files import (
    Ambiguous,
    below_a_table,
    blaming,
    clean_key,
    clean_keys,
    read_settings,
)
from gofish_env.io.values import as_choice, as_count, as_number
from gofish_train.bench.running.plugins import is_plugin, keywords_of, read_plugin
from gofish_train.bench.running.run import Run
from gofish_train.bench.tasks import own_tasks
from gofish_train.bench.tasks.suite import (
    BASELINE_ROLLOUT,
    BASELINES,
    DEALS,
    ENTERS,
    GROUPS,
    SELF_PLAY,
    SUITES,
    TASKS,
    Suite,
)

VERSION = 1
MAX_RUNS, MAX_GRID_POINTS = 100_000, 1000
_KEYS = (
    *("suite", "tasks", "own_tasks", "groups", "steps", "seeds", "games", "deals"),
    *("baselines", "grid", "algorithms"),
)
_NAME = re.compile(r"[^\W_][\w .,=+()-]{0,119}")
"""Safe as it stands in a CSV cell, in a terminal and in a plot."""
_GRID_POINT = re.compile(r"( [^ =]*=\S*)+$")
"""What a grid adds to a name."""


def read_config(config: str) -> dict[str, Any]:
    """The settings of a suite's name, or of a TOML file."""
    try:
        return {"suite": SUITES.full_name(config)}
    except GoFishError:
        if re.fullmatch(r"[\w-]*", config.strip()) and not Path(config).is_file():
            raise
    return read_settings(config, VERSION)


def plan(config: Mapping[str, Any], plugins: Iterable[str] = ()) -> list[Run]:
    """Every run of a config and of some more `file.py:function`s, a whole seed at a time."""
    for key in config.keys() - _KEYS:
        raise unknown("setting", key, _KEYS)
    suite = SUITES[SUITES.full_name(config.get("suite", "quick"))]
    seeds = _seeds(config.get("seeds", suite.seeds))
    games = as_count("games", config.get("games", suite.games), 16, 10**9)
    deals = as_choice("deals", config.get("deals", "test"), DEALS)
    tasks = _tasks(config, suite)
    runs_each = len(tasks) * len(seeds)
    most = MAX_RUNS // runs_each if runs_each else 0
    algorithms = list(itertools.islice(_algorithms(config, suite.baselines, plugins), most + 1))
    if not 0 < len(algorithms) <= most:
        raise GoFishError(
            f"a benchmark needs an algorithm, a task and a seed, and at most {MAX_RUNS:,} runs"
        )
    name, uses = collections.Counter(one.name.lower() for one in algorithms).most_common(1)[0]
    if uses > 1:
        raise GoFishError(f"two algorithms are called {name!r}: name each under [algorithms]")
    _check_all_meet(algorithms, tasks)
    return [
        Run(*algorithm[:4], task.name, seed, task.budget, games, deals, task.own)
        for seed in seeds
        for task in tasks
        for algorithm in algorithms
        if task.kind in algorithm.groups
    ]


class _Task(NamedTuple):
    name: str
    kind: str
    budget: int
    own: dict[str, Any]


class _Algorithm(NamedTuple):
    """It begins with the first four fields of a `Run`."""

    name: str
    function: str
    sources: dict[str, str]
    settings: dict[str, Any]
    groups: tuple[str, ...]
    named: bool = True
    """False for a baseline that is there only because the suite has it."""


def _tasks(config: Mapping[str, Any], suite: Suite) -> list[_Task]:
    groups, steps = _groups(config.get("groups", GROUPS)), config.get("steps")
    own = _table("own_tasks", config.get("own_tasks", {}))
    chosen = _listed("tasks", config.get("tasks", [] if own else list(suite.budgets)))
    tasks = [
        _Task(name, TASKS[name].kind, _budget(name, steps, suite.budgets), {})
        for name in dict.fromkeys(TASKS.full_name(one) for one in chosen if one not in list(own))
    ]
    for name, entry in own.items():
        if not isinstance(entry, dict):
            _check_not_misplaced("own_tasks", [name])
        with blaming(f"task {brief(name)}"):
            table = _table("it", entry)
            _check_not_misplaced(f"own_tasks.{name}", {*map(clean_key, table)} - {"steps"})
            task, own_steps = own_tasks.read(name, table)
            if (steps or own_steps) is None:
                raise GoFishError("it needs a budget: set steps")
        tasks.append(_Task(name, task["group"], _budget(name, own_steps or steps, {}), task))
    if tasks and not any(task.kind in groups for task in tasks):
        raise GoFishError(f"none of the tasks is in the group {' or '.join(groups)}")
    return [task for task in tasks if task.kind in groups]


def _groups(value: object) -> tuple[str, ...]:
    names = value if isinstance(value, tuple) else _listed("groups", value)
    if not names:
        raise GoFishError(f"groups needs at least one of {', '.join(GROUPS)}")
    return tuple(as_choice("each of groups", name, GROUPS) for name in names)


def _check_all_meet(algorithms: list[_Algorithm], tasks: list[_Task]) -> None:
    """Nothing that a config names may go without runs in silence."""
    for one in algorithms:
        if one.named and not any(task.kind in one.groups for task in tasks):
            raise GoFishError(
                f"{one.name} enters the group {' and '.join(one.groups)}, which holds none of "
                "these tasks: add a task, or set its groups under [algorithms.NAME]"
            )
    for task in tasks:
        if not any(task.kind in one.groups for one in algorithms):
            raise GoFishError(
                f"no algorithm enters the group {task.kind}, which holds {task.name}: add one, or "
                "set groups or tasks"
            )


def chosen_by(only: str, runs: list[Run]) -> list[Run]:
    """The runs of the algorithm or the task that `only` names. A name covers its whole grid."""

    def names(run: Run) -> tuple[str, ...]:
        return run.task, _GRID_POINT.sub("", run.algorithm), run.algorithm

    known = {name.lower(): name for run in runs for name in names(run)}
    # A user's own algorithm may have a version in its name too, and is in no registry.
    spellings = known | {
        key.removesuffix("-v0"): name for key, name in known.items() if key.endswith("-v0")
    }
    wanted = only.strip().lower()
    for registry in (TASKS, BASELINES):
        if wanted not in spellings and registry.knows(wanted):
            wanted = registry.full_name(wanted)
    if wanted not in spellings:
        raise unknown("algorithm or task", only, known)
    return [run for run in runs if spellings[wanted] in names(run)]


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


def _algorithms(
    config: Mapping[str, Any], usual_baselines: Iterable[str], plugins: Iterable[str]
) -> Iterator[_Algorithm]:
    baselines = _listed("baselines", config.get("baselines", list(usual_baselines)))
    grid = _table("grid", config.get("grid", {}))
    _check_not_misplaced("grid", grid)
    if grid and not baselines:
        raise GoFishError(
            "[grid] is for the baselines, and there are none: give your algorithm its own, "
            "under [algorithms.NAME.grid]"
        )
    for baseline in map(BASELINES.full_name, baselines):
        for variant in _variants(baseline, {"function": baseline, "grid": grid}):
            yield variant._replace(named="baselines" in config)
    for name, entry in _table("algorithms", config.get("algorithms", {})).items():
        if not isinstance(entry, str | dict):
            _check_not_misplaced("algorithms", [name])
        with blaming(f"algorithm {brief(name)}"):
            table = {"function": entry} if isinstance(entry, str) else _table("it", entry)
            yield from _variants(name, clean_keys(table))
    for plugin in plugins:
        file, _, function = read_plugin(plugin)[0].rpartition(":")
        stem = re.sub(r"[^\w.-]+", "-", file.removesuffix(".py")).lstrip("_.-") or "algorithm"
        name = stem if function == "train" else f"{stem}.{function}"
        yield from _variants(name[:100], {"function": plugin})


def _check_not_misplaced(table: str, keys: Iterable[str]) -> None:
    for key in keys:
        if clean_key(key) in _KEYS:
            raise below_a_table(key, table)


def _variants(name: str, entry: Mapping[str, Any]) -> Iterator[_Algorithm]:
    """One algorithm for each point of an entry's grid."""
    for key in entry.keys() - (keys := ("function", "settings", "grid", "groups")):
        _check_not_misplaced(f"algorithms.{name}", [key])
        raise unknown("key", key, keys)
    if not isinstance(function := entry.get("function"), str):
        raise GoFishError("it needs a function: file.py:function, or a baseline's name")
    fixed, grid = (_table(key, entry.get(key, {})) for key in ("settings", "grid"))
    sources: dict[str, str] = {}
    if is_plugin(function):
        function, sources = read_plugin(function)
        keywords = keywords_of(function, sources)
        fixed, grid = _for_plugin(fixed, keywords), _for_plugin(grid, keywords)
    else:
        function = BASELINES.full_name(function)
        fixed, grid = _for_baseline(fixed, function), _for_baseline(grid, function)
    groups = _groups(entry.get("groups", ENTERS.get(function, GROUPS)))
    if ENTERS.get(function) == (SELF_PLAY,) and {*groups} != {SELF_PLAY}:
        raise GoFishError(f"{function} plays only itself, so it enters the group {SELF_PLAY} alone")
    for key, values in grid.items():
        if key in fixed or not isinstance(values, list) or not values:
            raise GoFishError(f"grid.{key} must be a list of values, and not in settings too")
    if math.prod(map(len, grid.values())) > MAX_GRID_POINTS:
        raise GoFishError(f"a grid has at most {MAX_GRID_POINTS:,} points: try fewer values")
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        settings = fixed | point
        if not sources:
            given = (BASELINES[function] | settings).items()
            settings = {key: as_number(key, value, 0, 1) for key, value in given}
        tags = [re.sub(r"[^\w.,=+-]+", "", f"{key}={value}") for key, value in point.items()]
        if not _NAME.fullmatch(label := " ".join([name, *tags])):
            raise GoFishError(
                f"a name starts with a letter or a digit, and holds at most 120 of those, spaces "
                f"and _.,=+()-: change {brief(label)}"
            )
        yield _Algorithm(label, function, sources, settings, groups)


def _for_baseline(given: dict[str, Any], baseline: str) -> dict[str, Any]:
    settings = clean_keys(given)
    for key in settings.keys() - BASELINES[baseline]:
        raise unknown("setting", key, BASELINES[baseline])
    return settings


def _for_plugin(given: dict[str, Any], keywords: list[str]) -> dict[str, Any]:
    """Python minds a keyword's case, so a key changes only to a spelling that the function has."""
    spellings = {clean_key(keyword): keyword for keyword in keywords}
    settings: dict[str, Any] = {}
    for key, value in given.items():
        keyword = key if key in keywords else spellings.get(clean_key(key), key)
        if keyword in settings:
            raise GoFishError(f"{keyword} is set twice")
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError, RecursionError):
            raise GoFishError("settings may hold text, finite numbers, lists and tables") from None
        _check_unambiguous(key, value)
        settings[keyword] = value
    return settings


def _check_unambiguous(key: str, value: object) -> None:
    """Only the plug-in knows whether a setting is a count."""
    if isinstance(value, Ambiguous):
        thousands = value.replace(".", "")
        raise GoFishError(f"{key} is ambiguous as {value}: write {float(value)} or {thousands}")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_unambiguous(key, item)
