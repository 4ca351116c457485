"""OpenSpiel's policies and bots as agents.

They act on a whole state, secrets included, so each is shown a state sampled from the seat's view.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent, check_turn
from gofish_agents.fitting import rules_not_recorded
from gofish_env import GoFishError, Rules, View
from gofish_env.errors import brief
from gofish_env.openspiel import GoFishGame, GoFishState

# isort: split
# Without the extra, the import above has already said what to install.
import pyspiel
from open_spiel.python.policy import Policy


def as_openspiel_agent(players: Any) -> Agent:
    """Make an agent of a policy or a bot for the game `gofish`, or of a list of one per player.

    Player 0 is whichever seat is on the dealer's left.
    """
    each = list(players) if isinstance(players, list | tuple) else [players]
    if each and all(isinstance(player, Policy | pyspiel.Policy) for player in each):
        return _Policies(each)
    if each and all(isinstance(player, pyspiel.Bot) for player in each):
        return _Bots(each)
    raise GoFishError(
        f"{brief(players)} is not an OpenSpiel policy or bot, nor a list of policies or of bots. "
        "Pass a solver's average_policy(), or wrap RL agents in JointRLAgentPolicy"
    )


class _Players(Agent):
    def __init__(self, players: Sequence[Any]) -> None:
        self.players = players
        self.name = type(players[0]).__name__
        # Python policies keep their game as `game`, and Python search bots as `_game`.
        games = [getattr(one, "game", None) or getattr(one, "_game", None) for one in players]
        self._own_games = [game for game in games if isinstance(game, pyspiel.Game)]
        for game in self._own_games:
            if not isinstance(game, GoFishGame):
                raise GoFishError(f"{self.name} is for OpenSpiel's game {game}, not for gofish")

    def own_rules(self) -> Rules | None:
        return self._own_games[0].rules if self._own_games else None

    def for_rules(self, rules: Rules) -> Agent:
        self._game_for(rules)
        return self

    def for_game(self) -> Agent:
        """OpenSpiel's players are shown a whole state at each ask, so all games share them."""
        return self

    def _game_for(self, rules: Rules) -> GoFishGame:
        for game in self._own_games:
            if not game.plays(rules):
                raise GoFishError(f"{self.name} plays the rules {game.rules}, not {rules}")
        if len(self.players) not in (1, rules.players):
            raise GoFishError(
                f"give one policy or bot for all players, or one for each of the {rules.players}, "
                f"not {len(self.players)}"
            )
        for number in range(rules.players):
            if not _plays_as(self._player(number), number):
                raise GoFishError(
                    f"{self.name} does not play as player {number}: pass a list of one for each "
                    "player to gofish_agents.foreign.openspiel.as_openspiel_agent"
                )
        return self._own_games[0] if self._own_games else _game_of(rules)

    def _player(self, number: int) -> Any:
        return self.players[number % len(self.players)]


@functools.lru_cache(maxsize=8)
def _game_of(rules: Rules) -> GoFishGame:
    return GoFishGame(rules)


def _plays_as(player: Any, number: int) -> bool:
    """Policies list their players, but bots and best responses name their one privately."""
    numbers = getattr(player, "player_ids", getattr(player, "_player_id", None))
    return numbers is None or number in np.atleast_1d(numbers)


class _Policies(_Players):
    def own_rules(self) -> Rules | None:
        """Refuse to guess for a C++ policy, which in another game may fall back on random play."""
        if not self._own_games:
            raise rules_not_recorded(self)
        return super().own_rules()

    def probabilities(self, view: View) -> NDArray[np.float64]:
        check_turn(view)
        game = self._game_for(view.rules)
        legal = view.legal_actions()
        probs = np.zeros(view.rules.num_actions)
        if len(legal) == 1:
            probs[legal] = 1
            return probs
        # A fixed seed makes even a policy that reads hidden cards a function of the view.
        stated = self._stated(game.sample_state(view, np.random.default_rng(0)))
        probs[legal] = [stated.get(action, 0) for action in legal]
        if probs.min() < 0 or not 0 < probs.sum() < np.inf:
            raise GoFishError(
                f"{self.name} gave {brief(stated)}, which are no probabilities for the legal "
                f"actions {legal}"
            )
        probs /= probs.sum()  # Deep CFR's softmax also covers the illegal actions
        return probs

    def _stated(self, state: GoFishState) -> dict[int, float]:
        try:
            if stated := self._player(state.current_player()).action_probabilities(state):
                return dict(stated)
            cause = None
        except (LookupError, pyspiel.SpielError) as error:
            cause = error
        raise GoFishError(
            f"{self.name} has no probabilities for {brief(state.information_state_string())}: "
            f"was it made for other rules than {state.get_game().rules}?"
        ) from cause

    def act(self, view: View, rng: np.random.Generator) -> int:
        return int(rng.choice(view.rules.num_actions, p=self.probabilities(view)))


class _Bots(_Players):
    def __init__(self, players: Sequence[Any]) -> None:
        super().__init__(players)
        for bot in players:
            if isinstance(bot, pyspiel.ISMCTSBot | pyspiel.MCTSBot):
                raise GoFishError(
                    f"OpenSpiel's C++ {type(bot).__name__} cannot search a game written in "
                    "Python: use the one in open_spiel.python.algorithms"
                )

    def act(self, view: View, rng: np.random.Generator) -> int:
        check_turn(view)
        game = self._game_for(view.rules)
        legal = view.legal_actions()
        if len(legal) == 1:
            return legal[0]
        state = game.sample_state(view, rng)
        return int(self._player(state.current_player()).step(state))
