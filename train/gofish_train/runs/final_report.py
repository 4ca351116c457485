"""How a finished policy fares against each scripted bot: a run's `results.json`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from gofish_agents import Result, evaluate
from gofish_agents.evaluation import REPORT_BOTS
from gofish_agents.scoring import ScoringAgent
from gofish_env.io import best_effort, write_atomically
from gofish_train.config.training import Config
from gofish_train.runs.folder import RESULTS_FILE

VERSION = 1


class FinalReport(NamedTuple):
    file: Path
    policy: ScoringAgent
    """What that file holds."""
    steps: int
    exploitability: float | None
    """Exact, where the curve measured it."""
    results: list[list[Result]]
    """For each table size and variant, a result against each bot."""

    def to_json(self) -> dict[str, Any]:
        exact = {} if self.exploitability is None else {"exploitability": self.exploitability}
        return {
            "format": "gofish-training-results",
            "version": VERSION,
            "run": str(self.file.parent),
            "policy": str(self.file),
            "steps": self.steps,
            "sample": self.policy.sample,
            **exact,
            "results": [result.to_json() for results in self.results for result in results],
        }

    def measured(
        self, config: Config, threads: int, advance: Callable[[int], None] | None
    ) -> "FinalReport":
        """With the results, which are saved beside the policy. None never replace some."""
        games = [(one.rules, config.report_games, 0, threads) for one in config.layouts]
        results = [
            [evaluate(self.policy, bot, *game, progress=advance) for bot in REPORT_BOTS]
            for game in games
            if config.report_games
        ]
        report, path = self._replace(results=results), self.file.with_name(RESULTS_FILE)
        if results or not path.exists():
            with best_effort():
                write_atomically(path, json.dumps(report.to_json(), indent=2) + "\n")
        return report


def games_to_play(config: Config) -> int:
    return config.report_games * len(REPORT_BOTS) * len(config.layouts)
