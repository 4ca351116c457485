"""Printing results and progress. Names are users' text, so nothing here reads them as markup."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from gofish_env import GoFishError
from gofish_env.io import StrPath, as_path
from gofish_env.records import is_taken

if TYPE_CHECKING:
    from gofish_agents import Result


def check_outputs(*paths: StrPath | None, overwrite: bool) -> None:
    """Refuse, before any work, files that cannot be written or whose contents would be lost.

    None stands for a file that was not asked for.
    """
    taken: set[str] = set()
    for given in (path for path in paths if path is not None):
        path = as_path(given).absolute()
        if (real := os.path.realpath(path)) in taken:
            raise GoFishError(f"{given} is named for two outputs: give each its own file")
        taken.add(real)
        if is_taken(path) and not overwrite:
            raise GoFishError(f"{given} already exists: choose another name, or add --overwrite")
        if os.path.isdir(path):
            raise GoFishError(f"cannot write {given}: it is not a regular file")
        folder = next(parent for parent in path.parents if os.path.lexists(parent))
        if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
            raise GoFishError(f"cannot write {given}: {folder} is not a folder that is writable")


def save_then_print(save: Callable[[], None], show: Callable[[], None]) -> None:
    """Either may fail, and the other is still done, so that the results are not lost."""
    try:
        save()
    except GoFishError:
        with contextlib.suppress(OSError):
            show()
        raise
    show()


def print_json(report: object) -> None:
    print(json.dumps(report, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A table whose first column is text and whose others are numbers. No cell is ever cut."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for index, title in enumerate(header):
        table.add_column(Text(title), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console()
    if not console.is_terminal:
        console.width = 1000
    console.print(table)


def interval(ends: tuple[float, float]) -> str:
    return f"{ends[0]:.1%} to {ends[1]:.1%}"


def print_results(results: Sequence["Result"]) -> None:
    """One agent's results under one set of rules, a row for each set of opponents."""
    first = results[0]
    print(f"{first.agent} in {first.rules}; the fair share is {1 / first.rules.players:.1%}")
    columns: dict[str, Callable[[Result], str]] = {
        "against": lambda one: ", ".join(one.vs if len(set(one.vs)) > 1 else one.vs[:1]),
        "win share": lambda one: f"{one.win_share:.1%}",
        "95% interval": lambda one: interval(one.ci95),
    }
    if any(one.answers for one in results):
        columns["bad answers"] = lambda one: f"{one.bad_answers:,} of {one.answers:,}"
    if any(one.vs_answers for one in results):
        columns["opponents' bad answers"] = lambda one: (
            f"{one.vs_bad_answers:,} of {one.vs_answers:,}"
        )
    columns |= {
        "games": lambda one: f"{one.games:,}",
        "books": lambda one: f"{one.mean_books:.2f}",
        "ties": lambda one: f"{one.ties:,}",
        "stalls": lambda one: f"{one.stalls:,}",
    }
    print_table(list(columns), [[cell(one) for cell in columns.values()] for one in results])


@contextlib.contextmanager
def progress_bar(doing: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that moves a bar on stderr by some amount. Only a terminal shows it."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task(doing, total=total)
        yield lambda amount: bar.advance(task, amount)
