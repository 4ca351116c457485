"""`gofish eval`."""

from typing import TYPE_CHECKING, Annotated

import typer

from gofish_app import options

if TYPE_CHECKING:
    from gofish_agents import Result


def register(app: typer.Typer) -> None:
    app.command("eval")(evaluate)


def evaluate(
    agent: Annotated[str, typer.Argument(help=options.AGENT_HELP)],
    vs: Annotated[
        str, typer.Option(metavar="A[,B...]", help="One opponent for all seats, or one for each.")
    ] = "memory",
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

    A policy plays under the rules that it was trained for, unless --rules says otherwise.
    """
    import gofish_agents
    from gofish_agents.evaluation import MAX_GAMES
    from gofish_agents.loading import own_rules, split_names
    from gofish_app import output
    from gofish_env.io import as_count

    output.check_outputs(record, by_deal, overwrite=overwrite)
    player, opponents = gofish_agents.load(agent), split_names(vs)
    if players is None and rules is None and len(opponents) > 1:
        players = len(opponents) + 1
    game = options.chosen_rules(rules, players, own_rules(player) if rules is None else None)
    count = as_count("--games", games, 1, MAX_GAMES)
    with output.progress_bar("Playing", count) as advance:
        result = gofish_agents.evaluate(
            *(player, opponents, game, count, seed, threads),
            record=record,
            overwrite=overwrite,
            by_deal=by_deal is not None,
            progress=advance,
        )

    def save() -> None:
        if by_deal is not None:
            output.check_outputs(by_deal, overwrite=overwrite)  # it may have come meanwhile
            result.save_deals(by_deal)

    output.save_then_print(
        save, lambda: output.print_json(result.to_json()) if as_json else _print(result)
    )


def _print(result: "Result") -> None:
    from gofish_app import output

    output.print_results([result])
    print()
    seats = enumerate(zip(result.by_seat, result.by_seat_ci95, strict=True))
    output.print_table(
        ("from seat", "win share", "95% interval", "games"),
        [
            (
                f"{seat}{'' if seat else ' (asks first)'}",
                f"{share:.1%}",
                output.interval(ends),
                f"{result.deals:,}",
            )
            for seat, (share, ends) in seats
        ],
    )
