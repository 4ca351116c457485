"""The `gofish` command. Results go to stdout, progress to stderr, and bad input exits with 2."""

import importlib
import logging
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from gofish_app import commands, streams


class _ToStderr(logging.Handler):
    """Looks `sys.stderr` up each time, since a progress bar replaces it to print above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        streams.note(self.format(record))


def _print_version(wanted: bool) -> None:
    if wanted:
        import gofish_env

        print(f"gofish-env {gofish_env.__version__}")
        raise typer.Exit


def _common_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Print the version and exit."),
    ] = False,
) -> None:
    pass


def build() -> typer.Typer:
    app = typer.Typer(
        help="Go Fish for reinforcement learning: train agents, measure them, and play them.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_common_options)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit."""
    logger, handler = logging.getLogger("gofish"), _ToStderr()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    streams.spell_with("backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: streams.note(f"Warning: {text}")
            build()(arguments, prog_name="gofish")
    except (ValueError, OSError) as error:
        from gofish_env import GoFishError

        if not isinstance(error, GoFishError | OSError):
            raise
        _flush_results()  # which may be what failed
        streams.note(f"Error: {error}")
        sys.exit(2)
    finally:
        logger.removeHandler(handler)
        _flush_results()


def _flush_results() -> None:
    try:
        sys.stdout.flush()
    except OSError as error:
        streams.discard(sys.stdout)
        if isinstance(error, BrokenPipeError):  # its reader has all that it wants
            sys.exit(1)
        streams.note(f"Error: cannot print the results: {error.strerror}")
        sys.exit(2)
