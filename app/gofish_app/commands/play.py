"""`gofish play`."""

from typing import Annotated

import typer

from gofish_app import options


def register(app: typer.Typer) -> None:
    """Add this command to `gofish`."""
    examples = options.examples("gofish play --vs easy", "gofish play --vs runs/first,expert")
    app.command("play", epilog=examples)(play)


def play(
    vs: Annotated[
        str,
        typer.Option(
            metavar="A[,B...]",
            help="One for all seats, or one for each: easy, medium, hard, master or any agent.",
        ),
    ] = "medium",
    rules: options.RulesOption = None,
    players: options.PlayersOption = None,
    rounds: Annotated[int, typer.Option(help="Rounds in the match. The deal rotates.")] = 1,
    decider: Annotated[
        bool, typer.Option("--decider", help="After a tied match, play on until one player leads.")
    ] = False,
    dealer: Annotated[
        int | None,
        typer.Option(metavar="SEAT", help="Who deals first. You are 0, and by default ask first."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="The same seed gives the same deals. Random by default.")
    ] = None,
    name: Annotated[str, typer.Option(help="Your name in the record, or else Player 1.")] = "",
    pace: Annotated[
        float, typer.Option(metavar="SECONDS", help="The pause after each thing that happens.")
    ] = 0.7,
    record: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write every round to this JSON Lines file.")
    ] = None,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Play Go Fish in the terminal, against bots and trained policies."""
    import numpy as np

    from gofish_agents.loading import LEVELS, own_rules, split_names
    from gofish_app import output
    from gofish_app.table.match import Match
    from gofish_app.table.players import NamedAgent, at_level, table_names
    from gofish_app.terminal.play import TerminalMatch
    from gofish_env import GoFishError, write_records
    from gofish_env.io import as_number
    from gofish_env.jit import random_streams

    output.check_outputs(record, overwrite=overwrite)
    sources = split_names(vs)
    named = {
        source: at_level(source.lower()) if source.lower() in LEVELS else NamedAgent(source)
        for source in sources
    }
    if players is None and len(sources) > 1:
        players = len(sources) + 1
    default = own_rules(*(each.agent for each in named.values())) if rules is None else None
    game = options.chosen_rules(rules, players, default)
    if len(sources) not in (1, game.players - 1):
        raise GoFishError(
            f"--vs names {len(sources)} opponents, but the table has {game.players} seats: "
            f"name one for all of them, or {game.players - 1}"
        )
    match = Match(game, rounds, decider, dealer, seed)
    bots = []
    seated = sources if len(sources) > 1 else sources * (game.players - 1)
    for seat, source in enumerate(seated, 1):
        entropy = (
            None
            if seed is None
            else [random_streams.key(seed, random_streams.Purpose.AGENTS), seat]
        )
        rng = np.random.default_rng(entropy)
        bots.append(named[source].player(game, rng, alone=seated.count(source) == 1))
    names = table_names([name, *[""] * len(bots)], [False, *[True] * len(bots)])
    TerminalMatch(
        match,
        names,
        bots,
        as_number("--pace", pace, 0, 60),
        lambda records: None if record is None else write_records(record, records),
    ).play()
