"""`gofish compare`."""

from typing import Annotated

import typer

from gofish_app import options

_PICTURE = "runs/compare.png"
"""The command's own file, which it draws anew each time."""


def register(app: typer.Typer) -> None:
    """Add this command to `gofish`."""
    examples = options.examples("gofish compare runs/first runs/second --out curves.png")
    app.command("compare", epilog=examples)(compare)


def compare(
    runs: Annotated[
        list[str],
        typer.Argument(metavar="RUN...", help="Runs, or folders of runs such as --seeds makes."),
    ],
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help=f"A .png, .pdf or .svg. By default, {_PICTURE}."),
    ] = None,
    overwrite: options.OverwriteOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Set training runs side by side: the settings that differ, the results, and the curves.

    Runs that differ only in their seed are shown as one, by their mean.
    """
    from gofish_app import output
    from gofish_app.comparison import show_comparison
    from gofish_env.io import as_path

    output.check_outputs(out, overwrite=overwrite)
    show_comparison(runs, as_path(_PICTURE if out is None else out), as_json)
