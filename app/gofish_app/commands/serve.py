"""`gofish serve`."""

import importlib.util
from typing import Annotated

import typer

from gofish_app import options

_WEB_EXTRA = ("fastapi", "uvicorn", "websockets", "psutil", "filelock", "platformdirs")
_NO_FILE = ":memory:"


def register(app: typer.Typer) -> None:
    """Add this command to `gofish`."""
    examples = options.examples("gofish serve", "gofish serve --agent runs/first --players 2")
    app.command("serve", epilog=examples)(serve)


def serve(
    host: Annotated[
        str, typer.Option(help="The address to listen on. 0.0.0.0 lets in your whole network.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free port.")] = 8000,
    agent: Annotated[
        list[str] | None,
        typer.Option(metavar="A[,B...]", help=f"More agents to offer. {options.AGENT_HELP}"),
    ] = None,
    rules: options.RulesOption = None,
    players: options.PlayersOption = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Another host name for browsers, such as a proxy's."),
    ] = None,
    max_tables: Annotated[int, typer.Option(help="The most tables in use at once.")] = 500,
    idle_minutes: Annotated[
        float, typer.Option(help="A table with nobody at it leaves memory after this long.")
    ] = 120,
    keep_days: Annotated[
        float, typer.Option(help="A table and its replays are kept this long after its last use.")
    ] = 90,
    data: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help=f"The file that keeps the tables through a restart, or {_NO_FILE} for none.",
            show_default="in your data folder",
        ),
    ] = None,
) -> None:
    """Open a table in the browser, for friends, bots and trained policies.

    --rules and --players choose the one-click game, and what the set-up page starts from. By
    default it is classic, with 3 players.
    """
    from gofish_env.errors import missing_extra

    if not all(importlib.util.find_spec(module) for module in _WEB_EXTRA):
        raise missing_extra("gofish serve", "web")

    from gofish_agents.loading import split_names
    from gofish_app.table.players import NamedAgent
    from gofish_app.web import serving, store
    from gofish_app.web.settings import ServerSettings
    from gofish_env.io import as_count, as_number, as_path

    path = store.default_path() if data is None else as_path(data)
    settings = ServerSettings(
        host=host.strip().strip("[]"),
        other_hosts=tuple(allow_host or ()),
        rules=options.chosen_rules(rules, players, ServerSettings.rules),
        agents=tuple(NamedAgent(name) for names in agent or () for name in split_names(names)),
        data=None if data == _NO_FILE else path,
        max_tables=as_count("--max-tables", max_tables, 1, 100_000),
        idle_seconds=60 * as_number("--idle-minutes", idle_minutes, 0.01, 10**6),
        keep_seconds=86_400 * as_number("--keep-days", keep_days, 0, 10**6),
    )
    serving.serve(settings, as_count("--port", port, 0, 65_535))
