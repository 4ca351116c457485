"""How a finished policy fares against the bots and its opponents: a run's `results.json`."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gofish_agents import Agent, Result, evaluate
from gofish_agents.evaluation import REPORT_BOTS
from gofish_agents.loading import pinned
from gofish_agents.scoring import ScoringAgent
from gofish_env import Rules
from gofish_env.io import best_effort, write_atomically
from gofish_train.config.algorithms import SELF
from gofish_train.config.rulesets import RANDOM
from gofish_train.config.training import Config
from gofish_train.runs.folder import RESULTS_FILE

VERSION = 1


class FinalReport(NamedTuple):
    """The outcome of a finished run.

    Attributes:
        file: the path of its policy.
        policy: what that file holds.
        steps: how many moves it trained for.
        exploitability: the exact one, where the curve measured it.
        results: for each set of rules, a result against each opponent.
    """

    file: Path
    policy: ScoringAgent
    steps: int
    exploitability: float | None
    results: list[list[Result]]

    def to_json(self) -> dict[str, Any]:
        """Return what `gofish train --json` prints."""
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
        self,
        opponents: Mapping[Rules, Sequence[Agent]],
        games: int,
        threads: int,
        advance: Callable[[int], None] | None,
    ) -> "FinalReport":
        """Return the report with its results, and save it beside the policy.

        With no games it has no results, and then an earlier report's file stays.
        """
        results = [
            [
                evaluate(self.policy, one, rules, games, 0, threads, progress=advance)
                for one in agents
            ]
            for rules, agents in opponents.items()
            if games
        ]
        report = self._replace(results=results)
        path = self.file.with_name(RESULTS_FILE)
        if results or not path.exists():
            stored = report.to_json()
            if self.file.is_absolute():  # the folder may move to another machine
                run = self.file.parent.name
                stored |= {"run": run, "policy": f"{run}/{self.file.name}"}
                stored["results"] = [one | {"agent": run} for one in stored["results"]]
            with best_effort():
                write_atomically(path, json.dumps(stored, indent=2) + "\n")
        return report


def report_opponents(config: Config) -> dict[Rules, list[str]]:
    """Return, for each set of rules, whom the finished policy is measured against.

    They are the scripted bots, the agents that it trained against, and `eval_opponents`.
    """
    opponents = {layout.rules: [*map(pinned, REPORT_BOTS)] for layout in config.layouts}
    for _, rules, own in config.parts:
        met = [name for name, weight in own.opponents.items() if weight and name != SELF]
        for layout in own.own_layouts if rules != RANDOM else ():
            opponents[layout.rules] += met
    for rules in config.main_rules:
        opponents[rules] += config.eval_opponents
    return opponents


def games_to_play(config: Config) -> int:
    """Return about how many games the final report plays."""
    return config.report_games * sum(len({*names}) for names in report_opponents(config).values())
