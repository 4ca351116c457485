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
from gofish_env.io import as_number, clean_keys, prefix_errors
from gofish_train.bench.running import plugins, tuning
from gofish_train.bench.running.config import Algorithm, BenchConfig
from gofish_train.bench.running.run import Run
from gofish_train.bench.tasks.suite import (
    BASELINES,
    BOTS,
    EVERY_BASELINE,
    EVERY_SUITE,
    GROUPS,
    RETIRED,
    SELF_PLAY,
    SPECS,
    SUITES,
    TASKS,
    Suite,
    unversioned,
)

MAX_RUNS, MAX_POINTS = 100_000, 1000
_NAME = re.compile(r"[^\W_][\w .,=+()-]{0,119}")
"""Safe as it stands in a CSV cell, in a terminal and in a plot."""


class _Task(NamedTuple):
    name: str
    group: str
    budget: int
    own: dict[str, Any]


class _Entrant(NamedTuple):
    """An algorithm at one point of its grid."""

    run: Run
    """Its runs, but for their tasks and seeds."""
    groups: tuple[str, ...]
    tuned: bool
    named: bool = True
    """False for a baseline that is there only because the suite has it."""


def plan(config: BenchConfig, functions: Sequence[str] = (), tune: Sequence[str] = ()) -> list[Run]:
    """Every run of a config and of some more `file.py:function`s, a whole seed at a time.

    A grid gives its trials, and `tune` the runs that await their settings. `tuning` adds the rest.

    Args:
        tune: for those functions, texts such as `learning_rate=0.001,0.003,0.01`.
    """
    if tune and not functions:
        raise GoFishError("--tune is for an --algorithm: in a config, use [algorithms.NAME.tune]")
    suite_name = config.full_name(SUITES, EVERY_SUITE, config.suite)
    suite = EVERY_SUITE[suite_name]
    seeds = range(suite.seeds) if config.seeds is None else config.seeds
    tasks = _tasks(config, suite_name)
    most = MAX_RUNS // (len(tasks) * len(seeds)) if tasks and seeds else 0
    entrants = list(itertools.islice(_entrants(config, suite, functions, tune), most + 1))
    if not 0 < len(entrants) <= most:
        raise GoFishError(
            f"a benchmark needs an algorithm, a task and a seed, and at most {MAX_RUNS:,} runs"
        )
    names = collections.Counter(one.run.algorithm.lower() for one in entrants)
    for name in (name for name, uses in names.items() if uses > 1):
        raise GoFishError(f"two algorithms are called {name!r}: name each under [algorithms]")
    _check_all_meet(entrants, tasks)
    runs = []
    for seed, task, one in itertools.product(seeds, tasks, entrants):
        if task.group in one.groups and (seed == seeds[0] or not one.run.is_bot):
            run = dataclasses.replace(
                one.run,
                task=task.name,
                seed=0 if one.run.is_bot else seed,
                budget=task.budget,
                games=config.games or suite.games,
                deals=config.deals,
                own_task=task.own,
                suite=suite_name if config.tasks is None else "",
            )
            runs.append(run.as_trial() if one.tuned else run)
    return runs


def chosen_by(only: Iterable[str], runs: Sequence[Run]) -> set[str]:
    """The algorithms and tasks that these names mean. A bare name covers each version here."""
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


def _tasks(config: BenchConfig, suite: str) -> list[_Task]:
    usual = () if config.own_tasks else EVERY_SUITE[suite].budgets
    chosen = usual if config.tasks is None else config.tasks
    built_in = (
        config.full_name(TASKS, SPECS, one) for one in chosen if one not in [*config.own_tasks]
    )
    tasks = [
        _Task(name, SPECS[name].group, config.steps or _budget(name, suite), {})
        for name in dict.fromkeys(built_in)
    ]
    for name, entry in config.own_tasks.items():
        with prefix_errors(f"task {brief(name)}"):
            task = entry.measured(name, config.bare)
            if not (steps := entry.steps or config.steps):
                raise GoFishError("it needs a budget: set steps")
        tasks.append(_Task(name, entry.group, steps, task))
    if tasks and not any(task.group in config.groups for task in tasks):
        raise GoFishError(f"none of the tasks is in the group {' or '.join(config.groups)}")
    return [task for task in tasks if task.group in config.groups]


def _budget(task: str, suite: str) -> int:
    """The suite's, or else that of another version of it."""
    homes = [name for name, other in EVERY_SUITE.items() if task in other.budgets]
    if suite not in homes:
        TASKS.full_name(task)  # a retired one has no cure but its successor
    for home in (suite, *reversed(homes)):
        if home in homes and unversioned(home) == unversioned(suite):
            return EVERY_SUITE[home].budgets[task]
    raise GoFishError(f"this suite has no budget for {task}: set steps, or suite = {homes[-1]!r}")


def _check_all_meet(entrants: list[_Entrant], tasks: list[_Task]) -> None:
    """Nothing that a config names may go without runs in silence."""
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


def _entrants(
    config: BenchConfig, suite: Suite, functions: Sequence[str], tune: Sequence[str]
) -> Iterator[_Entrant]:
    named = config.baselines is not None
    baselines = suite.baselines if config.baselines is None else config.baselines
    if config.grid and not baselines:
        raise GoFishError(
            "[grid] is for the baselines, and there are none: give your algorithm its own, "
            "under [algorithms.NAME.grid]"
        )
    for first in (config.full_name(BASELINES, EVERY_BASELINE, name) for name in baselines):
        for name in (first, RETIRED[first]) if first in RETIRED and not named else (first,):
            grid = {} if name in BOTS else config.grid
            for one in _points(config, name, Algorithm(function=name, grid=grid)):
                run = dataclasses.replace(one.run, replaces="" if name == first else first)
                yield one._replace(run=run, named=named)
    for name, entry in config.algorithms.items():
        with prefix_errors(f"algorithm {brief(name)}"):
            yield from _points(config, name, entry)
    for plugin in functions:
        file, _, function = plugins.read_plugin(plugin)[0].rpartition(":")
        stem = re.sub(r"[^\w.-]+", "-", file.removesuffix(".py")).lstrip("_.-") or "algorithm"
        name = stem if function == "train" else f"{stem}.{function}"
        entry = Algorithm(function=plugin, tune=tuning.read_ranges(tune))
        yield from _points(config, name[:100], entry)


def _points(config: BenchConfig, name: str, entry: Algorithm) -> Iterator[_Entrant]:
    """Each point of its grid; or with `tune`, one entrant that holds the ranges."""
    sources: dict[str, str] = {}
    sections = (entry.settings, entry.grid, entry.tune)
    if plugins.is_plugin(entry.function):
        (function, sources), groups = plugins.read_plugin(entry.function), entry.groups or GROUPS
        fixed, grid, ranges = (plugins.as_keywords(one, function, sources) for one in sections)
    else:
        function = config.full_name(BASELINES, EVERY_BASELINE, entry.function)
        usual = EVERY_BASELINE[function]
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
    run = Run(name, function, sources, fixed, "", 0, 0, 0, "", family=name)
    if ranges:
        ranges = {key: tuning.as_range(key, values) for key, values in ranges.items()}
        _check_label(run.at({key: max(ranges[key], key=lambda v: len(str(v))) for key in ranges}))
        yield _Entrant(dataclasses.replace(run, ranges=ranges), groups, False)
        return
    tuned = points > 1 and config.deals == "test" and config.version > 1
    for values in itertools.product(*grid.values()):
        _check_label(point := run.at(dict(zip(grid, values, strict=True))))
        if not sources:
            numbers = {key: as_number(key, one, 0, 1) for key, one in point.settings.items()}
            point = dataclasses.replace(point, settings=numbers)
        yield _Entrant(point, groups, tuned)


def _check_label(run: Run) -> None:
    if not _NAME.fullmatch(run.algorithm):
        raise GoFishError(
            f"a name starts with a letter or a digit, and holds at most 120 of those, spaces "
            f"and _.,=+()-: change {brief(run.algorithm)}"
        )
