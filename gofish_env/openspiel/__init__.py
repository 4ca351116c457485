"""Go Fish as an OpenSpiel game. Importing this registers it as `gofish`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from gofish_env.checks import as_seat, why_illegal
from gofish_env.core.names import want_symbol
from gofish_env.decks.uniform import Uniform
from gofish_env.errors import GoFishError, IllegalActionError, missing_extra
from gofish_env.io.values import as_count
from gofish_env.openspiel import observers, parameters
from gofish_env.openspiel.positions import ASK_TYPE, CHANCE, TERMINAL, Position, history_of
from gofish_env.rules import MAX_PLAYERS, Rules, RulesLike, as_rules, check_options
from gofish_env.view import View

try:
    import pyspiel
except ImportError:
    raise missing_extra("OpenSpiel", "openspiel") from None

__all__ = ["GoFishGame", "GoFishState"]

MAX_TENSOR_ASKS = 100_000

_GAME_TYPE = pyspiel.GameType(
    short_name="gofish",
    long_name="Go Fish (gofish-env)",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=MAX_PLAYERS,
    min_num_players=2,
    provides_information_state_string=True,
    provides_information_state_tensor=True,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification=parameters.DEFAULTS,
)


class GoFishGame(pyspiel.Game):  # type: ignore[misc]
    """`pyspiel.load_game("gofish")` returns this. The last seat deals, so player 0 asks first.

    Args:
        rules: a `Rules`, a preset's name or a file; or a dict of OpenSpiel's parameters.
        tensor_asks: how many asks the information-state tensor holds. By default all that a game
            can have, up to 256.
        **options: any field of `Rules`.
    """

    def __init__(
        self,
        rules: RulesLike | Mapping[str, Any] = "classic",
        *,
        tensor_asks: int | None = None,
        **options: Any,
    ) -> None:
        if isinstance(rules, Mapping):
            options = parameters.given(rules) | options
            tensor_asks = options.pop("tensor_asks", tensor_asks)
            rules = options.pop("rules", "classic")
        check_options(options, GoFishGame.__init__)
        self.rules = as_rules(rules, **options)
        self.tensor_asks = observers.default_tensor_asks(self.rules)
        settings = parameters.parameters_of(self.rules)
        if tensor_asks is not None:
            self.tensor_asks = as_count("tensor_asks", tensor_asks, 1, MAX_TENSOR_ASKS)
            settings["tensor_asks"] = self.tensor_asks
        info = pyspiel.GameInfo(
            num_distinct_actions=self.rules.num_actions,
            max_chance_outcomes=self.rules.width,
            num_players=self.rules.players,
            min_utility=-1.0,
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=observers.most_asks(self.rules),
        )
        super().__init__(_GAME_TYPE, info, settings)

    def new_initial_state(self) -> "GoFishState":
        """Return the state before any card is dealt."""
        return GoFishState(self)

    def max_chance_nodes_in_history(self) -> int:
        """Return the size of the deck, since each card is one chance node."""
        return self.rules.deck_size

    def sample_state(self, view: View, rng: np.random.Generator) -> "GoFishState":
        """Return a state that agrees with `view`. The seat on the dealer's left is its player 0."""
        game = Uniform(view, rng).game()
        if not self.plays(view.rules):
            raise GoFishError(f"this game has the rules {self.rules}, not {view.rules}")
        return _state_after(self, history_of(game))

    def plays(self, rules: Rules) -> bool:
        """Tell whether `rules` are this game's, however they spell the hand size."""
        ours = self.rules
        return rules == ours or (
            rules.replace(hand_size=rules.cards_each) == ours.replace(hand_size=ours.cards_each)
        )

    def make_py_observer(
        self, iig_obs_type: Any = None, params: Mapping[str, Any] | None = None
    ) -> observers.Observation | observers.InformationState | None:
        """Return an observer of the public facts and one's own cards, or None for other kinds."""
        if isinstance(iig_obs_type, dict):  # how C++ asks for the default observer
            iig_obs_type, params = None, iig_obs_type
        kind = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        if params:
            raise GoFishError(f"gofish's observers take no parameters, not {', '.join(params)}")
        if not kind.public_info or kind.private_info != pyspiel.PrivateInfoType.SINGLE_PLAYER:
            return None
        if kind.perfect_recall:
            return observers.InformationState(self.rules, self.tensor_asks)
        return observers.Observation(self.rules)

    def __reduce__(self) -> tuple[Any, ...]:
        # OpenSpiel's own way would return a game without its Python attributes.
        return GoFishGame, (self.get_parameters(),)


class GoFishState(pyspiel.State):  # type: ignore[misc]
    """A state is a history. Actions are numbered as in `Game`, and a chance outcome is a want."""

    # OpenSpiel deep-copies a state's `__dict__` for a clone, and pickles it to serialise. So that
    # holds only plain values, from which the position in this slot is made when it is first needed.
    __slots__ = ("__dict__", "_kept_position")

    def __init__(self, game: GoFishGame) -> None:
        super().__init__(game)
        self._drawn = b""
        self._asks = b""
        self._player = CHANCE
        self._kept_position: Position | None = None

    def _position(self) -> Position:
        if self._kept_position is None:
            self._kept_position = Position(self.get_game().rules, self._drawn, self._asks)
        return self._kept_position

    def _last_view(self, player: int) -> View | None:
        """Return the view now, or at a chance node that before the last ask. The deal has none."""
        position = self._position()
        player = as_seat(position.rules, "player", player)
        if self._player != CHANCE:
            return position.view(player)
        return position.view_before_last_ask(player) if self._asks else None

    def view(self, player: int) -> View:
        """Return all that `player` knows, as agents take it. A chance node has no view."""
        if self._player == CHANCE:
            raise GoFishError("a card is being drawn: apply a chance outcome first")
        position = self._position()
        return position.view(as_seat(position.rules, "player", player))

    def current_player(self) -> int:
        """Return the seat that asks next, or OpenSpiel's number for chance or for the end."""
        return self._player

    def is_terminal(self) -> bool:
        """Tell whether the game is over."""
        return self._player == TERMINAL

    # The next two would be inherited, but each would then go through C++ and back several times.
    def is_chance_node(self) -> bool:
        """Tell whether a card is being dealt or drawn."""
        return self._player == CHANCE

    def legal_actions(self, player: int | None = None) -> list[int]:
        """Return the actions of `player`, who is by default the current one, or chance."""
        if player is None:
            return self._legal_actions(self._player)
        return super().legal_actions(player)  # type: ignore[no-any-return]

    def _legal_actions(self, player: int) -> list[int]:
        return self._position().options.nonzero()[0].tolist()

    def chance_outcomes(self) -> list[tuple[int, float]]:
        """Return each want that the next card may be, with its probability."""
        if self._player != CHANCE:
            raise GoFishError("this state is not a chance node")
        return [outcome for outcome in enumerate(self._position().options.tolist()) if outcome[1]]

    def _apply_action(self, action: int) -> None:
        position = self._position()
        if not (0 <= action < len(position.options) and position.options[action]):
            if self._player != CHANCE:
                raise why_illegal(position.rules, position.games[0], action)
            raise IllegalActionError(
                f"chance cannot choose {action} here, only one of {self.legal_actions()}: "
                "cards that come together are chosen in ascending order"
            )
        if self._player == CHANCE:
            self._drawn += action.to_bytes()
        else:
            self._asks += action.to_bytes(ASK_TYPE.itemsize, "little")
            if len(self._asks) == position.most_asks * ASK_TYPE.itemsize:
                self._kept_position = None  # the next one will have a longer log
        self._player = position.apply(action)

    def _action_to_string(self, player: int, action: int) -> str:
        rules = self.get_game().rules
        if player == CHANCE:
            return f"card {want_symbol(rules, action)}"
        places, want = divmod(action, rules.width)
        return f"ask {(player + places + 1) % rules.players} for {want_symbol(rules, want)}"

    def returns(self) -> list[float]:
        """Return each seat's result, as `Game.returns` does."""
        if self._player != TERMINAL:
            return [0.0] * int(self.num_players())
        return self._position().game().returns()

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "GoFishState":
        """Return a state that `player` cannot tell from this one, made from its view alone.

        `sampler` gives numbers from 0 to 1, as `pyspiel.UniformProbabilitySampler(0, 1)` does.
        """
        rng = np.random.default_rng(int(sampler() * 2**53))
        state: GoFishState = self.get_game().sample_state(self.view(player), rng)
        return state

    def __str__(self) -> str:
        """List every event, hiding nothing, and then any cards of an unfinished hand or refill."""
        position = self._position()
        rules = position.rules
        events = position.game().events[: position.events]
        lines = [observers.describe(rules, event) for event in events]
        whole = sum(event.count for event in events if event.kind not in ("ask", "book"))
        lines += [self._action_to_string(CHANCE, want) for want in self._drawn[whole:]]
        return "\n".join(lines)

    def __reduce__(self) -> tuple[Any, ...]:
        return _state_after, (self.get_game(), self.history())


def _state_after(game: GoFishGame, history: Iterable[int]) -> GoFishState:
    state = game.new_initial_state()
    for action in history:
        state.apply_action(action)
    return state


# It must be a class: OpenSpiel frees a function after Python has shut down, which crashes.
pyspiel.register_game(_GAME_TYPE, GoFishGame)
