"""`gofish eval`."""

from typing import TYPE_CHECKING, Annotated

import typer

from gofish_app import options

if TYPE_CHECKING:
    from gofish_agents import Result


def register(app: typer.Typer) -> None:
    """Add this command to `gofish`."""
    examples = options.examples(
        "gofish eval runs/first --vs memory --vs expert",
        "gofish eval champion --vs expert,memory,memory",
    )
    app.command("eval", epilog=examples)(evaluate)


def evaluate(
    agent: Annotated[str, typer.Argument(help=options.AGENT_HELP)],
    vs: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A[,B...]",
            help="One opponent for all the other seats, or one for each. Repeat it to measure "
            "against several in turn. By default, memory.",
        ),
    ] = None,
    games: options.GamesOption = "10000",
    rules: options.RulesOption = None,
    players: options.PlayersOption = None,
    seed: options.SeedOption = 0,
    threads: options.ThreadsOption = 1,
    record: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write every game to this JSON Lines file.")
    ] = None,
    by_deal: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write each deal's win share to this CSV.")
    ] = None,
    overwrite: options.OverwriteOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Measure an agent, playing each deal once from every seat.

    A trained model, on either side, brings the rules that it was trained for, unless --rules says
    otherwise.
    """
    import gofish_agents
    from gofish_agents.evaluation import MAX_GAMES
    from gofish_agents.loading import own_rules, split_names
    from gofish_app import output
    from gofish_env import GoFishError
    from gofish_env.io import as_count

    output.check_outputs(record, by_deal, overwrite=overwrite)
    lineups = [split_names(names) for names in vs or ["memory"]]
    if len(lineups) > 1 and (record is not None or by_deal is not None):
        raise GoFishError("--record and --by-deal each hold one evaluation: give --vs once")
    player = gofish_agents.load(agent)
    opponents = {name: gofish_agents.load(name) for lineup in lineups for name in lineup}
    if players is None and rules is None and (most := max(map(len, lineups))) > 1:
        players = most + 1
    trained_for = own_rules(player, *opponents.values()) if rules is None else None
    game = options.chosen_rules(rules, players, trained_for)
    count = as_count("--games", games, 1, MAX_GAMES)
    with output.progress_bar("Playing", count * len(lineups)) as advance:
        results = [
            gofish_agents.evaluate(
                *(player, lineup, game, count, seed, threads),
                record=record,
                overwrite=overwrite,
                by_deal=by_deal is not None,
                progress=advance,
            )
            for lineup in lineups
        ]

    def save() -> None:
        if by_deal is not None:
            output.check_outputs(by_deal, overwrite=overwrite)  # it may have come meanwhile
            results[0].save_deals(by_deal)

    def show() -> None:
        if as_json:
            reports = [result.to_json() for result in results]
            output.print_json(reports if len(reports) > 1 else reports[0])
            return
        output.print_results(results)
        if len(results) == 1:
            _print_seats(results[0])

    output.save_then_print(save, show)


def _print_seats(result: "Result") -> None:
    from gofish_agents.evaluation.tables import interval
    from gofish_app import output

    print()
    seats = enumerate(zip(result.by_seat, result.by_seat_ci95, strict=True))
    output.print_table(
        ("from seat", "win share", "95% interval", "games"),
        [
            (
                f"{seat}{'' if seat else ' (asks first)'}",
                f"{share:.1%}",
                interval(ends),
                f"{result.deals:,}",
            )
            for seat, (share, ends) in seats
        ],
    )
