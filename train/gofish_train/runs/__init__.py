"""A run's folder: its checkpoints, curves and report, and comparing runs."""

from gofish_train.runs import comparing
from gofish_train.runs.final_report import FinalReport, games_to_play
from gofish_train.runs.folder import RunFolder

__all__ = ["FinalReport", "RunFolder", "comparing", "games_to_play"]
