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

from gofish_app.streams import StdoutError
from gofish_env import GoFishError
from gofish_env.io.files import StrPath, as_path

if TYPE_CHECKING:
    from gofish_agents import Result


def check_outputs(*paths: StrPath | None, overwrite: bool) -> None:
    """Refuse, before any work, files that cannot be written or whose contents would be lost.

    None stands for a file that was not asked for.
    """
    for given in (path for path in paths if path is not None):
        path = as_path(given).absolute()
        if os.path.isfile(path) and os.path.getsize(path) and not overwrite:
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
        with contextlib.suppress(StdoutError):
            show()
        raise
    show()


def print_json(report: object) -> None:
    print(json.dumps(report, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A table whose first column is text and whose others are figures. No cell is ever cut."""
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
    print_table(
        ("against", "win share", "95% interval", "games", "books", "ties", "stalls"),
        [
            (
                ", ".join(result.vs if len(set(result.vs)) > 1 else result.vs[:1]),
                *(f"{result.win_share:.1%}", interval(result.ci95), f"{result.games:,}"),
                *(f"{result.mean_books:.2f}", f"{result.ties:,}", f"{result.stalls:,}"),
            )
            for result in results
        ],
    )


@contextlib.contextmanager
def progress_bar(doing: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that moves a bar on stderr by some amount. Only a terminal shows it."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task(doing, total=total)
        yield lambda amount: bar.advance(task, amount)
