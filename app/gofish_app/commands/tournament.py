"""`gofish tournament`."""

from typing import Annotated

import typer

from gofish_app import options


def register(app: typer.Typer) -> None:
    """Add this command to `gofish`."""
    examples = options.examples("gofish tournament runs/first memory expert --players 4")
    app.command("tournament", epilog=examples)(tournament)


def tournament(
    agents: Annotated[list[str], typer.Argument(help=f"Two or more. {options.AGENT_HELP}")],
    games: options.GamesOption = "10000",
    rules: options.RulesOption = None,
    players: options.PlayersOption = None,
    seed: options.SeedOption = 0,
    threads: options.ThreadsOption = 1,
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Write tournament.csv, .json and .png (a heat map) here."),
    ] = None,
    overwrite: options.OverwriteOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Play every pairing on the same deals, and print the cross-table and ratings.

    Each pairing plays --games games, with one agent against copies of the other.
    """
    from gofish_agents import load
    from gofish_agents.evaluation import MAX_GAMES, tournaments
    from gofish_agents.loading import own_rules, split_names
    from gofish_app import output
    from gofish_env.io import as_count, as_path

    names = tournaments.entrants([name for given in agents for name in split_names(given)])
    count = as_count("--games", games, 1, MAX_GAMES)
    entrants = [load(name) for name in names]
    default = own_rules(*entrants) if rules is None else None
    game = options.chosen_rules(rules, players, default)
    files = [as_path(out) / name for name in tournaments.FILES] if out is not None else []
    output.check_outputs(*files, overwrite=overwrite)
    total = count * len(tournaments.pairings(len(names), game.players))
    with output.progress_bar("Playing", total) as advance:
        played = tournaments.tournament(entrants, game, count, seed, threads, progress=advance)

    def save() -> None:
        if out is not None:
            output.check_outputs(*files, overwrite=overwrite)  # they may have come meanwhile
            played.save(out)

    def show() -> None:
        if as_json:
            output.print_json(played.to_json())
        else:
            output.print_with_notes(tournaments.cross_table(played))

    output.save_then_print(save, show)
