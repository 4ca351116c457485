"""The `gofish` command. Results go to stdout, progress to stderr, and bad input exits with 2."""

import importlib
import pkgutil
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from gofish_app import commands, options, streams


class _Command(TyperCommand):
    """This command refuses a repeated option, of which Typer would silently keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if not option.multiple and given.count(option) > 1:
                name = " or ".join([*option.opts, *option.secondary_opts])
                is_list = "[," in (option.metavar or "")
                hint = "put commas between its values" if is_list else "keep one"
                ctx.fail(f"{name} is given more than once: {hint}")
        return super().parse_args(ctx, args)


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
    """Make the `gofish` command, with one subcommand for each module in `commands`."""
    app = typer.Typer(
        help="Go Fish for reinforcement learning: train agents, measure them, and play them.",
        epilog=options.examples(
            "gofish train --out runs/first",
            "gofish eval runs/first --vs memory",
            "gofish play --vs runs/first",
        ),
        no_args_is_help=True,
        rich_markup_mode=None,  # plain help wraps to the terminal, and shows flags with no type
        context_settings={"max_content_width": 100},
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_common_options)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    for command in app.registered_commands:
        command.cls = _Command
        # Left to itself, Typer cuts a summary short in the list of commands.
        command.short_help = (command.callback.__doc__ or "").partition("\n")[0]
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit."""
    streams.spell_with("backslashreplace")
    try:
        with streams.showing_notices(streams.note):
            build()(arguments, prog_name="gofish")
    except (ValueError, OSError) as error:
        from gofish_env import GoFishError

        if not isinstance(error, GoFishError | OSError):
            raise
        _flush_results()  # which may be what failed
        streams.note("\n".join([f"Error: {error}", *getattr(error, "__notes__", [])]))
        sys.exit(2)
    finally:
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
