"""Opening results that this release cannot produce: those of retired suites, tasks and baselines.

They are read as plain data, so nothing here needs to know how they were defined.
"""

from collections.abc import Iterator, Sequence

from gofish_env import GoFishError
from gofish_env.io import read_versioned
from gofish_train.bench.running.config import BenchConfig
from gofish_train.bench.running.folder import REPORTED, RETIRED, BenchFolder, is_retired
from gofish_train.bench.running.results import (
    BenchResults,
    Curve,
    RunResult,
    TunedPoint,
    interquartile_score,
)
from gofish_train.bench.tasks import suite_v2
from gofish_train.bench.tasks.retired import RETIRED_BASELINES, RETIRED_SUITES, RETIRED_TASKS
from gofish_train.bench.tasks.spec import CONTROL, unversioned
from gofish_train.bench.tasks.suite import BASELINES, SUITES, TASKS

_NOT_A_VERSION = BenchConfig.VERSION + 1


def open_retired(name: str, config: BenchConfig, folder: BenchFolder) -> BenchResults | None:
    """Return the folder's results if the config names something retired, and otherwise None.

    Args:
        name: the suite or the file that the config came from, as the user typed it.

    Raises:
        GoFishError: if the config names something retired and the folder has no such results.
    """
    reason = next(_retired_names(config), "")
    is_first_version = config.version == 1 or (folder.version() == 1 and _is_unversioned(name))
    # When a folder of version 2 was written, a bare suite meant `v2`.
    suite = name if SUITES.knows(name) else str(config.suite)
    meant_v2 = folder.version() == 2 and _is_bare(suite)
    if not (reason or is_first_version or meant_v2):
        return None
    curves = _stored_curves(config, folder, is_first_version or meant_v2)
    if not (curves or reason or config.version == 1):
        return None
    if meant_v2 and not reason:
        reason = "the folder is from v2: name the suite quick-v2 to go on, or one of v3 in full"
    reason = reason or "version 1 of the benchmark is retired: use quick-v3, or version = 2"
    if not curves:
        raise GoFishError(reason)
    note = f"These are stored results, and nothing was run, because {reason}."
    return _as_results(curves, config, note)


def _is_bare(suite: str) -> bool:
    return unversioned(typed := suite.strip().lower()) == typed


def _is_unversioned(name: str) -> bool:
    """Return whether a suite's name or a config's file leaves out its version.

    A folder of version 1 was written when that meant the first version, and not the newest.
    """
    if SUITES.knows(name):
        return _is_bare(name)
    return read_versioned(name, _NOT_A_VERSION)[1] == _NOT_A_VERSION


def _retired_names(config: BenchConfig) -> Iterator[str]:
    """Yield a sentence for each retired name in a config, which gives its successor."""
    tasks = [name for name in config.tasks or () if name not in [*config.own_tasks]]
    baselines = [*(config.baselines or ()), *(one.function for one in config.algorithms.values())]
    for what, names, live, retired in (
        ("suite", [config.suite], SUITES, RETIRED_SUITES),
        ("task", tasks, TASKS, RETIRED_TASKS),
        ("baseline", baselines, BASELINES, RETIRED_BASELINES),
    ):
        for name in names:
            full = str(name).strip().lower().removesuffix("-latest")
            if full not in retired and not live.knows(full):
                full = f"{full}-v0"
            if full in retired:
                yield f"the {what} {full} is retired: use {retired[full]}"


def _stored_curves(config: BenchConfig, folder: BenchFolder, takes_any: bool) -> list[Curve]:
    """Return the runs of the latest report of retired results, or else the finished runs."""
    renamed = [
        name
        for name, entry in config.algorithms.items()
        if any(_retired_names(BenchConfig(baselines=[entry.function])))
    ]

    # Most tasks of full-v2 still run, so their names alone do not mark its results.
    is_full_v2 = str(config.suite).strip().lower() == "full-v2"
    suites_tasks = [spec.name for spec in suite_v2.TASKS] if is_full_v2 else []

    def is_wanted(curve: Curve) -> bool:
        is_renamed = curve[0].algorithm.startswith(tuple(renamed))
        return is_retired(curve) or is_renamed or curve[0].task in suites_tasks

    for name in (REPORTED, RETIRED):
        if any(map(is_wanted, curves := folder.curves_in(name))):
            return curves
    finished = folder.all_finished()
    tasks = {curve[0].task for curve in finished if is_wanted(curve)}
    if takes_any and not tasks:
        return folder.curves_in(REPORTED) or _latest(finished)
    return _latest([curve for curve in finished if curve[0].task in tasks])


def _latest(finished: Sequence[Curve]) -> list[Curve]:
    """Keep each task's runs at its newest budget, and the newest where a run was done twice."""
    budgets = {curve[0].task: curve[0].budget for curve in finished}
    newest = {
        (curve[0].seed, curve[0].task, curve[0].algorithm, curve[0].deals): curve
        for curve in finished
        if curve[0].budget == budgets[curve[0].task]
    }
    return [newest[key] for key in sorted(newest)]


def _as_results(curves: Sequence[Curve], config: BenchConfig, note: str) -> BenchResults:
    has_tests = any(curve[0].deals == "test" for curve in curves)
    runs = []
    trials: dict[tuple[str, str], list[float]] = {}
    for curve in curves:
        row = curve[-1]
        is_ours = row.algorithm in RETIRED_BASELINES or row.algorithm in BASELINES
        run = RunResult(
            algorithm=row.algorithm,
            baseline=row.algorithm if is_ours else "",
            task=row.task,
            group=_group_of(row.task, config),
            seed=row.seed,
            budget=row.budget,
            deals=row.deals,
            trial=has_tests and row.deals == "validation",
            curve=curve,
        )
        runs.append(run)
        if run.trial:
            trials.setdefault((run.group, run.algorithm), []).append(row.score)
    tested = {(run.group, run.algorithm) for run in runs if not run.trial}
    tuning = [
        TunedPoint(*point, interquartile_score(scores), len(scores), point in tested)
        for point, scores in trials.items()
    ]
    tuning.sort(key=lambda point: -point.score)
    return BenchResults(runs, tuning, [note])


def _group_of(task: str, config: BenchConfig) -> str:
    if task in config.own_tasks:
        return str(config.own_tasks[task].group)
    successor = RETIRED_TASKS.get(task, task)
    is_known = successor in TASKS and unversioned(task) != "forgetful"
    return TASKS[successor].group if is_known else CONTROL
