"""`gofish compare`."""

from typing import TYPE_CHECKING, Annotated

import typer

from gofish_app import options

if TYPE_CHECKING:
    from gofish_train.runs.comparing import Figure, Run


def register(app: typer.Typer) -> None:
    app.command("compare")(compare)


def compare(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Training runs' folders.")],
    out: Annotated[
        str, typer.Option(metavar="FILE", help="The picture of their curves: .png, .pdf or .svg.")
    ] = "runs/compare.png",
    as_json: options.JsonOption = False,
) -> None:
    """Set training runs side by side: the settings that differ, the results, and the curves."""
    from gofish_app import output
    from gofish_env.io.files import as_path
    from gofish_train.runs import comparing

    found = comparing.read_runs(runs)
    output.save_then_print(
        lambda: comparing.draw(found, as_path(out)),
        lambda: output.print_json(comparing.to_json(found)) if as_json else _show(found),
    )
    if not as_json:
        print(f"The curves are in {out}.")


def _show(runs: list["Run"]) -> None:
    from gofish_app import output
    from gofish_env.errors import visible
    from gofish_train.runs.comparing import differences

    rows = [
        [key, *("" if value is None else str(value) for value in values)]
        for key, values in differences(runs).items()
    ]
    rows.append(["steps done", *(f"{run.steps:,}" for run in runs)])
    for name in dict.fromkeys(name for run in runs for name in run.results):
        rows.append([name, *(_cell(run.results.get(name)) for run in runs)])
    header, *lines = ([*map(visible, row)] for row in (["", *(run.name for run in runs)], *rows))
    output.print_table(header, lines)


def _cell(figure: "Figure | None") -> str:
    from gofish_app import output

    if figure is None:
        return ""
    if figure.ci95 is None:
        return f"{figure.value:.4f}"
    return f"{figure.value:.1%} ({output.interval(figure.ci95)}, {figure.games:,} games)"
