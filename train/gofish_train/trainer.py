"""A training run from start to finish, with its checkpoints and its logs."""

import contextlib
import dataclasses
import logging
import random
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from gofish_agents import Agent, evaluate, exploitability, load
from gofish_agents.scoring import ScoringAgent
from gofish_agents.solving import TooLargeError
from gofish_env import GoFishError
from gofish_env.io import StrPath, best_effort
from gofish_env.jit import MAX_THREADS
from gofish_train import launching, worker
from gofish_train.algorithms.league import TUNING_SEED, Standing
from gofish_train.algorithms.learner import DivergedError, Learner, Outcome
from gofish_train.algorithms.rulesets import Ruleset
from gofish_train.algorithms.workers import LostWorkerError, Workers
from gofish_train.config.training import Config
from gofish_train.networks.model import PLAYING, Saving
from gofish_train.runs import curves
from gofish_train.runs.board import Board
from gofish_train.runs.curves import Point
from gofish_train.runs.final_report import FinalReport
from gofish_train.runs.folder import RESULTS_FILE, TENSORBOARD, RunFolder, versions

_SECONDS_BETWEEN_PICTURES = 60
_YARDSTICKS = ("memory-v0", "expert-v0")
"""Whom the curve measures against, where training has no opponent but the learner itself."""


class Progress(NamedTuple):
    """How a run stands after a rollout."""

    steps: int
    steps_per_second: float
    win_share: float | None
    """In the latest training games, where the learner samples. None until a game against another
    agent has ended."""
    saved: bool
    """Whether a checkpoint has just been written, and so the curve has a new point."""
    metrics: dict[str, float]
    """The latest of each: the update's `train/loss`, `train/entropy` and others, and the curve's
    `win_share/OPPONENT`, `rating` and `exploitability`. With several table sizes, each name ends
    as `/3 players` does."""


def train(
    config: Config,
    out: StrPath,
    *,
    resume: bool = False,
    overwrite: bool = False,
    progress: Callable[[Progress], object] | None = None,
) -> Any:
    """Train with `config.algorithm` in the folder `out`, and return the policy that is saved there.

    That is a `Policy`, or for a network of your own, an agent with the trained `module`.
    It ends with `config.report_games` games against each scripted bot, for `results.json`.
    Ctrl-C and SIGTERM save a checkpoint, and then raise `KeyboardInterrupt`. If the loss stops
    being finite it raises `GoFishError`, and the last checkpoint stays as it was. So it does if a
    worker dies or hangs. Under `torchrun` every rank calls this, and rank 0 alone uses `out`.

    Args:
        resume: go on from the folder's last whole checkpoint. `config` must be the run's own, but
            for `steps`, `device`, `threads`, `workers` and how it is measured and saved. A
            finished run that is given more steps keeps its policy among the checkpoints.
        overwrite: replace the run that the folder holds.
        progress: called after each rollout. What it raises ends the run, and reaches the caller.
    """
    if learner := follow_under_torchrun(config):
        return learner.policy(config.sample)
    return train_and_report(config, RunFolder(out), resume, overwrite, progress).policy


def follow_under_torchrun(config: Config | None) -> Learner | None:
    """If `torchrun` started this as any rank but 0, train until rank 0 is done."""
    if launching.torchrun_rank_and_count()[0] == 0:
        return None
    with _own_globals(1), launching.under_torchrun() as workers:
        return worker.follow(workers, config)


def train_and_report(
    config: Config,
    folder: RunFolder,
    resume: bool,
    overwrite: bool,
    progress: Callable[[Progress], object] | None,
    measuring: Callable[[int], None] | None = None,
) -> FinalReport:
    """As `train`. `measuring` is called with each number of the report's games that has ended."""
    if resume and overwrite:
        raise GoFishError("choose one of --resume and --overwrite")

    def check() -> None:
        folder.check_resumable(config) if resume else folder.check_free(overwrite)

    if (count := launching.torchrun_rank_and_count()[1]) > 1:
        config = config.replace(workers=count)
    check()
    with _own_globals(config.threads), launching.as_first(config) as workers:
        fresh = None if resume else _Run(folder, config, workers, resume)
        with folder.held():
            check()
            run = fresh or _Run(folder, config, workers, resume)
            with workers.apart():
                if overwrite:
                    folder.clear()
                if resume and folder.config().steps <= (done := run.first_step) < config.steps:
                    logging.getLogger("gofish").warning(
                        "The policy that finished at step %s is kept as %s. With more steps, the "
                        "learning rate rises again.",
                        f"{done:,}",
                        folder.keep_finished(done),
                    )
                folder.describe(config)
            run.train(progress or (lambda _: None))
            return run.report(measuring)


@dataclasses.dataclass
class _Tally:
    games: int = 0
    wins: float = 0.0


class _Run:
    """Making one touches no file. It exports the policy and learns from a first rollout, so that a
    config that cannot run is refused before it has cost an older run, or left a folder."""

    def __init__(self, folder: RunFolder, config: Config, workers: Workers, resume: bool) -> None:
        self._folder, self._config = folder, config
        # For measuring, while the machine's other workers wait.
        self._threads = min(config.threads * workers.local_count, MAX_THREADS)
        with workers.apart():
            saved = folder.last_checkpoint() if resume else None
        worker.send_start(workers, config, saved)
        self._learner = learner = worker.learner_for(config, saved, workers)
        about = saved[1] if saved else {}
        self._points = [Point(*point) for point in about.get("curve", [])]
        self._began = time.perf_counter() - about.get("seconds", 0.0)
        self._cpu_seconds = about.get("cpu_seconds", 0.0)
        main = learner.rulesets[: len(config.main_rules)]  # the curve leaves out variants
        self._since_point = {ruleset: _Tally() for ruleset in main}
        self._recent = Standing()
        self._metrics: dict[str, float] = {}
        for point in self._points:
            self._add_metric(point)
        with workers.apart():
            self._saved_steps, self._saving = learner.steps, self._new_saving()
        self._solvable = True
        self.first_step, self._first_time = learner.steps, time.perf_counter()
        self._drawn = self._first_time
        with self._saying_what_is_kept():
            self._rollouts = worker.begin(learner)

    @contextlib.contextmanager
    def _saying_what_is_kept(self) -> Iterator[None]:
        try:
            yield
        except (DivergedError, LostWorkerError) as error:
            kept = "It had reached no checkpoint"
            if steps := self._saved_steps:
                kept = f"{self._folder.path} keeps its last good checkpoint, from step {steps:,}"
            raise GoFishError(f"{error}. {kept}") from None

    def train(self, progress: Callable[[Progress], object]) -> None:
        learner, path = self._learner, self._folder.path
        if learner.steps > self.first_step:
            with best_effort():
                (path / RESULTS_FILE).unlink(missing_ok=True)
        board = Board(path / TENSORBOARD, self.first_step + 1)

        def after(ruleset: Ruleset, outcome: Outcome, state: worker.State | None) -> None:
            self._log(board, ruleset, outcome)
            if state:
                self._add_points(board)
                self._checkpoint(state)
                if time.perf_counter() - self._drawn > _SECONDS_BETWEEN_PICTURES:
                    self._draw()
            speed = (learner.steps - self.first_step) / (time.perf_counter() - self._first_time)
            share = self._recent.wins / self._recent.games if self._recent.games else None
            progress(Progress(learner.steps, speed, share, bool(state), dict(self._metrics)))

        try:
            with self._saying_what_is_kept():
                worker.run(learner, self._rollouts, after, self._checkpoint)
        except KeyboardInterrupt:
            self._draw()
            raise
        self._draw()

    def _draw(self) -> None:
        curves.write_table(self._folder.path, self._points)
        curves.draw(self._folder.path, self._points)
        self._drawn = time.perf_counter()

    def report(self, measuring: Callable[[int], None] | None) -> FinalReport:
        """Measure the finished policy, as `gofish eval` would find it in the folder."""
        # A checkpoint's failure to write it is only logged, and a kill may have come before that.
        file, steps = self._saving.write(self._folder.path), self._learner.steps
        own = self._learner.policy(self._config.sample)
        own.name = str(file)
        stored = own if self._saving.needs_trust else load(file)
        assert isinstance(stored, ScoringAgent)
        now = (steps, curves.EXPLOITABILITY)
        exact = next((one.value for one in self._points if (one.steps, one.measure) == now), None)
        report = FinalReport(file, stored, steps, exact, [])
        report = report.measured(self._config, self._threads, measuring)
        return report._replace(policy=own) if self._config.has_own_network else report

    def _log(self, board: Board, ruleset: Ruleset, outcome: Outcome) -> None:
        games, wins, metrics = outcome
        self._recent.add(games, wins)
        if ruleset not in self._since_point:
            return
        self._since_point[ruleset].games += games
        self._since_point[ruleset].wins += wins
        logged = {"train/win_share": wins / games} if games else {}
        for name, value in (logged | metrics).items():
            tag = self._tag(name, ruleset.layout.rules.players)
            self._metrics[tag] = value
            board.add_scalar(tag, value, self._learner.steps)

    def _add_metric(self, point: Point) -> None:
        if point.measure != curves.TRAINING:
            name = point.measure.replace(curves.AGAINST, "win_share/", 1)
            self._metrics[self._tag(name, point.players)] = point.value

    def _tag(self, name: str, players: int) -> str:
        return f"{name}/{players} players" if len(self._since_point) > 1 else name

    def _add_points(self, board: Board) -> None:
        for point in self._measure(self._learner.policy(self._config.sample)):
            self._points.append(point)
            self._add_metric(point)
            tag = self._tag(f"curve/{point.measure}", point.players)
            board.add_scalar(tag, point.value, point.steps)

    def _checkpoint(self, state: worker.State) -> None:
        tensors, about = state
        self._cpu_seconds = about["cpu_seconds"]
        self._saving = saving = self._new_saving()
        about |= saving.about | self._cost() | {"curve": self._points}
        keep = self._config.keep_checkpoints
        self._folder.save_checkpoint({**tensors, **saving.tensors}, about, keep)
        self._saved_steps = self._learner.steps
        with best_effort():
            saving.write(self._folder.path)
        curves.write_table(self._folder.path, self._points)

    def _cost(self) -> dict[str, float]:
        return {
            "seconds": round(time.perf_counter() - self._began, 1),
            "cpu_seconds": self._cpu_seconds,
        }

    def _new_saving(self) -> Saving:
        about = {"algorithm": self._learner.NAME, "steps": self._learner.steps, **self._cost()}
        about |= {"config": self._config.to_table(), "versions": versions()}
        return self._learner.models[PLAYING].saving(about)

    def _measure(self, policy: Agent) -> Iterator[Point]:
        config, seconds = self._config, self._cost()["seconds"]
        for ruleset, tally in self._since_point.items():
            rules, league = ruleset.layout.rules, ruleset.league
            where = (self._learner.steps, seconds, rules.players)
            if tally.games:
                yield Point(*where, curves.TRAINING, tally.wins / tally.games, tally.games)
            if tally.games and config.league:
                yield Point(*where, curves.RATING, league.rating(), tally.games)
            tally.games, tally.wins = 0, 0.0
            for agent in (league.opponents.values() or _YARDSTICKS) if config.curve_games else ():
                met = evaluate(policy, agent, rules, config.curve_games, TUNING_SEED, self._threads)
                yield Point(*where, curves.AGAINST + met.vs[0], met.win_share, met.games)
            if rules.players == 2 and self._solvable and self._is_exact_point():
                try:
                    found = exploitability(policy, rules).exploitability
                except TooLargeError:
                    self._solvable = False
                else:
                    yield Point(*where, curves.EXPLOITABILITY, found, 0)

    def _is_exact_point(self) -> bool:
        """Whether this is the first measured checkpoint in one of `exact_points` equal parts."""
        points, steps = self._config.exact_points, self._config.steps
        exact = [one.steps for one in self._points if one.measure == curves.EXPLOITABILITY]
        return self._learner.steps * points // steps > max(exact, default=0) * points // steps


@contextlib.contextmanager
def _own_globals(threads: int) -> Iterator[None]:
    """Give the caller back its global generators and its thread count afterwards."""
    python, numpy, before = random.getstate(), np.random.get_state(), torch.get_num_threads()  # noqa: NPY002
    torch.set_num_threads(threads)
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_num_threads(before)
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
