"""How a finished policy fares against each scripted bot: a run's `results.json`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from gofish_agents import Policy, Result, evaluate
from gofish_agents.evaluation.results import REPORT_BOTS
from gofish_agents.neural.policy import POLICY_FILE
from gofish_env.io.files import best_effort, write_atomically
from gofish_train.config.training import Config
from gofish_train.runs.folder import RESULTS_FILE

VERSION = 1


class FinalReport(NamedTuple):
    folder: Path
    policy: Policy
    tables: list[list[Result]]
    """For each table size and variant, a result against each bot."""
    exploitability: float | None
    """Exact, where the curve measured it."""

    def to_json(self) -> dict[str, Any]:
        exact = {} if self.exploitability is None else {"exploitability": self.exploitability}
        return {
            "format": "gofish-training-results",
            "version": VERSION,
            "run": str(self.folder),
            "policy": str(self.folder / POLICY_FILE),
            "steps": self.policy.provenance["steps"],
            "sample": self.policy.sample,
            **exact,
            "results": [result.to_json() for results in self.tables for result in results],
        }


def games_to_play(config: Config) -> int:
    return config.report_games * len(REPORT_BOTS) * len(config.layouts)


def report_on(
    folder: Path,
    config: Config,
    advance: Callable[[int], None] | None,
    exploitability: float | None,
) -> FinalReport:
    """Measure the policy that is saved in `folder`, and save the results beside it."""
    report = FinalReport(folder, Policy.load(folder / POLICY_FILE), [], exploitability)
    for layout in config.layouts if config.report_games else []:
        game = (layout.rules, config.report_games, 0, config.threads)
        results = [evaluate(report.policy, bot, *game, progress=advance) for bot in REPORT_BOTS]
        report.tables.append(results)
    with best_effort():
        write_atomically(folder / RESULTS_FILE, json.dumps(report.to_json(), indent=2) + "\n")
    return report
