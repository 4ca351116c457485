"""`gofish bench`."""

import math
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gofish_app import options, streams

if TYPE_CHECKING:
    from gofish_train.bench.toolkit import Report


def register(app: typer.Typer) -> None:
    app.command("bench")(bench)


def bench(
    config: Annotated[
        str, typer.Argument(help="A suite, quick or full, or a TOML file.")
    ] = "quick",
    algorithm: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE.py:FUNCTION", help="Add your own. May be repeated."),
    ] = None,
    tune: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SETTING=A,B,C,D,E",
            help="Tune your algorithm as the baselines were. Give it for each of three settings.",
        ),
    ] = None,
    seeds: Annotated[str | None, typer.Option(metavar="N", help="Use seeds 0 to N - 1.")] = None,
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
    from gofish_train.bench.toolkit import BenchConfig, Benchmark, Folder, Report, executors, plan

    if cluster is not None:
        executors.check_address(cluster)
        if jobs is not None:
            raise GoFishError("--jobs is for local runs: a cluster does one for each thread")
    processes = _cores() if jobs is None else as_count("--jobs", jobs, 1, 1024)
    seconds = math.inf if minutes is None else 60 * as_number("--minutes", minutes, 0, 10**6)
    settings, name = BenchConfig.named(config)
    if seeds is not None:
        settings = settings.replace(seeds=as_count("--seeds", seeds, 1, 1000))
    if group:
        settings = settings.replace(groups=",".join(group))
    with prefix_errors(config):
        runs = plan.plan(settings, algorithm or [], tune or [])
    wanted = plan.chosen_by(only or [], runs)
    folder = Folder(Path("runs", "bench", name) if out is None else as_path(out))
    where = executors.cluster(cluster) if cluster and seconds else executors.local(processes)
    with folder.held():
        try:
            with where as executor:
                benchmark = Benchmark(runs, folder, shipped, executor.states, not seconds)
                to_do = len(benchmark.missing(wanted))
                streams.note(f"{to_do} of {len(benchmark.runs)} runs to do, in {folder.path}")
                for cause in sorted({*benchmark.outdated.values()}):
                    streams.note(f"Some results are outdated by a change to {cause}.")
                benchmark.work(executor, seconds, wanted)
        except KeyboardInterrupt:
            streams.note("Stopped. Finished runs are kept, and the same command goes on.")
            raise typer.Exit(130) from None
        report = Report(benchmark)
        output.save_then_print(report.write, lambda: _show(report, as_json))
    if not as_json:
        written, raw = folder.path / "report.md", folder.path / "runs.csv"
        print(f"The report is {written}, and the raw numbers are in {raw}.")
    if benchmark.failures:
        raise typer.Exit(1)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _show(report: "Report", as_json: bool) -> None:
    from gofish_app import output
    from gofish_train.bench.toolkit import tables

    if as_json:
        output.print_json(report.to_json())
        return
    print("Scores (random is 0, and the reference is 1), with 95% intervals")
    output.print_table(*tables.verdicts(report.groups))
    print(*report.notes(), sep="\n")
    for failure in report.failures():
        print(
            "Failed: {algorithm} on {task}, seed {seed}: {error} (see {details})".format(**failure)
        )
