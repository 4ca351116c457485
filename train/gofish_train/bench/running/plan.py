"""From a benchmark's config to the list of its runs."""

import collections
import dataclasses
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from gofish_env import GoFishError
from gofish_env.errors import brief, unknown
from gofish_env.io import as_number, clean_keys, prefix_errors, toml_value
from gofish_train.bench.running import plugins, tuning
from gofish_train.bench.running.config import AlgorithmEntry, BenchConfig
from gofish_train.bench.running.run import BenchRun
from gofish_train.bench.tasks.spec import GROUPS, SELF_PLAY, Suite, unversioned
from gofish_train.bench.tasks.suite import BASELINES, SUITES, TASKS, UNTRAINED

MAX_RUNS = 100_000
MAX_POINTS = 1000
_NAME = re.compile(r"[^\W_][\w .,=+()-]{0,119}")
"""An algorithm's name, which is safe as it stands in a CSV cell, in a terminal and in a plot."""


class _PlannedTask(NamedTuple):
    name: str
    group: str
    budget: int
    own: dict[str, Any]


class _Entrant(NamedTuple):
    """An algorithm at one point of its grid."""

    run: BenchRun
    """What all its runs have in common, which is all but their tasks and seeds."""
    groups: tuple[str, ...]
    is_trial: bool
    named: bool = True
    """False for a baseline that is there only because the suite has it."""


def plan(config: BenchConfig) -> list[BenchRun]:
    """Return every run of a config, a whole seed at a time.

    A grid gives its trials, and `tune` the runs that await their settings. `Tuning` adds the rest.
    """
    suite = SUITES[SUITES.full_name(config.suite)]
    seeds = range(suite.seeds) if config.seeds is None else config.seeds
    tasks = _tasks(config, suite)
    most = MAX_RUNS // (len(tasks) * len(seeds)) if tasks and seeds else 0
    entrants = list(itertools.islice(_entrants(config, suite), most + 1))
    if not 0 < len(entrants) <= most:
        raise GoFishError(
            f"a benchmark needs an algorithm, a task and a seed, and at most {MAX_RUNS:,} runs"
        )
    _check_names_differ(entrants)
    _check_all_meet(entrants, tasks)
    runs = []
    for seed, task, one in itertools.product(seeds, tasks, entrants):
        if task.group in one.groups and (seed == seeds[0] or not one.run.is_untrained):
            run = dataclasses.replace(
                one.run,
                task=task.name,
                seed=0 if one.run.is_untrained else seed,
                budget=task.budget,
                games=config.games or suite.games,
                deals=config.deals,
                own_task=task.own,
            )
            runs.append(run.as_trial() if one.is_trial else run)
    return runs


def with_algorithms(
    config: BenchConfig, functions: Sequence[str], settings: Sequence[str], tune: Sequence[str]
) -> BenchConfig:
    """Return the config with the command line's algorithms added.

    Args:
        functions: texts such as `mine.py:train` or `mine.py:Guessing`.
        settings: for each of those, texts such as `entropy=0.01`.
        tune: for each of those, texts such as `learning_rate=0.001,0.003,0.01`.
    """
    for option, key, given in (("--set", "settings", settings), ("--tune", "tune", tune)):
        if given and not functions:
            raise GoFishError(
                f"{option} is for an --algorithm: in a config, use [algorithms.NAME.{key}]"
            )
    fixed = {}
    for text in settings:
        key, equals, value = text.partition("=")
        if not equals or key.strip() in fixed:
            raise GoFishError(f"--set {brief(text)} must be such as entropy=0.01, once a setting")
        fixed[key.strip()] = toml_value(value)
    algorithms = dict(config.algorithms)
    for function in functions:
        name = plugins.name_of(function)
        if name in algorithms:
            raise _two_called(name)
        ranges = tuning.read_ranges(tune)
        algorithms[name] = AlgorithmEntry(function=function, settings=fixed, tune=ranges)
    return config.replace(algorithms=algorithms)


def chosen_by(only: Iterable[str], runs: Sequence[BenchRun]) -> set[str]:
    """Return the algorithms and tasks that these names mean. A bare name covers each version."""
    known = dict.fromkeys(name for run in runs for name in run.names)
    chosen = set()
    for given in only:
        wanted = given.strip().lower().removesuffix("-latest")
        if not (
            found := {one for one in known if wanted in (one.lower(), unversioned(one.lower()))}
        ):
            raise unknown("algorithm or task", given, known)
        chosen |= found
    return chosen


def _tasks(config: BenchConfig, suite: Suite) -> list[_PlannedTask]:
    usual = () if config.own_tasks else suite.tasks
    chosen = usual if config.tasks is None else config.tasks
    built_in = (TASKS.full_name(one) for one in chosen if one not in [*config.own_tasks])
    tasks = [
        _PlannedTask(name, TASKS[name].group, config.steps or suite.steps, {})
        for name in dict.fromkeys(built_in)
    ]
    for name, entry in config.own_tasks.items():
        with prefix_errors(f"task {brief(name)}"):
            task = entry.measured(name)
            if not (steps := entry.steps or config.steps):
                raise GoFishError("it needs a budget: set steps")
        tasks.append(_PlannedTask(name, entry.group, steps, task))
    if tasks and not any(task.group in config.groups for task in tasks):
        raise GoFishError(f"none of the tasks is in the group {' or '.join(config.groups)}")
    return [task for task in tasks if task.group in config.groups]


def _check_names_differ(entrants: list[_Entrant]) -> None:
    """Refuse two algorithms of one name, counting the name that a grid's best point will take."""
    names = [one.run.algorithm for one in entrants]
    names += {one.run.family for one in entrants if one.is_trial}
    for name, uses in collections.Counter(name.lower() for name in names).items():
        if uses > 1:
            raise _two_called(name)


def _two_called(name: str) -> GoFishError:
    return GoFishError(f"two algorithms are called {name!r}: name each under [algorithms]")


def _check_all_meet(entrants: list[_Entrant], tasks: list[_PlannedTask]) -> None:
    """Refuse a config that names an algorithm or a task which would get no runs."""
    for one in entrants:
        if one.named and not any(task.group in one.groups for task in tasks):
            raise GoFishError(
                f"{one.run.algorithm} enters the group {' and '.join(one.groups)}, which holds "
                "none of these tasks: add a task, or set its groups under [algorithms.NAME]"
            )
    for task in tasks:
        if not any(task.group in one.groups for one in entrants):
            raise GoFishError(
                f"no algorithm enters the group {task.group}, which holds {task.name}: add one, or "
                "set groups or tasks"
            )


def _entrants(config: BenchConfig, suite: Suite) -> Iterator[_Entrant]:
    baselines = suite.baselines if config.baselines is None else config.baselines
    if config.grid and not baselines:
        raise GoFishError(
            "[grid] is for the baselines, and there are none: give your algorithm its own, "
            "under [algorithms.NAME.grid]"
        )
    for name in map(BASELINES.full_name, baselines):
        grid = {} if name in UNTRAINED else config.grid
        ranges = BASELINES[name].ranges if config.tuning_trials and not grid else {}
        for one in _points(config, name, AlgorithmEntry(function=name, grid=grid, tune=ranges)):
            yield one._replace(named=config.baselines is not None)
    for name, entry in config.algorithms.items():
        with prefix_errors(f"algorithm {brief(name)}"):
            yield from _points(config, name, entry)


def _points(config: BenchConfig, name: str, entry: AlgorithmEntry) -> Iterator[_Entrant]:
    """Yield each point of an algorithm's grid, or with `tune` one that holds the ranges."""
    sources: dict[str, str] = {}
    sections = (entry.settings, entry.grid, entry.tune)
    if plugins.is_plugin(entry.function):
        function, sources = plugins.read_plugin(entry.function)
        groups = entry.groups or GROUPS
        fixed, grid, ranges = (plugins.as_keywords(one, function, sources) for one in sections)
    else:
        function = BASELINES.full_name(entry.function)
        usual = BASELINES[function]
        fixed, grid, ranges = map(clean_keys, sections)
        for key in (fixed | grid | ranges).keys() - usual.settings:
            raise unknown("setting", key, usual.settings)
        groups = entry.groups or usual.groups
        if usual.groups == (SELF_PLAY,) and {*groups} != {SELF_PLAY}:
            raise GoFishError(
                f"{function} plays only itself, so it enters the group {SELF_PLAY} alone"
            )
    if grid and ranges:
        raise GoFishError("choose one of grid and tune")
    for key, values in (grid | ranges).items():
        if key in fixed or not isinstance(values, list) or not values:
            section = "grid" if grid else "tune"
            raise GoFishError(f"{section}.{key} must be a list of values, and not in settings too")
    if (points := math.prod(map(len, grid.values())) + sum(map(len, ranges.values()))) > MAX_POINTS:
        raise GoFishError(f"tuning has at most {MAX_POINTS:,} points: try fewer values")
    if not sources:
        fixed = {key: as_number(key, one, 0, 1) for key, one in (usual.settings | fixed).items()}
        ranges = {key: [as_number(key, one, 0, 1) for one in ranges[key]] for key in ranges}
    run = BenchRun(name, function, sources, fixed, "", 0, 0, 0, "", family=name)
    if ranges:
        ranges = {key: tuning.as_range(key, values) for key, values in ranges.items()}
        _check_label(run.at({key: max(ranges[key], key=lambda v: len(str(v))) for key in ranges}))
        yield _Entrant(dataclasses.replace(run, ranges=ranges), groups, False)
        return
    is_trial = points > 1 and config.deals == "test"
    for values in itertools.product(*grid.values()):
        _check_label(point := run.at(dict(zip(grid, values, strict=True))))
        if not sources:
            numbers = {key: as_number(key, one, 0, 1) for key, one in point.settings.items()}
            point = dataclasses.replace(point, settings=numbers)
        yield _Entrant(point, groups, is_trial)


def _check_label(run: BenchRun) -> None:
    if not _NAME.fullmatch(run.algorithm):
        raise GoFishError(
            f"a name starts with a letter or a digit, and holds at most 120 of those, spaces "
            f"and _.,=+()-: change {brief(run.algorithm)}"
        )
