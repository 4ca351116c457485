"""`gofish tournament`."""

from typing import TYPE_CHECKING, Annotated

import typer

from gofish_app import options

if TYPE_CHECKING:
    from gofish_agents import Tournament
    from gofish_agents.evaluation import Pairing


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
    from gofish_agents.loading import split_names
    from gofish_app import output
    from gofish_env.io import as_count, as_path

    names = [name for given in agents for name in split_names(given)]
    count, entrants = as_count("--games", games, 1, MAX_GAMES), [*map(load, names)]
    default = tournaments.common_rules(entrants) if rules is None else None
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

    output.save_then_print(
        save, lambda: output.print_json(played.to_json()) if as_json else _print(played)
    )


def _print(played: "Tournament") -> None:
    from gofish_app import output

    names, players = played.agents, played.rules.players
    against = "each column's" if players == 2 else f"{players - 1} copies of each column's"
    print(f"{played.rules}; {played.games:,} games a pairing; the fair share is {1 / players:.1%}")
    print(f"Win share of each row's agent against {against}, ± its 95% interval")
    rows = []
    for number, name in enumerate(names, 1):
        cells = [played.table.get((name, other)) for other in names]
        shares = [f"{cell.win_share:.1%}" if cell else "" for cell in cells]
        rating = f"{round(played.ratings[name]):+d}"
        rows += [(f"{number} {name}", rating, *shares), ("", "", *map(_margin, cells))]
        for title, counts in (
            ("bad answers", [cell and (cell.bad_answers, cell.answers) for cell in cells]),
            ("opponents' bad", [cell and (cell.vs_bad_answers, cell.vs_answers) for cell in cells]),
        ):
            texts = [f"{count[0]:,}/{count[1]:,}" if count and count[1] else "" for count in counts]
            rows += [(f"  {title}", "", *texts)] if any(texts) else []
    output.print_table(("agent", "rating", *(f"vs {n + 1}" for n in range(len(names)))), rows)
    print(
        f"Ratings are on the Elo scale, and miss a cell by up to {100 * played.misfit:.1f} points."
    )
    if most := max(cell.stalls for cell in played.table.values()):
        print(f"The stall limit ended up to {most:,} of a pairing's games.")


def _margin(cell: "Pairing | None") -> str:
    """The longer side of an interval, so that eight agents fit a narrow terminal."""
    return f"±{100 * max(abs(end - cell.win_share) for end in cell.ci95):.1f}" if cell else ""
