"""Measuring one agent against others."""

import itertools
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from gofish_agents.agent import Agent, label
from gofish_agents.evaluation import unfinished
from gofish_agents.evaluation.arena import Arena, Outcomes, deals_at_once, outcomes_of
from gofish_agents.evaluation.results import Result, Totals
from gofish_agents.loading import AgentLike, load, own_rules
from gofish_agents.play.packing import is_compiled
from gofish_agents.pool import listed_opponents, load_opponents, members_of
from gofish_agents.text_agent import TextAgent
from gofish_env import GameRecord, GoFishError, Rules
from gofish_env.io import StrPath, as_count, as_flag, as_seed
from gofish_env.jit import as_threads, run_all
from gofish_env.records import is_taken, recording
from gofish_env.rules import RulesLike, as_rules, changes_from, check_options

MAX_GAMES = 10**12
MAX_GAMES_BY_DEAL = 10**8

_DEALS_KEPT = 32
"""A thread holds at most this many deals whole while they wait to be recorded."""

Progress = Callable[[int], object]
Keep = Callable[[GameRecord], object]


def evaluate(
    agent: AgentLike,
    vs: AgentLike | Sequence[AgentLike] = "memory",
    rules: RulesLike | None = None,
    games: int = 10_000,
    seed: int = 0,
    threads: int = 1,
    *,
    record: StrPath | None = None,
    overwrite: bool = False,
    by_deal: bool = False,
    same_agents: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Play each deal once from every seat, and measure `agent`.

    An agent's own error is raised as it is. If it is one that may pass, such as a lost connection,
    the finished deals are kept, and the same call goes on from them if no agent has changed.

    Args:
        vs: one opponent for all the other seats, or one for each, clockwise from the agent.
        rules: a `Rules`, a preset or a file. By default they are those of the first trained model
            among the agent and its opponents, and otherwise `classic`.
        games: how many to play, rounded up so that every deal is played from every seat.
        seed: the same seed gives the same deals to any agents, at any number of threads.
        record: a file for every game's record, in the order of the deals.
        overwrite: replace that file, which is otherwise refused if it holds anything.
        by_deal: keep each deal's win share, as `Result.by_deal`.
        same_agents: go on from any kept deals even if an agent's code or settings have changed,
            because you know that it plays as it did.
        progress: called with the number of games just finished.
        **options: any field of `Rules`.

    Example:
        ```python
        result = evaluate("expert", vs="memory", players=4, games=2000)
        print(result.win_share, result.ci95)
        ```
    """
    check_options(options, evaluate)
    given = [agent, *listed_opponents(vs)]
    player, *opponents = map(load, given)
    rules = as_rules(own_rules(player, *opponents) if rules is None else rules, **options)
    agents = [load(player, rules), *load_opponents(opponents, rules)]
    by_deal = as_flag("by_deal", by_deal)
    games = as_count("games", games, 1, MAX_GAMES_BY_DEAL if by_deal else MAX_GAMES)
    evaluation = _Evaluation(agents, rules, games, as_seed(seed), as_threads(threads), progress)
    if by_deal:
        evaluation.totals.by_deal = np.empty(evaluation.deals)
    settings = (rules, games, seed, by_deal)
    same_agents = as_flag("same_agents", same_agents)
    call = unfinished.Call(given, agents[: len(given)], settings, same_agents)
    if evaluation.calls_python:
        call.take_fingerprints()
    if record is None:
        evaluation.play_in_memory(call)
    else:
        evaluation.play_into(record, call, as_flag("overwrite", overwrite))
    return evaluation.result()


class _Evaluation:
    """This plays the deals that its totals do not yet hold, and counts them in order."""

    def __init__(
        self,
        agents: list[Agent],
        rules: Rules,
        games: int,
        seed: int,
        threads: int,
        progress: Progress | None,
    ) -> None:
        first = agents[0]
        if isinstance(first, TextAgent):  # where it meets itself, each side has its own counts
            other = first.with_own_counts()
            agents = [first, *(other if agent is first else agent for agent in agents[1:])]
        self.deals = -(-games // rules.players)
        self.totals = Totals(rules.players)
        self._agents = agents
        self._names = [label(agent) for agent in agents]
        self._rules = rules
        self._seed = seed
        members = [member for agent in agents for member in members_of(agent)]
        self._threads = threads if all(member.thread_safe for member in members) else 1
        self.calls_python = not all(map(is_compiled, members))
        self._progress = progress
        self._resumed_games = 0

    def play_in_memory(self, call: unfinished.Call) -> None:
        """Play every deal, going on from any that this process has kept for the same call."""
        self.totals = unfinished.take_from_memory(call) or self.totals
        try:
            self._play(None)
        except BaseException as error:
            if self._keeps_deals_after(error):
                unfinished.keep_in_memory(call, self.totals)
                error.add_note(self._kept_note("memory"))
            raise

    def play_into(self, record: StrPath, call: unfinished.Call, overwrite: bool) -> None:
        """Play and record every deal, going on from any that are kept beside the file."""
        settings = {
            "agents": self._names,
            "rules": changes_from("classic", self._rules),
            "seed": self._seed,
            "deals": self.deals,
        }
        file = unfinished.UnfinishedFile(record, call, settings)
        _check_free(record, overwrite)
        with recording(record) as write, tempfile.TemporaryFile("w+", encoding="ascii") as spare:

            def keep(one: GameRecord) -> None:
                write(one)
                if self.calls_python:
                    print(one.to_line(), file=spare)

            kept, answers = file.read(overwrite)
            self._count_kept(kept, keep)
            self.totals.answers.update(answers)
            try:
                self._play(keep)
            except BaseException as error:
                if self._keeps_deals_after(error):
                    spare.seek(0)
                    lines = itertools.islice(spare, self.totals.games)
                    file.write(map(GameRecord.from_line, lines), self.totals.answers)
                    error.add_note(self._kept_note(file.path))
                raise
            _check_free(record, overwrite)  # another evaluation may have written it meanwhile
        file.path.unlink(missing_ok=True)

    def result(self) -> Result:
        """Return what has been measured."""
        untrained = [label(one) for one in self._agents if not one.is_trained_for(self._rules)]
        return self.totals.result(
            self._names[0],
            tuple(self._names[1:]),
            self._rules,
            self._seed,
            untrained=tuple(dict.fromkeys(untrained)),
            resumed_games=self._resumed_games,
        )

    def _count_kept(self, records: Iterable[GameRecord], keep: Keep) -> None:
        """Count and record again the whole deals among some records."""
        for deal in zip(*[iter(records)] * self._rules.players, strict=False):
            self.totals.add(outcomes_of([record.game() for record in deal]))
            for record in deal:
                keep(record)

    def _play(self, keep: Keep | None) -> None:
        self._resumed_games = self.totals.games
        if self._progress and self._resumed_games:
            self._progress(self._resumed_games)
        batch = min(deals_at_once(self._agents), -(-self.deals // self._threads))
        if keep:
            batch = min(batch, _DEALS_KEPT)
        arenas = [
            Arena(self._rules, self._agents, self._seed, batch, keep_games=keep is not None)
            for _ in range(min(self._threads, self.deals))
        ]

        def play(job: tuple[Arena, int]) -> Outcomes:
            arena, first = job
            return arena.play(first, min(batch, self.deals - first))

        while self.totals.deals < self.deals:
            answered = _answers(self._agents)
            played_before = self.totals.games
            jobs = list(zip(arenas, range(self.totals.deals, self.deals, batch), strict=False))
            for arena, outcomes in zip(arenas, run_all(play, jobs), strict=False):
                if keep:
                    self._record(arena, keep)
                self.totals.add(outcomes)
            self.totals.answers += _answers(self._agents) - answered
            if self._progress:
                self._progress(self.totals.games - played_before)

    def _record(self, arena: Arena, keep: Keep) -> None:
        for index, (game, seat) in enumerate(arena.games()):
            deal = self.totals.deals + index // self._rules.players
            names = self._names[-seat:] + self._names[:-seat]
            keep(GameRecord.of(game, names, {"seed": self._seed, "deal": deal, "seat": seat}))

    def _keeps_deals_after(self, error: BaseException) -> bool:
        if not (self.calls_python and self.totals.deals):
            return False
        return unfinished.is_worth_keeping(error, self._agents)

    def _kept_note(self, where: object) -> str:
        return (
            f"{self.totals.games:,} of {self.deals * self._rules.players:,} games are kept in "
            f"{where}. The same call goes on from them."
        )


def _check_free(record: StrPath, overwrite: bool) -> None:
    if not overwrite and is_taken(record):
        raise GoFishError(f"{record} already exists: choose another name, or pass overwrite=True")


def _answers(agents: Sequence[Agent]) -> Counter[str]:
    """Return what the text agents have counted so far, by the names of `Result`'s fields."""
    counts: Counter[str] = Counter()
    for agent in {one for one in agents if isinstance(one, TextAgent)}:
        side = "" if agent is agents[0] else "vs_"
        counts.update({f"{side}answers": agent.answers, f"{side}bad_answers": agent.bad_answers})
    return counts
