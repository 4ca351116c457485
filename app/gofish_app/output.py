"""Printing results and progress. Names are users' text, so nothing here reads them as markup."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from gofish_agents import Result
from gofish_agents.evaluation import tables
from gofish_agents.evaluation.results import results_table
from gofish_env import GoFishError
from gofish_env.io import StrPath, as_path
from gofish_env.records import is_taken

_WIDEST_COLUMN = 24
"""A column that is wider than this is folded, before a wide table is split for its sake."""
_GAP = 3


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
    """Save results and print them. If either fails the other is still done, so nothing is lost."""
    try:
        save()
    except GoFishError:
        with contextlib.suppress(OSError):
            show()
        raise
    show()


def print_json(report: object) -> None:
    """Print a result for other programs to read."""
    print(json.dumps(report, indent=2, allow_nan=False))


def print_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], width: int | None = None
) -> None:
    """Print a table whose first column is text and whose others are numbers. No cell is ever cut.

    Cells are folded to fit `width`, which by default is the terminal's, with no limit in a file.
    """
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for index, title in enumerate(header):
        table.add_column(Text(title), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(width=width)
    if width is None and not console.is_terminal:
        console.width = 1000
    console.print(table)


def print_wide_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table in as many parts as the terminal's width needs, each with the first column."""
    room = Console().width
    columns = list(zip(header, *rows, strict=True))
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) + _GAP for column in columns]
    parts = [[0, 1]]
    for index in range(2, len(columns)):
        if sum(widths[other] for other in parts[-1]) + widths[index] > room:
            parts.append([0])
        parts[-1].append(index)
    for part in parts:
        if part is not parts[0]:
            print()
        top, *body = zip(*(columns[index] for index in part), strict=True)
        print_table(top, body, room)


def print_results(results: Sequence[Result]) -> None:
    """Print one agent's results under one set of rules, with a row for each set of opponents."""
    print_with_notes(results_table(results))


def print_with_notes(table: tables.Table) -> None:
    """Print a table of results, with its title above and its notes below."""
    print("\n".join(table.title))
    print_table(table.header, table.rows)
    for note in table.notes:
        print(note)


@contextlib.contextmanager
def progress_bar(doing: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that moves a bar on stderr by some amount. Only a terminal shows it."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task(doing, total=total)
        yield lambda amount: bar.advance(task, amount)
