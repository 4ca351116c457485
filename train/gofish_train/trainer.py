"""A training run from start to finish, with its checkpoints and its logs."""

import contextlib
import dataclasses
import random
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from gofish_agents import Policy, evaluate, exploitability, load
from gofish_agents.neural.policy import POLICY_FILE
from gofish_agents.solving.game_tree import TooLargeError
from gofish_env import GoFishError
from gofish_env.io.files import StrPath, best_effort
from gofish_train.algorithms.league import TUNING_SEED, Standing
from gofish_train.algorithms.learner import DivergedError, Learner, Outcome, Saved, Table
from gofish_train.algorithms.mmd import MMD
from gofish_train.algorithms.nfsp import NFSP
from gofish_train.algorithms.ppo import PPO
from gofish_train.config.training import Config
from gofish_train.runs import curves
from gofish_train.runs import folder as runs
from gofish_train.runs.board import Board
from gofish_train.runs.curves import Point
from gofish_train.runs.final_report import FinalReport, report_on
from gofish_train.runs.folder import RunFolder
from gofish_train.sb3.learner import MaskablePPOLearner

_SECONDS_BETWEEN_PICTURES = 60
_LEARNERS: dict[str, type[Learner]] = {
    "maskable-ppo": MaskablePPOLearner,
    "ppo": PPO,
    "mmd": MMD,
    "nfsp": NFSP,
}
_YARDSTICKS = ("memory", "expert")
"""Whom the curve measures against, where training has no opponent but the learner itself."""


class Progress(NamedTuple):
    steps: int
    steps_per_second: float
    win_share: float | None
    """In the latest training games, where the learner samples. None until a game against another
    agent has ended."""
    saved: bool
    """Whether a checkpoint has just been written."""


def train(
    config: Config,
    out: StrPath,
    *,
    resume: bool = False,
    overwrite: bool = False,
    progress: Callable[[Progress], object] | None = None,
) -> Policy:
    """Train with `config.algorithm` in the folder `out`, and return the policy that is saved there.

    It ends with `config.report_games` games against each scripted bot, for `results.json`.
    Ctrl-C and SIGTERM save a checkpoint, and then raise `KeyboardInterrupt`. If the loss stops
    being finite it raises `GoFishError`, and the last checkpoint stays as it was.

    Args:
        resume: go on from the folder's last whole checkpoint. `config` must be the run's own, but
            for `steps`, `device`, `threads` and how often and how well it is measured.
        overwrite: replace the run that the folder holds.
        progress: called after each rollout.
    """
    return train_and_report(config, out, resume, overwrite, progress).policy


def train_and_report(
    config: Config,
    out: StrPath,
    resume: bool,
    overwrite: bool,
    progress: Callable[[Progress], object] | None,
    measuring: Callable[[int], None] | None = None,
) -> FinalReport:
    """As `train`. `measuring` is called with each number of the report's games that has ended."""
    folder = RunFolder(out)
    if resume and overwrite:
        raise GoFishError("choose one of --resume and --overwrite")

    def check() -> None:
        folder.check_resumable(config) if resume else folder.check_free(overwrite)

    check()
    with _own_globals(config.threads):
        # Whatever can refuse the config does so before the folder is touched.
        fresh = None if resume else learner_for(config, None)
        with folder.held():
            check()
            saved = folder.last_checkpoint() if resume else None
            run = _Run(folder, fresh or learner_for(config, saved), saved[1] if saved else {})
            if overwrite:
                folder.clear()
            folder.describe(config)
            try:
                run.train(progress or (lambda _: None))
            except DivergedError as error:
                raise GoFishError(f"{error}. {run.what_is_kept()}") from None
            return report_on(folder.path, config, measuring, run.exploitability())


def learner_for(config: Config, saved: Saved | None) -> Learner:
    return _LEARNERS[config.algorithm](config, saved)


@dataclasses.dataclass
class _Tally:
    games: int = 0
    wins: float = 0.0


class _Run:
    def __init__(self, folder: RunFolder, learner: Learner, saved: dict[str, Any]) -> None:
        self._folder, self._learner, self._config = folder, learner, learner.config
        self._points = [Point(*point) for point in saved.get("curve", [])]
        self._began = time.perf_counter() - saved.get("seconds", 0.0)
        self._began_cpu = time.process_time() - saved.get("cpu_seconds", 0.0)
        main = learner.tables[: len(learner.config.main_rules)]  # the curve leaves out variants
        self._since_point = {table: _Tally() for table in main}
        self._recent = Standing()
        self._saved_steps = learner.steps
        self._solvable = True

    def what_is_kept(self) -> str:
        if not self._saved_steps:
            return "It had reached no checkpoint"
        return (
            f"{self._folder.path} keeps its last good checkpoint, from step {self._saved_steps:,}"
        )

    def exploitability(self) -> float | None:
        """The policy's as it is now, if the curve has it."""
        now = (self._learner.steps, curves.EXPLOITABILITY)
        return next((one.value for one in self._points if (one.steps, one.measure) == now), None)

    def train(self, progress: Callable[[Progress], object]) -> None:
        learner, config, path = self._learner, self._config, self._folder.path
        first_step, began = learner.steps, time.perf_counter()
        drawn = began
        if learner.steps >= config.steps:  # a kill may have come between the last two writes
            self._policy().save(path / POLICY_FILE)
        else:
            with best_effort():
                (path / runs.RESULTS_FILE).unlink(missing_ok=True)
        board = Board(path / runs.TENSORBOARD, first_step + 1)
        with contextlib.closing(board), _stop_requests() as stop:
            while learner.steps < config.steps and not stop.is_set():
                self._log(board, *learner.improve())
                last = learner.steps >= config.steps or stop.is_set()
                if saving := last or learner.has_passed(config.checkpoint_every):
                    self._checkpoint(board, measure=not stop.is_set())
                    if not last and time.perf_counter() - drawn > _SECONDS_BETWEEN_PICTURES:
                        curves.draw(path, self._points)
                        drawn = time.perf_counter()
                speed = (learner.steps - first_step) / (time.perf_counter() - began)
                share = self._recent.wins / self._recent.games if self._recent.games else None
                progress(Progress(learner.steps, speed, share, saving))
                if stop.is_set() and not saving:
                    self._checkpoint(board, measure=False)
            curves.write_table(path, self._points)
            curves.draw(path, self._points)
        if stop.is_set():
            raise KeyboardInterrupt

    def _log(self, board: Board, table: Table, outcome: Outcome) -> None:
        games, wins, figures = outcome
        self._recent.add(games, wins)
        if table not in self._since_point:
            return
        self._since_point[table].games += games
        self._since_point[table].wins += wins
        logged = {"train/win_share": wins / games} if games else {}
        for name, value in (logged | figures).items():
            board.add_scalar(
                self._tag(name, table.layout.rules.players), value, self._learner.steps
            )

    def _tag(self, name: str, players: int) -> str:
        return f"{name}/{players} players" if len(self._since_point) > 1 else name

    def _checkpoint(self, board: Board, measure: bool) -> None:
        policy = self._policy()
        for point in self._measure(policy) if measure else ():
            self._points.append(point)
            tag = self._tag(f"curve/{point.measure}", point.players)
            board.add_scalar(tag, point.value, point.steps)
        tensors, about = self._learner.state()
        about |= self._cost() | {"curve": self._points, "policy": policy.metadata()}
        self._folder.save_checkpoint(tensors, about)
        self._saved_steps = self._learner.steps
        finished = self._learner.steps >= self._config.steps
        with contextlib.nullcontext() if finished else best_effort():
            policy.save(self._folder.path / POLICY_FILE)
        curves.write_table(self._folder.path, self._points)
        board.flush()

    def _cost(self) -> dict[str, float]:
        return {
            "seconds": round(time.perf_counter() - self._began, 1),
            "cpu_seconds": round(time.process_time() - self._began_cpu, 1),
        }

    def _policy(self) -> Policy:
        about = {"algorithm": self._learner.NAME, "steps": self._learner.steps, **self._cost()}
        about |= {"config": self._config.to_table(), "versions": runs.versions()}
        return self._learner.policy(self._config.sample, provenance=about)

    def _measure(self, policy: Policy) -> Iterator[Point]:
        config, seconds = self._config, self._cost()["seconds"]
        for table, tally in self._since_point.items():
            rules, league = table.layout.rules, table.league
            where = (self._learner.steps, seconds, rules.players)
            if tally.games:
                yield Point(*where, curves.TRAINING, tally.wins / tally.games, tally.games)
            if tally.games and config.league:
                yield Point(*where, curves.RATING, league.rating(), tally.games)
            tally.games, tally.wins = 0, 0.0
            agents = league.opponents.values() or [load(bot) for bot in _YARDSTICKS]
            for agent in agents if config.curve_games else ():
                met = evaluate(
                    policy, agent, rules, config.curve_games, TUNING_SEED, config.threads
                )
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


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C or SIGTERM into a flag, so that no update is cut in half."""
    stop = threading.Event()

    def request(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {number: signal.signal(number, request) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
