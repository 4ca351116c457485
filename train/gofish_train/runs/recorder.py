"""What rank 0 does beside training: it measures the policy, and keeps the run's folder."""

import logging
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from torch import nn

from gofish_agents import load
from gofish_agents.files import ONNX_POLICY_FILE
from gofish_agents.foreign.torch_modules import ModuleAgent
from gofish_agents.scoring import ScoringAgent
from gofish_env import GoFishError
from gofish_env.io import best_effort
from gofish_env.jit import MAX_THREADS
from gofish_train.config.algorithms import SELF
from gofish_train.config.training import Config
from gofish_train.config.values import name_of
from gofish_train.experience.league import Standing
from gofish_train.learner import Checkpoint, Learner, Outcome
from gofish_train.networks import playing
from gofish_train.networks.base import is_built_in
from gofish_train.runs import curves
from gofish_train.runs.board import Board
from gofish_train.runs.code import RunCode
from gofish_train.runs.curves import Point
from gofish_train.runs.final_report import FinalReport, report_opponents
from gofish_train.runs.folder import RESULTS_FILE, TENSORBOARD, RunFolder, versions
from gofish_train.runs.measuring import Curve, labelled

_SECONDS_BETWEEN_PICTURES = 60
_MOST_NAMES = 3


class Progress(NamedTuple):
    """How a run stands after a rollout."""

    steps: int
    """This is how many moves the learner has made."""
    steps_per_second: float
    """This is its speed since this call of `train` began."""
    win_share: float | None
    """This is its share in the latest training games, in which it samples its actions. It is None
    until a game against another agent has ended."""
    saved: bool
    """This says whether a checkpoint has just been written, and so the curve has a new point."""
    metrics: dict[str, float]
    """This is the latest of the update's `train/loss`, `train/entropy` and others, and of the
    curve's `win_share/OPPONENT`, `rating` and `exploitability`. With several table sizes, each name
    ends as `/3 players` does."""
    opponents: str = ""
    """This is whom `win_share` is against, in a few words."""


class Recorder:
    """The logs, curve, checkpoints and final report of one run.

    Making one touches no file, and `open` is called only after the first update. So a config that
    cannot run is refused before it has cost an older run, or left a folder.

    Args:
        config: the run's config as it is stored, with names for the user's code.
        resumed: the checkpoint that the run goes on from.
        open_folder: makes the folder ready to be written to.
        progress: called after each rollout.
    """

    def __init__(
        self,
        learner: Learner,
        config: Config,
        code: RunCode,
        folder: RunFolder,
        resumed: Checkpoint | None,
        open_folder: Callable[[], None],
        progress: Callable[[Progress], object] | None,
    ) -> None:
        self._learner = learner
        self._config = config
        self._code = code
        self._folder = folder
        self._open_folder = open_folder
        self._progress = progress
        self._board: Board | None = None
        self._policy_is_written = False
        self._first_step = learner.steps
        self.saved_steps = learner.steps

        about = resumed.about if resumed else {}
        self._provenance: dict[str, Any] = about.get("policy", {}).get("provenance", {})
        self._began: float = time.perf_counter() - about.get("seconds", 0.0)
        # The machine's other workers wait while this one measures.
        self._threads = min(config.threads * learner.workers.local_count, MAX_THREADS)
        points = [Point(*point) for point in about.get("curve", [])]
        self._curve = Curve(learner, points, self._threads)
        self._opponents = _opponents_in_words(config)
        self._recent = Standing()
        self._metrics: dict[str, float] = {}

        self._exporter = None
        self._is_module = config.has_own_network or not is_built_in(self._policy_network())
        if self._is_module:
            from gofish_train.networks.exporting import Exporter  # the ONNX libraries load slowly

            self._exporter = Exporter(config.layouts[0])
            if resumed and ONNX_POLICY_FILE in resumed.tensors:
                self._check_plays_as_stored(resumed.tensors[ONNX_POLICY_FILE].tobytes())
            self._exported(self._stored_policy())  # so that any warning comes at the start
        if not resumed:
            self._curve.measure(seconds=0.0)
        for point in self._curve.points:
            self._add_metric(point)
        self._first_time = time.perf_counter()
        self._drawn = self._first_time

    def record(self, outcome: Outcome, checkpoint: Checkpoint | None) -> None:
        """Log a rollout. With a checkpoint, measure the policy and save both."""
        board = self._board or self._open()
        self._recent.add(outcome.games, outcome.wins)
        self._curve.count(outcome)
        rules = outcome.layout.rules
        if rules in self._config.main_rules:
            logged = {"train/win_share": outcome.wins / outcome.games} if outcome.games else {}
            for name, value in (logged | outcome.metrics).items():
                tag = self._tag(name, rules.players)
                self._metrics[tag] = value
                board.add_scalar(tag, value, self._learner.steps)
        if checkpoint:
            for point in self._curve.measure(self._seconds()):
                self._add_metric(point)
                self._add_to_board(board, point)
            self.save(checkpoint)
            if time.perf_counter() - self._drawn > _SECONDS_BETWEEN_PICTURES:
                self.draw()
        if self._progress:
            steps = self._learner.steps
            speed = (steps - self._first_step) / (time.perf_counter() - self._first_time)
            share = self._recent.wins / self._recent.games if self._recent.games else None
            metrics = dict(self._metrics)
            self._progress(
                Progress(steps, speed, share, bool(checkpoint), metrics, self._opponents)
            )

    def save(self, checkpoint: Checkpoint) -> None:
        """Write a checkpoint that also plays as an agent, and then the run's policy."""
        tensors, about = checkpoint
        cost = {"seconds": self._seconds(), "cpu_seconds": about["cpu_seconds"]}
        self._provenance = {
            "algorithm": type(self._learner.algorithm).__name__,
            "steps": self._learner.steps,
            **cost,
            "config": self._config.to_table(),
            "versions": versions(),
        }
        policy = self._stored_policy()
        if exported := self._exported(policy):
            tensors = tensors | {ONNX_POLICY_FILE: np.frombuffer(exported, np.uint8)}
        about = about | policy.metadata() | cost | {"curve": self._curve.points}
        self._folder.save_checkpoint(tensors, about, self._config.keep_checkpoints)
        self.saved_steps = self._learner.steps
        self._policy_is_written = False
        with best_effort():
            self._folder.write_policy(tensors, about)
            self._policy_is_written = True
        curves.write_table(self._folder.path, self._curve.points)

    def draw(self) -> None:
        """Write the curve's table and its picture, if the folder is this run's yet."""
        if self._board:
            curves.write_table(self._folder.path, self._curve.points)
            curves.draw(self._folder.path, self._curve.points)
            self._drawn = time.perf_counter()

    def report(self, measuring: Callable[[int], None] | None) -> FinalReport:
        """Measure the finished policy, as `gofish eval` would find it in the folder.

        Args:
            measuring: called with each number of games that has ended.
        """
        learner = self._learner
        if not self._board:
            self._open()
        self.draw()
        if not self._policy_is_written:  # that write failed, or a kill may have come before it
            self._folder.restore_policy()
        file = self._folder.policy_file()
        live = self._stored_policy()
        live.name = str(self._folder.path)
        needs_trust = self._is_module and file.name != ONNX_POLICY_FILE
        stored = live if needs_trust else load(self._folder.path)
        assert isinstance(stored, ScoringAgent)
        report = FinalReport(file, stored, learner.steps, self._curve.exploitability_now(), [])
        opponents = {
            rules: [*labelled(learner, names, rules).values()]
            for rules, names in report_opponents(learner.config).items()
        }
        report = report.measured(opponents, self._config.report_games, self._threads, measuring)
        return report._replace(policy=live) if self._is_module else report

    def _open(self) -> Board:
        self._open_folder()
        path = self._folder.path
        if self._learner.steps > self._first_step:
            with best_effort():
                (path / RESULTS_FILE).unlink(missing_ok=True)
        is_new = self._first_step == 0
        self._board = Board(path / TENSORBOARD, 0 if is_new else self._first_step + 1)
        if is_new:
            for point in self._curve.points:
                self._add_to_board(self._board, point)
        return self._board

    def _policy_network(self) -> nn.Module:
        return self._learner.algorithm.policy_network()

    def _stored_policy(self) -> Any:
        module = self._policy_network()
        sample = self._config.sample and not self._learner.algorithm.learns_q_values
        if not self._is_module:
            return playing.as_policy(module, self._config, sample, self._provenance)
        is_configs = self._config.has_own_network and self._learner.is_configs_network(module)
        source = self._code.source("network") if is_configs else None
        return playing.as_module_agent(module, self._config, sample, self._provenance, source)

    def _exported(self, policy: ModuleAgent) -> bytes | None:
        """Return a user's module as ONNX. After the first failure, which warns, return None."""
        try:
            return self._exporter.contents(policy) if self._exporter else None
        except GoFishError as error:
            if not policy.source:
                raise GoFishError(
                    f"the algorithm's policy cannot be exported to ONNX ({error}), so it must "
                    "play from its source: name its class as the config's network"
                ) from None
            self._exporter = None
            logging.getLogger("gofish").warning(
                "Warning: %s cannot be exported to ONNX: %s\nIt trains all the same, but its "
                "policy plays only with PyTorch and the run's copy of its source. Name it as "
                "RUN:trust=true.",
                name_of(self._config.network),
                error,
            )
            return None

    def _check_plays_as_stored(self, model: bytes) -> None:
        """Notice a change that no copy of the source shows, as in a run of an earlier release."""
        from gofish_train.networks.exporting import check_plays_as

        try:
            check_plays_as(model, self._stored_policy(), self._config.layouts[0], tolerance=1e-3)
        except GoFishError as error:
            raise GoFishError(
                f"{name_of(self._config.network)} has changed since {self._folder.path} trained "
                "with it, for the same weights now play differently. Put it back to resume, or "
                "start a new run with start_from set to this one"
            ) from error

    def _seconds(self) -> float:
        return round(time.perf_counter() - self._began, 1)

    def _add_metric(self, point: Point) -> None:
        if point.measure != curves.TRAINING:
            name = point.measure.replace(curves.AGAINST, "win_share/", 1)
            self._metrics[self._tag(name, point.players)] = point.value

    def _add_to_board(self, board: Board, point: Point) -> None:
        board.add_scalar(
            self._tag(f"curve/{point.measure}", point.players), point.value, point.steps
        )

    def _tag(self, name: str, players: int) -> str:
        return f"{name}/{players} players" if len(self._config.main_rules) > 1 else name


def _opponents_in_words(config: Config) -> str:
    parts = [own for _, _, own in config.parts]
    weights = {name: weight for own in parts for name, weight in own.opponents.items()}
    names = [name for name, weight in weights.items() if weight and name != SELF]
    if any(own.league for own in parts):
        return "its league"
    return ", ".join(names) if len(names) <= _MOST_NAMES else f"its {len(names)} opponents"
