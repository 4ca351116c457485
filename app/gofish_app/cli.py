"""The `gofish` command. Results go to stdout, progress to stderr, and bad input exits with 2."""

import importlib
import logging
import pkgutil
import sys
import warnings
from collections.abc import Sequence

import typer

from gofish_app import commands


class _ToStderr(logging.Handler):
    """Looks `sys.stderr` up each time, since a progress bar replaces it to print above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


def build() -> typer.Typer:
    app = typer.Typer(
        help="Go Fish for reinforcement learning: train agents, measure them, and play them.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit."""
    logger, handler = logging.getLogger("gofish"), _ToStderr()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: print(f"Warning: {text}", file=sys.stderr)
            build()(arguments, prog_name="gofish")
    except ValueError as error:
        from gofish_env import GoFishError

        if not isinstance(error, GoFishError):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        logger.removeHandler(handler)
