"""Playing evaluation's deals, which no environment ever uses, once from every seat."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.bots import Bot
from gofish_agents.evaluation.results import BOOKS, ENDING, FORFEITED, SHARE, STALLED, VS_FORFEITED
from gofish_agents.play import seating
from gofish_agents.play.packing import is_compiled
from gofish_agents.play.seated_games import SeatedGames, quick_kernels
from gofish_agents.pool import members_of
from gofish_env import Game, Rules
from gofish_env.core import engine
from gofish_env.core.state import places_between
from gofish_env.game import game_at
from gofish_env.jit import Array, Arrays, jit, random_streams
from gofish_env.jit.random_streams import Purpose

Outcomes = NDArray[np.int64]
"""Outcomes are shaped [columns, deals, the first agent's seat]. `results` names the columns."""


def deals_at_once(agents: Sequence[Agent]) -> int:
    """Choose enough deals to hide Python's overhead, and few enough for Ctrl-C to be prompt."""
    agents = [member for agent in agents for member in members_of(agent)]
    if all(map(is_compiled, agents)):
        return 256 if any(agent.plays_by_scores for agent in agents) else 4096
    if _playing_alone(agents):
        return 4  # they are played in turn, so an error would lose those already finished
    return 512 if all(is_compiled(agent) or agent.plays_by_scores for agent in agents) else 32


def _playing_alone(agents: Sequence[Agent]) -> list[Agent]:
    """Find the agents that will play every game themselves, one game after another.

    That is exactly how such an agent would play alone, and needs no copy of it. It is not possible
    for one that has several seats, and would be slow beside one that is asked in batches.
    """
    if any(agent.plays_in_batches and not is_compiled(agent) for agent in agents):
        return []
    objects = [id(agent.unwrapped) for agent in agents]
    return [
        agent
        for agent in agents
        if agent.one_game_at_a_time and objects.count(id(agent.unwrapped)) == 1
    ]


class Arena:
    """An `Arena` gives `agents[0]` every seat in turn, with the others clockwise from it.

    Args:
        deals: the most that one call of `play` may ask for.
        keep_games: whether `games` is to give the games that were just played.
    """

    def __init__(
        self, rules: Rules, agents: Sequence[Agent], seed: int, deals: int, keep_games: bool = False
    ) -> None:
        choices = [members_of(agent) for agent in agents]
        agents = [member for members in choices for member in members]
        distinct = list({id(agent): agent for agent in agents}.values())
        places = {id(agent): place for place, agent in enumerate(distinct)}
        alone = [places[id(agent)] for agent in _playing_alone(agents)]
        # Compiled agents play game after game in one slot, which stays in the processor's cache.
        only_compiled = all(map(is_compiled, agents)) and not keep_games
        slots = 1 if alone or only_compiled else deals * rules.players
        self._seated = seated = SeatedGames(rules, slots, 1, 0, keep_games)
        blind = all(isinstance(agent, Bot) and not agent.reads_knowledge for agent in agents)
        seated.games["public"]["unwatched"] = only_compiled and blind
        seated.seat(distinct, alone)
        seated.slots["deals"]["key"] = random_streams.key(seed, Purpose.EVALUATION_DEALS)
        seated.slots["agent_key"] = random_streams.key(seed, Purpose.EVALUATION_AGENTS)
        self._order = (
            np.array([places[id(agent)] for agent in agents]),
            np.cumsum([0, *map(len, choices)]),
        )
        self._keep_games = keep_games
        self._games: list[tuple[Game, int]] = []

    def play(self, first_deal: int, deals: int) -> Outcomes:
        """Play some deals, and return their outcomes."""
        seated = self._seated
        players = seated.rules.players
        first = first_deal * players
        end = first + deals * players
        seated.slots["deals"]["game"] = first + np.arange(len(seated.slots))
        outcomes = np.empty((3, deals * players), np.int64)
        self._games = []
        # A game that is to be kept must be copied before the next takes its slot.
        at_once = len(seated.slots) if self._keep_games else end - first
        for start in range(first, end, at_once):
            stop = min(start + at_once, end)
            seated.run(_PLAY[seated.has_networks], self._order, first, stop, outcomes)
            if self._keep_games:
                self._games += [
                    (game_at(seated.rules, seated.games, seated.logs, index), number % players)
                    for index, number in enumerate(range(start, stop))
                ]
        return outcomes.reshape(3, deals, players)

    def games(self) -> list[tuple[Game, int]]:
        """Return each game of the last `play`, with the first agent's seat in it."""
        return self._games


def outcomes_of(games: Sequence[Game]) -> Outcomes:
    """Return the outcomes of one deal, from its finished games in the order of the seats."""
    outcomes = np.empty((3, len(games)), np.int64)
    for seat, game in enumerate(games):
        _write_outcome(game.arrays[0], 0, seat, outcomes, seat)
    return outcomes[:, None]


def _play(
    start: int,
    stop: int,
    resumed: bool,
    seated: Arrays,
    order: Arrays,
    first: int,
    end: int,
    outcomes: Array,
) -> int:
    """Play the games before `end`. Game `g` is deal `g // players` from seat `g % players`.

    `order` is (members, starts). The seat `n` places from the first agent's is drawn for one of the
    players in `members[starts[n] : starts[n + 1]]`.
    """
    members, starts = order
    games, logs, room, slots, players, networks = seated
    waiting = 0
    for index in range(start, stop):
        game = games[index]
        public = game.public
        log = logs[index]
        slot = slots[index]
        deals = slot.deals
        while deals.game < end:
            if not slot.waiting:
                deal, slot.seat = divmod(deals.game, public.players)
                if slot.seat == 0 or len(slots) > 1:  # otherwise the deck is still in place
                    engine.shuffle(game, random_streams.start(deals.key, 0, deal))
                slot.choice.stream.state = random_streams.start(slot.agent_key, 0, deals.game)
                for seat in range(public.players):
                    places = places_between(public, slot.seat, seat)
                    member = starts[places]
                    count = starts[places + 1] - starts[places]
                    if count > 1:
                        member += int(random_streams.uniform(slot.choice.stream) * count)
                    slot.players[seat] = members[member]
                slot.has_state = 0
                engine.deal(game, log, public.players - 1)
            slot.waiting = not (
                seating.play(game, log, room, slot, players, networks) and public.over
            )
            if slot.waiting:
                waiting += 1
                break
            _write_outcome(games, index, slot.seat, outcomes, deals.game - first)
            deals.game += len(slots)
    return waiting


_PLAY = quick_kernels(_play)


@jit
def _write_outcome(games: Array, index: int, seat: int, outcomes: Array, column: int) -> None:
    public = games[index].public
    outcomes[SHARE, column] = seating.share_of_win(public, seat)
    outcomes[BOOKS, column] = public.books[seat]
    outcomes[ENDING, column] = STALLED if engine.stalled(public) else 0
    if public.forfeited:
        outcomes[ENDING, column] = FORFEITED if public.turn == seat else VS_FORFEITED
