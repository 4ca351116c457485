"""Measuring one agent against others, on deals that no environment ever uses."""

import contextlib
import dataclasses
import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent, label
from gofish_agents.bots import Bot
from gofish_agents.evaluation.results import BOOKS, SHARE, STALLED, WHOLE_WIN, Result, Totals
from gofish_agents.loading import AgentLike, load, own_rules
from gofish_agents.play import seating
from gofish_agents.play.packing import is_compiled
from gofish_agents.play.seated_games import SeatedGames
from gofish_agents.pool import load_opponents
from gofish_agents.scoring import ScoringAgent
from gofish_agents.text_agent import TextAgent
from gofish_env import Game, GameRecord, GoFishError, Rules
from gofish_env.core import engine
from gofish_env.core.state import places_between
from gofish_env.game import game_at
from gofish_env.io import StrPath, as_count, as_flag, as_seed
from gofish_env.jit import Array, Arrays, as_threads, jit, random_streams, run_all
from gofish_env.records import is_taken, recording
from gofish_env.rules import RulesLike, as_rules, check_options

MAX_GAMES, MAX_GAMES_BY_DEAL = 10**12, 10**8
_DEALS_KEPT = 32
"""The most deals that a thread holds whole while it waits to record them."""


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
    progress: Callable[[int], object] | None = None,
    **options: Any,
) -> Result:
    """Play each deal once from every seat, and measure `agent`.

    Args:
        vs: one opponent for all the other seats, or one for each, clockwise from the agent.
        rules: a `Rules`, a preset or a file. By default a policy's own, and otherwise `classic`.
        games: how many to play, rounded up so that every deal is played from every seat.
        seed: the same seed gives the same deals to any agents, at any number of threads.
        record: a file for every game's record, in the order of the deals.
        overwrite: replace that file, which is otherwise refused if it holds anything.
        by_deal: keep each deal's win share, as `Result.by_deal`.
        progress: called with the number of games just finished.
        **options: any field of `Rules`.
    """
    check_options(options, evaluate)
    player = load(agent)
    rules = as_rules(own_rules(player) if rules is None else rules, **options)
    agents = [load(player, rules), *load_opponents(vs, rules)]
    if isinstance(agents[0], TextAgent):  # where it meets itself, each side has its own counts
        twin = agents[0].counted_apart()
        agents[1:] = [twin if one is agents[0] else one for one in agents[1:]]
    most = MAX_GAMES_BY_DEAL if (by_deal := as_flag("by_deal", by_deal)) else MAX_GAMES
    deals = -(-as_count("games", games, 1, most) // rules.players)
    shares, counted_before = np.empty(deals) if by_deal else None, _answers(agents)
    _check_free(record, overwrite)
    seed, threads = as_seed(seed), as_threads(threads)
    if not all(agent.thread_safe for agent in agents):
        threads = 1
    totals, names = Totals(rules.players), [label(agent) for agent in agents]
    batch = min(_deals_at_once(agents) if record is None else _DEALS_KEPT, -(-deals // threads))
    firsts = iter(range(0, deals, batch))
    changed, stop = threading.Condition(), threading.Event()

    def count(arena: Arena, first: int, outcomes: NDArray[np.int64]) -> None:
        if keep:  # threads take turns, so that the file is the same at any number of them
            changed.wait_for(lambda: totals.deals == first or stop.is_set())
            for index, (game, seat) in enumerate(arena.games()):
                about = {"seed": seed, "deal": first + index // rules.players, "seat": seat}
                keep(GameRecord.of(game, names[-seat:] + names[:-seat], about))
        totals.add(outcomes)
        if shares is not None:
            shares[first : first + batch] = outcomes[SHARE].mean(axis=1) / WHOLE_WIN
        if progress:
            progress(outcomes[SHARE].size)

    def work(_: int) -> None:
        try:
            arena = Arena(rules, agents, seed, batch, keep_games=keep is not None)
            for first in itertools.takewhile(lambda _: not stop.is_set(), firsts):
                outcomes = arena.play(first, min(batch, deals - first))
                with changed:
                    count(arena, first, outcomes)
                    changed.notify_all()
        except BaseException:
            stop.set()
            with changed:
                changed.notify_all()
            raise

    with contextlib.nullcontext() if record is None else recording(record) as keep:
        run_all(work, range(threads))
        _check_free(record, overwrite)  # another evaluation may have written it meanwhile
    result = totals.result(names[0], tuple(names[1:]), rules, seed)
    counts: dict[str, Any] = {**(_answers(agents) - counted_before)}
    return dataclasses.replace(result, by_deal=shares, **counts)


def _check_free(record: StrPath | None, overwrite: object) -> None:
    if record is not None and not as_flag("overwrite", overwrite) and is_taken(record):
        raise GoFishError(f"{record} already exists: choose another name, or pass overwrite=True")


def _answers(agents: Sequence[Agent]) -> Counter[str]:
    """What the text agents have counted so far, by the names of `Result`'s fields."""
    counts: Counter[str] = Counter()
    for agent in {one for one in agents if isinstance(one, TextAgent)}:
        side = "" if agent is agents[0] else "vs_"
        counts.update({f"{side}answers": agent.answers, f"{side}bad_answers": agent.bad_answers})
    return counts


def _deals_at_once(agents: Sequence[Agent]) -> int:
    """Enough to hide Python's overhead, and few enough for progress and Ctrl-C to be prompt."""
    if all(map(is_compiled, agents)):
        return 256 if any(isinstance(agent, ScoringAgent) for agent in agents) else 4096
    return 512 if all(is_compiled(one) or isinstance(one, ScoringAgent) for one in agents) else 32


class Arena:
    """Plays up to `deals` deals at a time. `agents[0]` takes every seat in turn, with the others
    clockwise from it. With `keep_games`, `games` gives those just played."""

    def __init__(
        self, rules: Rules, agents: Sequence[Agent], seed: int, deals: int, keep_games: bool = False
    ) -> None:
        # Compiled agents play game after game in one slot, which stays in the processor's cache.
        one_slot = all(map(is_compiled, agents)) and not keep_games
        self._seated = SeatedGames(
            rules, 1 if one_slot else deals * rules.players, 1, 0, keep_games
        )
        blind = all(isinstance(agent, Bot) and not agent._reads_knowledge for agent in agents)
        self._seated.games["public"]["unwatched"] = one_slot and blind
        distinct = list({id(agent): agent for agent in agents}.values())
        self._seated.seat(distinct)
        self._order = np.array([[id(one) for one in distinct].index(id(agent)) for agent in agents])
        self._seated.slots["deals"]["key"] = random_streams.key(
            seed, random_streams.Purpose.EVALUATION_DEALS
        )
        self._seated.slots["agent_key"] = random_streams.key(
            seed, random_streams.Purpose.EVALUATION_AGENTS
        )
        self._played = 0

    def play(self, first_deal: int, deals: int) -> NDArray[np.int64]:
        """The outcomes of some deals, shaped [columns, deals, the first agent's seat]."""
        players, slots = self._seated.rules.players, self._seated.slots
        self._played = deals * players
        slots["deals"]["game"] = first_deal * players + np.arange(len(slots))
        outcomes = np.empty((3, self._played), np.int64)
        self._seated.run(_play, self._order, first_deal * players, outcomes)
        return outcomes.reshape(3, deals, players)

    def games(self) -> Iterator[tuple[Game, int]]:
        """Each game of the last `play`, with the first agent's seat in it."""
        seated = self._seated
        for index in range(self._played):
            game = game_at(seated.rules, seated.games, seated.logs, index)
            yield game, int(seated.slots["seat"][index])


@jit
def _play(
    start: int, stop: int, resumed: bool, seated: Arrays, order: Array, first: int, outcomes: Array
) -> int:
    """Game `g` is deal `g // players`, with the first agent in seat `g % players`."""
    games, logs, room, slots, players, networks = seated
    waiting = 0
    for index in range(start, stop):
        game, log, slot = games[index], logs[index], slots[index]
        public, deals = game.public, slot.deals
        while deals.game < first + outcomes.shape[1]:
            if not slot.waiting:
                deal, slot.seat = deals.game // public.players, deals.game % public.players
                if slot.seat == 0 or len(slots) > 1:  # otherwise the deck is still in place
                    engine.shuffle(game, random_streams.start(deals.key, 0, deal))
                slot.choice.stream.state = random_streams.start(slot.agent_key, 0, deals.game)
                for seat in range(public.players):
                    slot.players[seat] = order[places_between(public, slot.seat, seat)]
                slot.has_state = 0
                engine.deal(game, log, public.players - 1)
            slot.waiting = not (
                seating.play(game, log, room, slot, players, networks) and public.over
            )
            if slot.waiting:
                waiting += 1
                break
            won, winners = engine.result(public, slot.seat)
            outcomes[SHARE, deals.game - first] = won * WHOLE_WIN // winners
            outcomes[BOOKS, deals.game - first] = public.books[slot.seat]
            outcomes[STALLED, deals.game - first] = engine.stalled(public)
            deals.game += len(slots)
    return waiting
