"""The options that several commands share."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from gofish_env import Rules

AGENT_HELP = "A name such as memory:recall=0.7, a run's folder, a policy file, or file.py:Name."

RulesOption = Annotated[
    str | None,
    typer.Option(
        "--rules", metavar="NAME|FILE", help="classic, pairs, tiny, small, or a TOML file."
    ),
]
PlayersOption = Annotated[
    int | None, typer.Option("--players", metavar="N", help="Seats at the table, 2 to 6.")
]
SeedOption = Annotated[
    int, typer.Option("--seed", metavar="S", help="The same seed gives the same games.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ThreadsOption = Annotated[
    int, typer.Option("--threads", metavar="N", help="Results are the same at any count.")
]
GamesOption = Annotated[
    str, typer.Option("--games", metavar="N", help="Rounded up to play each deal from every seat.")
]
StepsOption = Annotated[
    str | None, typer.Option("--steps", metavar="N", help="Moves to train for.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a training setting. May be repeated."),
]
ResumeOption = Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace earlier output, which is otherwise refused.")
]


def examples(*commands: str) -> str:
    """Format the example commands that end a `--help`. The `\\b` keeps them on separate lines."""
    title = "Examples:" if len(commands) > 1 else "Example:"
    return "\n  ".join([f"\b\n{title}", *commands])


def cores() -> int:
    """Count the cores that this process may use, which under Slurm are not all the machine's."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def check_set_once(assignments: Sequence[str], flags: Mapping[str, str]) -> None:
    """Refuse a training setting that is given twice, since one of its values would be lost.

    Args:
        assignments: the `KEY=VALUE` texts of `--set`.
        flags: for each setting that another option has set, the name of that option.
    """
    from gofish_env import GoFishError
    from gofish_env.io import clean_key

    earlier = dict(flags)
    for assignment in assignments:
        section, dot, name = assignment.partition("=")[0].partition(".")
        key = clean_key(section) + dot + name.strip()
        for other, option in earlier.items():
            if key in (other, other.partition(".")[0]):
                raise GoFishError(f"--set {assignment} would undo {option}: keep one of them")
        earlier[key] = f"--set {assignment}"


def chosen_rules(rules: str | None, players: int | None, default: "Rules | None" = None) -> "Rules":
    """The game that `--rules` and `--players` name. Without `--rules`: `default`, or classic."""
    from gofish_env.rules import as_rules

    changes = {} if players is None else {"players": players}
    return as_rules((default or "classic") if rules is None else rules, **changes)
