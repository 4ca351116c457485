"""`gofish replay`."""

from typing import Annotated

import typer

from gofish_app import options


def register(app: typer.Typer) -> None:
    """Add this command to `gofish`."""
    examples = options.examples(
        "gofish eval champion --games 10 --record games.jsonl", "gofish replay games.jsonl --game 3"
    )
    app.command("replay", epilog=examples)(replay)


def replay(
    file: Annotated[str, typer.Argument(help="Game records, one to a line.")],
    game: Annotated[
        int | None, typer.Option(metavar="N", help="Only this game of the file, counting from 1.")
    ] = None,
    seat: Annotated[
        int | None, typer.Option(metavar="S", help="Only what this seat saw, counting from 0.")
    ] = None,
) -> None:
    """Print recorded games in words."""
    from gofish_app.streams import spell_with
    from gofish_app.terminal.story import story
    from gofish_env import GoFishError, read_records
    from gofish_env.checks import as_seat
    from gofish_env.render import SUITS_AS_LETTERS
    from gofish_env.text import counted

    spell_with(SUITS_AS_LETTERS)
    number = 0
    for number, record in enumerate(read_records(file), 1):
        if game not in (None, number):
            continue
        lines = story(record, None if seat is None else as_seat(record.rules, "--seat", seat))
        gap = "\n" if game is None and number > 1 else ""
        print(f"{gap}Game {number}: " + "\n".join(lines))
        if game is not None:
            return
    if not number:
        raise GoFishError(f"{file} holds no games")
    if game is not None:
        raise GoFishError(f"{file} holds {counted(number, 'game')}, so there is no game {game}")
