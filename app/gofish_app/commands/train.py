"""`gofish train`."""

import contextlib
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gofish_app import options, streams

if TYPE_CHECKING:
    from gofish_train import Config
    from gofish_train.runs import RunFolder

RUNS = Path("runs")
MAX_SEEDS = 1000


def register(app: typer.Typer) -> None:
    """Add this command to `gofish`."""
    examples = options.examples(
        "gofish train --out runs/first",
        "gofish train --players 4 --set entropy=0.05 --seeds 3 --vs expert",
    )
    app.command("train", epilog=examples)(train)


def train(
    config: Annotated[
        str | None, typer.Argument(help="A TOML file of settings, such as those in configs/.")
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The run's folder. By default, a new one in runs/."),
    ] = None,
    seed: Annotated[
        str | None, typer.Option(metavar="S", help="Decides deals and weights.")
    ] = None,
    seeds: Annotated[
        str | None,
        typer.Option(metavar="N", help="Make N runs, from --seed upward, as seed-S in --out."),
    ] = None,
    jobs: Annotated[
        str | None,
        typer.Option(metavar="N", help="Seeds to train at once. By default, what the cores allow."),
    ] = None,
    steps: options.StepsOption = None,
    vs: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A[,B...]",
            help="Measure against these agents, on the curve and at the end. To train against "
            "them, use --set opponents=A,B.",
        ),
    ] = None,
    workers: Annotated[
        str | None,
        typer.Option(metavar="N", help="Processes that share a run. Not for maskable-ppo."),
    ] = None,
    rules: options.RulesOption = None,
    players: options.PlayersOption = None,
    settings: options.SetOption = None,
    resume: options.ResumeOption = False,
    overwrite: options.OverwriteOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Train a policy, and measure it against each scripted bot.

    With no arguments it trains two-player classic with MaskablePPO. Ctrl-C saves a checkpoint, and
    --resume without --out goes on with the latest run.
    """
    from gofish_env import GoFishError
    from gofish_env.io import as_count, as_path
    from gofish_train import Config
    from gofish_train.distributed.torchrun import is_torchrun_follower, torchrun_rank_and_count
    from gofish_train.runs import RunFolder
    from gofish_train.runs.seed_folders import seeds_in

    if seeds is not None and torchrun_rank_and_count()[1] > 1:
        raise GoFishError("torchrun shares one run among its ranks: leave out --seeds")
    if overwrite and out is None:
        raise GoFishError("--overwrite needs --out, to name the run that it replaces")
    named = as_path(out) if out is not None else None
    chosen = None
    # Under torchrun, only the first machine need have the config and the run's folder.
    with contextlib.suppress(GoFishError) if is_torchrun_follower() else contextlib.nullcontext():
        if resume and named is None:
            named = _latest_run(config)
        if config is not None:
            given = Config.from_file(config)
        else:
            given = _run_in(named).config() if named and resume else Config()
        flags = {"seed": seed, "steps": steps, "workers": workers}
        chosen = _changed(given, flags, vs or [], rules, players, settings or [])
    if chosen is None or is_torchrun_follower():
        from gofish_train.trainer import follow_under_torchrun

        follow_under_torchrun(chosen, RunFolder(named) if named and resume else None)
        return
    if named is not None:
        folder = RunFolder(named)
    else:
        name = Path(config).stem if config else str(chosen.rules).partition(",")[0]
        folder = RunFolder(RUNS / name, numbered=True)

    earlier = seeds_in(named) if named else []
    if seeds is not None:
        first = earlier[0] if resume and earlier and seed is None else chosen.seed
        numbers = list(range(first, first + as_count("--seeds", seeds, 1, MAX_SEEDS)))
    elif earlier and resume and seed is None:
        numbers = earlier
    elif named and _run_in(named).path != named:
        raise GoFishError(f"{named} holds several seeds: add --seeds, or choose another --out")
    elif jobs is not None:
        raise GoFishError("--jobs is for --seeds. To share one run among processes, use --workers")
    else:
        _train_one(chosen, folder, resume, overwrite, as_json)
        return
    at_once = None if jobs is None else as_count("--jobs", jobs, 1, MAX_SEEDS)
    _train_seeds(chosen, folder, numbers, at_once, resume, overwrite, as_json)


def _changed(
    config: "Config",
    flags: Mapping[str, str | None],
    vs: Sequence[str],
    rules: str | None,
    players: int | None,
    settings: Sequence[str],
) -> "Config":
    """Apply the command's options to a config. `flags` are named as the settings that they set."""
    from gofish_agents.loading import split_names

    changes: dict[str, object] = {key: value for key, value in flags.items() if value is not None}
    given = {key: f"--{key}" for key in changes}
    if vs:
        changes["eval_opponents"] = [name for names in vs for name in split_names(names)]
        given["eval_opponents"] = "--vs"
    if rules is not None:
        given["rules"] = "--rules"
    if players is not None:
        given["rules.players"] = "--players"
        if config.table_sizes:
            changes["table_sizes"] = ()
    elif config.rules.players != 2:  # --rules alone keeps the config's table
        players = config.rules.players
    options.check_set_once(settings, given)
    workers = changes.pop("workers", None)
    game = options.chosen_rules(rules, players, config.rules)
    config = config.replace(rules=game, **changes).with_assignments(settings)
    # This comes after --set, which may have chosen an algorithm that takes workers.
    return config if workers is None else config.replace(workers=workers)


def _run_in(path: Path) -> "RunFolder":
    """Find the run that a folder holds, which for several seeds is the first that has begun."""
    from gofish_train.runs import RunFolder
    from gofish_train.runs.seed_folders import begun_in

    return next(iter(begun_in(path)), RunFolder(path))


def _latest_run(config: str | None) -> Path:
    """Find the run that was last written to, among those named after the config."""
    from gofish_env import GoFishError

    found = [path for path in RUNS.glob("*") if _run_in(path).holds_run()]
    if config:
        name = Path(config).stem
        found = [path for path in found if name in (path.name, path.name.rpartition("-")[0])]
    if not found:
        raise GoFishError(f"{RUNS}/ holds no run to resume: name its folder with --out")
    return max(found, key=lambda path: _run_in(path).path.stat().st_mtime_ns)


def _stopped(config: "Config", run: "RunFolder", out: Path) -> typer.Exit:
    """Say how to go on after Ctrl-C, if `run` has begun with this config."""
    from gofish_env import GoFishError
    from gofish_train.trainer import check_resumable

    if run.holds_run():
        with contextlib.suppress(GoFishError):
            check_resumable(config, run)
            streams.note(f"Stopped. To go on: gofish train --resume --out {shlex.quote(str(out))}")
    return typer.Exit(130)


def _train_one(
    config: "Config", folder: "RunFolder", resume: bool, overwrite: bool, as_json: bool
) -> None:
    from gofish_app import output
    from gofish_app.training_bar import train_with_bar

    try:
        report = train_with_bar(config, folder, resume, overwrite)
    except KeyboardInterrupt:
        raise _stopped(config, folder, folder.path) from None
    if as_json:
        output.print_json(report.to_json())
        return
    for results in report.results:
        output.print_results(results)
        print()
    if report.exploitability is not None:
        print(f"Exact exploitability: {report.exploitability:.4g}")
    play = "samples its actions" if report.policy.sample else "takes its best action"
    print(f"Saved {report.file}, which {play}.")


def _train_seeds(
    config: "Config",
    home: "RunFolder",
    numbers: Sequence[int],
    jobs: int | None,
    resume: bool,
    overwrite: bool,
    as_json: bool,
) -> None:
    from gofish_app.comparison import show_comparison
    from gofish_app.seeds import train_seeds

    try:
        train_seeds(config, home, numbers, jobs, resume, overwrite)
    except KeyboardInterrupt:
        raise _stopped(config.replace(seed=numbers[0]), _run_in(home.path), home.path) from None
    show_comparison([home.path], home.path / "seeds.png", as_json)
