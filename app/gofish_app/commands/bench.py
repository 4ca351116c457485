"""`gofish bench`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gofish_app import options, streams

if TYPE_CHECKING:
    from collections.abc import Sequence
    from contextlib import AbstractContextManager

    from gofish_train.bench.reporting.report import Report
    from gofish_train.bench.running.config import BenchConfig
    from gofish_train.bench.running.executors import Executor
    from gofish_train.bench.running.folder import BenchFolder
    from gofish_train.bench.running.results import BenchResults
    from gofish_train.bench.running.run import BenchRun


def register(app: typer.Typer) -> None:
    """Add the command to the app."""
    examples = options.examples(
        "gofish bench quick --algorithm mine.py:Guessing --set guess_weight=0.5",
        "gofish bench full --algorithm mine.py:train --minutes 30",
    )
    app.command("bench", epilog=examples)(bench)


def bench(
    config: Annotated[
        str, typer.Argument(help="A suite, quick or full, or a TOML file.")
    ] = "quick",
    algorithm: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE.py:NAME",
            help="Add your own function, or subclass of Algorithm. May be repeated.",
        ),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="SETTING=VALUE", help="Give your algorithm a setting."),
    ] = None,
    tune: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SETTING=A,B,C,D,E",
            help="Tune a setting of your algorithm. All its settings share 13 trials.",
        ),
    ] = None,
    seeds: Annotated[str | None, typer.Option(metavar="N", help="Use seeds 0 to N - 1.")] = None,
    steps: Annotated[
        str | None, typer.Option(metavar="N", help="Give every run this budget.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Do only this algorithm's or this task's runs."),
    ] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Keep to control, memory, self-play or networks."),
    ] = None,
    minutes: Annotated[
        str | None, typer.Option(metavar="M", help="Start no run after this many minutes.")
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="By default, runs/bench/ and the suite's or file's name."),
    ] = None,
    jobs: Annotated[
        str | None, typer.Option(metavar="N", help="Local processes. By default, one a core.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send the runs to this Dask scheduler.")
    ] = None,
    shipped: Annotated[
        bool, typer.Option(help="Use the baselines' results that come with gofish-env.")
    ] = True,
    as_json: options.JsonOption = False,
) -> None:
    """Run each algorithm on each task with each seed, and write the raw numbers and a report.

    The same command does only the runs that are missing. It exits with 1 if any failed.
    """
    from gofish_app import output
    from gofish_env import GoFishError
    from gofish_env.io import as_count, as_number, as_path, prefix_errors
    from gofish_train.bench.reporting.report import Report
    from gofish_train.bench.running import executors, plan, stored_results
    from gofish_train.bench.running.config import BenchConfig
    from gofish_train.bench.running.folder import BenchFolder

    if cluster is not None:
        executors.check_address(cluster)
        if jobs is not None:
            raise GoFishError("--jobs is for local runs: a cluster does one for each thread")
    processes = options.cores() if jobs is None else as_count("--jobs", jobs, 1, 1024)
    seconds = math.inf if minutes is None else 60 * as_number("--minutes", minutes, 0, 10**6)
    settings, name = BenchConfig.named(config)
    folder = BenchFolder(Path("runs", "bench", name) if out is None else as_path(out))
    if seeds is not None:
        settings = settings.replace(seeds=as_count("--seeds", seeds, 1, 1000))
    if steps is not None:
        settings = settings.with_steps(steps)
    if group:
        settings = settings.replace(groups=",".join(group))
    with prefix_errors(config):
        settings = plan.with_algorithms(settings, algorithm or [], assignments or [], tune or [])
        results = stored_results.open_retired(config, settings, folder)
        runs = [] if results else plan.plan(settings)
    wanted = set() if results else plan.chosen_by(only or [], runs)
    with folder.held():
        if results is None:
            folder.upgrade()
            is_remote = cluster is not None and seconds > 0
            place = executors.cluster(str(cluster)) if is_remote else executors.local(processes)
            results = _work(runs, settings, folder, place, shipped, seconds, wanted)
        else:
            streams.note(results.notes[0])
        report = Report(results, folder)
        output.save_then_print(report.write, lambda: _show(report, as_json))
    if not as_json:
        written = folder.path / "report.md"
        print(f"The report is {written}, and the raw numbers are in {folder.path / 'runs.csv'}.")
    if results.failures:
        raise typer.Exit(1)


def _work(
    runs: "Sequence[BenchRun]",
    config: "BenchConfig",
    folder: "BenchFolder",
    place: "AbstractContextManager[Executor]",
    use_shipped: bool,
    seconds: float,
    wanted: set[str],
) -> "BenchResults":
    """Do the missing runs, and return the results of all of them."""
    from gofish_train.bench.running.runner import Benchmark

    try:
        with place as executor:
            benchmark = Benchmark(
                runs,
                folder,
                use_shipped,
                executor.states,
                use_outdated=not seconds,
                tuning_trials=config.tuning_trials,
            )
            to_do = len(benchmark.missing(wanted))
            streams.note(f"{to_do} of {len(benchmark.runs)} runs to do, in {folder.path}")
            for cause in sorted({*benchmark.outdated.values()}):
                streams.note(f"Some results are outdated by a change to {cause}.")
            if any(cause.startswith("file ") for cause in benchmark.outdated.values()):
                streams.note("If your algorithm writes such a file itself, delete the file once.")
            benchmark.work(executor, seconds, wanted)
    except KeyboardInterrupt:
        streams.note("Stopped. Finished runs are kept, and the same command goes on.")
        raise typer.Exit(130) from None
    return benchmark.results()


def _show(report: "Report", as_json: bool) -> None:
    from gofish_app import output
    from gofish_train.bench.reporting import tables

    if as_json:
        output.print_json(report.to_json())
        return
    print("Scores (random is 0, and the reference is 1), with 95% intervals")
    verdicts = tables.verdicts(report.groups)
    output.print_table(verdicts.header, verdicts.rows)
    print(*report.notes(), *report.failures(), sep="\n")
