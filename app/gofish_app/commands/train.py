"""`gofish train`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gofish_app import options, streams

if TYPE_CHECKING:
    from gofish_train.runs import FinalReport

RUNS = Path("runs")


def register(app: typer.Typer) -> None:
    """Add this command to `gofish`."""
    examples = options.examples(
        "gofish train --out runs/first", "gofish train --players 4 --set entropy=0.05"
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
    steps: options.StepsOption = None,
    workers: Annotated[
        str | None, typer.Option(metavar="N", help="Processes to train in, for ppo, mmd or nfsp.")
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
    import gofish_train
    from gofish_app.training_bar import train_with_bar
    from gofish_env import GoFishError
    from gofish_train.runs import RunFolder
    from gofish_train.trainer import follow_under_torchrun

    if follow_under_torchrun(None):
        return
    if overwrite and out is None:
        raise GoFishError("--overwrite needs --out, to name the run that it replaces")
    latest = _latest_run(config) if resume and out is None else None
    if config is not None:
        chosen = gofish_train.Config.from_file(config)
    else:
        chosen = RunFolder(latest or out or "").config() if resume else gofish_train.Config()
    flags: dict[str, object] = {"seed": seed, "steps": steps}
    if players is not None and chosen.table_sizes:
        flags["table_sizes"] = ()
    if players is None and chosen.rules.players != 2:  # --rules alone keeps the config's table
        players = chosen.rules.players
    chosen = chosen.replace(
        rules=options.chosen_rules(rules, players, chosen.rules),
        **{key: value for key, value in flags.items() if value is not None},
    ).with_assignments(settings or [])
    if workers is not None:  # after --set, which may have chosen the algorithm
        chosen = chosen.replace(workers=workers)
    if (named := out if out is not None else latest) is not None:
        folder = RunFolder(named)
    else:
        name = Path(config).stem if config else str(chosen.rules).partition(",")[0]
        folder = RunFolder(RUNS / name, numbered=True)
    try:
        report = train_with_bar(chosen, folder, resume, overwrite)
    except KeyboardInterrupt:
        if folder.holds_run() and not folder.config().differences(chosen):
            where = shlex.quote(str(folder.path))
            streams.note(f"Stopped. To go on: gofish train --resume --out {where}")
        raise typer.Exit(130) from None
    _print(report, as_json)


def _latest_run(config: str | None) -> Path:
    """The run that was last written to, among those named after the config."""
    from gofish_env import GoFishError
    from gofish_train.runs import RunFolder

    found = [path for path in RUNS.glob("*") if RunFolder(path).holds_run()]
    if config:
        name = Path(config).stem
        found = [path for path in found if name in (path.name, path.name.rpartition("-")[0])]
    if not found:
        raise GoFishError(f"{RUNS}/ holds no run to resume: name its folder with --out")
    return max(found, key=lambda path: path.stat().st_mtime_ns)


def _print(report: "FinalReport", as_json: bool) -> None:
    from gofish_app import output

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
