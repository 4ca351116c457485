"""`gofish compare`."""

from typing import TYPE_CHECKING, Annotated

import typer

from gofish_app import options

if TYPE_CHECKING:
    from gofish_train.runs import Metric, Run

_PICTURE = "runs/compare.png"
"""The command's own file, which it draws anew each time."""


def register(app: typer.Typer) -> None:
    """Add this command to `gofish`."""
    examples = options.examples("gofish compare runs/first runs/second --out curves.png")
    app.command("compare", epilog=examples)(compare)


def compare(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Training runs' folders.")],
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help=f"A .png, .pdf or .svg. By default, {_PICTURE}."),
    ] = None,
    overwrite: options.OverwriteOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Set training runs side by side: the settings that differ, the results, and the curves."""
    from gofish_app import output
    from gofish_env.errors import visible
    from gofish_env.io import as_path
    from gofish_train.runs import comparing

    output.check_outputs(out, overwrite=overwrite)
    picture = as_path(_PICTURE if out is None else out)
    found = comparing.read_runs(runs)
    output.save_then_print(
        lambda: comparing.draw(found, picture),
        lambda: output.print_json(comparing.to_json(found)) if as_json else _show(found),
    )
    if not as_json:
        print(f"The curves are in {visible(str(picture))}.")


def _show(runs: list["Run"]) -> None:
    from gofish_app import output
    from gofish_env.errors import visible
    from gofish_train.runs import differences

    rows = [
        [key, *("" if value is None else str(value) for value in values)]
        for key, values in differences(runs).items()
    ]
    rows.append(["steps done", *(f"{run.steps:,}" for run in runs)])
    for name in dict.fromkeys(name for run in runs for name in run.results):
        rows.append([name, *(_cell(run.results.get(name)) for run in runs)])
    header, *lines = ([*map(visible, row)] for row in (["", *(run.name for run in runs)], *rows))
    output.print_table(header, lines)


def _cell(metric: "Metric | None") -> str:
    from gofish_app import output

    if metric is None:
        return ""
    if metric.ci95 is None:
        return f"{metric.value:.4f}"
    return f"{metric.value:.1%} ({output.interval(metric.ci95)}, {metric.games:,} games)"
