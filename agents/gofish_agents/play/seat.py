"""An agent at a `Game` or a `Batch` that its caller steps.

The caller may skip the agent's turns, ask twice, or bring another game. So each ask first checks
that the seat's state belongs to this position, and otherwise catches it up.
"""

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent, check_turn
from gofish_agents.bots.bot import Cheater
from gofish_agents.play import seating
from gofish_agents.play.packing import is_compiled, pack_players
from gofish_agents.play.seated_agent import FORFEITS, Indices, Place, SeatedAgent
from gofish_agents.scoring import Probs, ScoringAgent, draw
from gofish_env import FORFEIT, Batch, Game, GoFishError, Rules, View
from gofish_env.checks import why_illegal
from gofish_env.core import engine
from gofish_env.core.state import Records
from gofish_env.episodes import RAISE, first_refused
from gofish_env.game import Forfeit
from gofish_env.jit import Array, jit, random_streams

_NO_GAME = np.iinfo(np.int64).min


class Seat:
    """A `Seat` asks an agent for the move of whichever seat has the turn in a `Game`.

    Args:
        agent: an agent that fits the game's rules, as `load(agent, rules)` gives.
        alone: whether nothing else uses this agent, which plays one seat. It is then never copied.
    """

    def __init__(self, agent: Agent, alone: bool = False) -> None:
        self.agent = agent
        self._alone = alone
        self._keeps_nothing = _is_compiled_with_no_state(agent)
        self._followed: _FollowedSeats | None = None

    def action(self, game: Game, rng: np.random.Generator) -> int | Forfeit:
        """Return a legal action, or `FORFEIT`. A bad answer raises `IllegalActionError`."""
        if isinstance(self.agent, Cheater):
            return self.agent.act_on_game(game, rng)
        view = game.view(game.turn)
        if self._keeps_nothing:
            return self.agent.act(view, rng)
        check_turn(view)
        if self._followed is None or self._followed.rules != game.rules:
            self._followed = _FollowedSeats(self.agent, game.rules, 1, self._alone)
        (action,) = self._followed.answers(game, [0], [view], rng)
        if action == FORFEITS:
            return FORFEIT
        if not self.agent.plays_by_scores:
            self._followed.check(game.arrays[0], np.array([action]))
        return action

    def probabilities(self, game: Game) -> Probs:
        """Return the probability of each action, which changes nothing about later asks."""
        seated = SeatedAgent(self.agent, game.rules, 1)
        player = seated.start_player((0, game.turn), np.random.default_rng(0), game)
        return player.probabilities(game.view(game.turn))


def _is_compiled_with_no_state(agent: Agent) -> bool:
    """Tell whether an agent has nothing to keep between asks, and gives only legal actions."""
    return is_compiled(agent) and not (isinstance(agent, ScoringAgent) and agent.has_state)


class _FollowedSeats:
    """This keeps each seat's latest view, to tell whether its player is up to date."""

    def __init__(self, agent: Agent, rules: Rules, games: int, alone: bool = False) -> None:
        self.rules = rules
        self.seated = SeatedAgent(agent, rules, games, alone)
        self._latest: dict[Place, View] = {}
        self._unasked: dict[Place, Agent] = {}
        self._is_copied = agent.one_game_at_a_time and not alone
        may_keep_notes = agent.one_game_at_a_time or agent.has_own_for_game
        self._must_follow = may_keep_notes and not self.seated.policy

    def answers(
        self, source: Game | Batch, indices: list[int], views: list[View], rng: np.random.Generator
    ) -> list[int]:
        places = [(index, view.seat) for index, view in zip(indices, views, strict=True)]
        for place, view in zip(places, views, strict=True):
            self._bring_up_to_date(place, view, source, rng)
            self._latest[place] = view
        return self.seated.answers(places, views, [rng] * len(views))

    def _bring_up_to_date(
        self, place: Place, view: View, source: Game | Batch, rng: np.random.Generator
    ) -> None:
        latest = self._latest.get(place)
        unasked = self._unasked.pop(place, None)
        if latest is not None and (not self._must_follow or view.follows(latest)):
            return
        is_repeated = self._is_copied and view == latest
        if not (is_repeated and unasked):
            game = source if isinstance(source, Game) else source.game(place[0])
            unasked = self.seated.start_player(place, rng, game)
        if is_repeated:  # ask a copy, so that a further repeat need not catch up again
            self._unasked[place] = unasked
            self.seated.players[place] = unasked.for_game()

    def check(self, games: Records, actions: NDArray[np.int64]) -> None:
        if (bad := first_refused(games, actions, RAISE)) >= 0:
            raise self.seated.named_in(why_illegal(self.rules, games[bad], int(actions[bad])))


class BatchSeats:
    """`BatchSeats` does as `Seat` does, for every game of one `Batch`.

    It never holds the batch, so that it can be kept for exactly as long as the batch lives.
    """

    def __init__(self, agent: Agent, batch: Batch) -> None:
        self._agent = agent
        self._followed = _FollowedSeats(agent, batch.rules, batch.games)
        self._seated = self._followed.seated
        policy = self._seated.policy
        self._layout = policy.layout(batch.rules) if policy else None
        self._has_state = bool(policy and policy.has_state)
        self._keeps_nothing = _is_compiled_with_no_state(agent)
        self._slots = np.zeros(1, seating.SLOT)
        self._packed = pack_players([agent], batch.rules)
        # A game is known by the batch's clock at its deal.
        self._state_is_from = np.full((batch.games, batch.rules.players), _NO_GAME)
        self._seen_from_deal = np.full(batch.games, _NO_GAME)
        self._asked_at = _NO_GAME
        self._probs = np.zeros((0, 0))

    def actions(self, batch: Batch, rng: np.random.Generator) -> NDArray[np.int64]:
        """Return a legal action for each game, in the engine's numbers, and 0 if it is over."""
        games, logs, _, _ = batch.engine_state(self._layout)
        actions = np.zeros(batch.games, np.int64)
        if self._keeps_nothing:
            key = int(rng.integers(2**63))
            _decide_all(games, logs, *self._packed, key, self._slots, actions)
            return actions
        live = np.flatnonzero(games["public"]["over"] == 0)
        if not len(live):
            return actions
        if self._seated.policy:
            actions[live] = draw(self._probabilities(batch, live), rng.random(len(live)))
            return actions
        views = [batch.view(index) for index in live.tolist()]
        actions[live] = self._followed.answers(batch, live.tolist(), views, rng)
        if (actions == FORFEITS).any():
            raise GoFishError(
                f"agent {self._agent.name} forfeited, which a Batch's games cannot: use a Game or "
                'an environment, or give a TextAgent on_bad_answer="random"'
            )
        self._followed.check(games, actions)
        return actions

    def _probabilities(self, batch: Batch, live: Indices) -> Probs:
        games, logs, dealt_at, clock = batch.engine_state()
        seats = games["public"]["turn"][live].astype(np.intp)
        if not self._has_state:
            return self._seated.probabilities(games, logs, live, seats)
        if clock == self._asked_at and len(self._probs) == len(live):
            return self._probs  # a state moves on once for each ask, however often we are asked
        if clock != self._asked_at + 1:  # there were steps that we did not see
            self._state_is_from[:] = _NO_GAME
            self._seen_from_deal[:] = _NO_GAME
        self._seen_from_deal[dealt_at == clock] = clock
        new = self._state_is_from[live, seats] != dealt_at[live]
        self._seated.start_states(live[new], seats[new])
        late = new & (self._seen_from_deal != dealt_at)[live]
        for index, seat in zip(live[late].tolist(), seats[late].tolist(), strict=True):
            self._seated.catch_up_state((index, seat), batch.game(index))
        self._state_is_from[live, seats] = dealt_at[live]
        self._probs = self._seated.probabilities(games, logs, live, seats)
        self._asked_at = clock
        return self._probs


@jit
def _decide_all(
    games: Array,
    logs: Array,
    players: Array,
    networks: Array,
    key: int,
    slots: Array,
    actions: Array,
) -> None:
    slot = slots[0]
    for index in range(len(games)):
        game = games[index]
        if not game.public.over:
            slot.choice.stream.state = random_streams.start(key, index, 0)
            target, want = seating.decide(game, logs[index], players[0], slot, networks)
            actions[index] = engine.to_action(game.public, game.public.turn, target, want)
