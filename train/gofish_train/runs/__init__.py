"""A run's folder: its checkpoints, curves and report, and comparing runs."""

from gofish_train.runs import comparing
from gofish_train.runs.comparing import Metric, Run, differences
from gofish_train.runs.final_report import FinalReport, games_to_play
from gofish_train.runs.folder import RunFolder

__all__ = ["FinalReport", "Metric", "Run", "RunFolder", "comparing", "differences", "games_to_play"]
