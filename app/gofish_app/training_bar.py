"""Showing how training is going."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from gofish_app import streams
from gofish_train import Config, trainer
from gofish_train.runs import FinalReport, RunFolder, games_to_play


def train_with_bar(config: Config, folder: RunFolder, resume: bool, overwrite: bool) -> FinalReport:
    """Train, and show progress on stderr: a bar, or in a log a line per checkpoint."""
    steps, console = config.steps, Console(stderr=True)
    status = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(20), TaskProgressColumn(), TimeRemainingColumn(), status)
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task, begun = bar.add_task("starting", total=steps), False

        def show(now: trainer.Progress) -> None:
            nonlocal begun
            if not begun:
                streams.note(f"Training in {folder.path}")
            share = "" if now.win_share is None else f", win share {now.win_share:.1%}"
            text = f"{now.steps_per_second:,.0f} steps/s{share}"
            bar.update(task, completed=now.steps, description=text)
            if now.saved and not console.is_terminal:
                streams.note(f"{now.steps:,} of {steps:,} steps, {text}")
            begun = True

        measuring = bar.add_task("measuring", False, games_to_play(config), visible=False)

        def measure(games: int) -> None:
            bar.start_task(measuring)
            bar.update(measuring, advance=games, visible=True)

        return trainer.train_and_report(config, folder, resume, overwrite, show, measure)
