"""Showing how training is going."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

if TYPE_CHECKING:
    from gofish_train import trainer


@contextlib.contextmanager
def training_bar(folder: Path, steps: int) -> Iterator[Callable[["trainer.Progress"], None]]:
    """Yield a function that shows progress on stderr: a bar, or in a log a line per checkpoint."""
    console = Console(stderr=True)
    status = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(20), TaskProgressColumn(), TimeRemainingColumn(), status)
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task, begun = bar.add_task("starting", total=steps), False

        def show(now: "trainer.Progress") -> None:
            nonlocal begun
            if not begun:
                print(f"Training in {folder}", file=sys.stderr)
            share = (
                "no game over yet" if now.win_share is None else f"win share {now.win_share:.1%}"
            )
            text = f"{now.steps_per_second:,.0f} steps/s, {share}"
            bar.update(task, completed=now.steps, description=text)
            if now.saved and not console.is_terminal:
                print(f"{now.steps:,} of {steps:,} steps, {text}", file=sys.stderr, flush=True)
            begun = True

        yield show
