"""Showing how training is going."""

import contextlib
from collections.abc import Iterator

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars

from gofish_app import streams
from gofish_env.errors import visible
from gofish_train import Config, Progress, trainer
from gofish_train.runs import FinalReport, RunFolder, games_to_play


@contextlib.contextmanager
def showing_bars() -> Iterator[Bars]:
    """Make room for bars on stderr. Only a terminal shows them."""
    console = Console(stderr=True)
    status = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(10), TaskProgressColumn(), TimeRemainingColumn(), status)
    with Bars(*columns, console=console, disable=not console.is_terminal) as bars:
        yield bars


class TrainingBar:
    """One run's progress. It is a bar in a terminal, and a line for each checkpoint in a log.

    Args:
        prefix: the text that tells this run's lines from those of the runs beside it.
    """

    def __init__(self, bars: Bars, config: Config, folder: RunFolder, prefix: str = "") -> None:
        self._bars = bars
        self._steps = config.steps
        self._folder = folder
        self._prefix = prefix
        self._begun = False
        self._training = bars.add_task(f"{prefix}starting", total=config.steps)
        self._measuring = bars.add_task(
            f"{prefix}measuring", start=False, total=games_to_play(config), visible=False
        )

    def trained(self, now: Progress) -> None:
        """Show how the run stands after a rollout."""
        if not self._begun:
            self._begun = True
            streams.note(f"Training in {self._folder.path}")
        text = f"{now.steps_per_second:,.0f} steps/s"
        if now.win_share is not None:
            text += f", win share {now.win_share:.1%} against {visible(now.opponents)}"
        self._bars.update(self._training, completed=now.steps, description=self._prefix + text)
        if now.saved and not self._bars.console.is_terminal:
            total = max(now.steps, self._steps)  # a run ends with a whole rollout
            streams.note(f"{self._prefix}{now.steps:,} of {total:,} steps, {text}")

    def measured(self, games: int) -> None:
        """Show that this many more of the final table's games have ended."""
        self._bars.start_task(self._measuring)
        self._bars.update(self._measuring, advance=games, visible=True)


def train_with_bar(config: Config, folder: RunFolder, resume: bool, overwrite: bool) -> FinalReport:
    """Train one run in this process, and show its progress on stderr."""
    with showing_bars() as bars:
        bar = TrainingBar(bars, config, folder)
        return trainer.train_and_report(
            config, folder, resume, overwrite, bar.trained, bar.measured
        )
