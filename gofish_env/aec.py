"""Go Fish, for 2 to 6 players, as a PettingZoo environment.

The rules below are the default ones, `classic`. `env.rules` holds those of your environment.

The deck has 52 cards, four of each of 13 ranks. Each player is dealt 7 cards, or 5 if there are
four or more players. The rest lie face down as the stock. Players see only their own hands.

On your turn, you ask one opponent for a rank. You must hold a card of that rank yourself, and the
opponent must hold at least one card.

- If the opponent holds that rank, they hand over all their cards of it, and you ask again.
- If not, you "go fish": you draw the top card of the stock, if there is one. If it is the rank that
  you asked for, you show it and ask again. Otherwise the turn passes to the player on your left.

Four cards of one rank make a book, which is laid on the table at once. A player whose hand is empty
draws one card at the start of their turn, or sits out once the stock is empty. The game ends when
all 13 books are laid, or after 200 asks in a row with no draw and no book. The player with the most
books wins. Everyone hears every ask, so an ask tells the others that you hold that rank.

Actions: 0 to 12 ask the player on your left for A, 2, 3, ..., 10, J, Q, K. 13 to 25 ask the second
player on your left, and so on. So 17 asks the second player on your left for fives. Under
`observation="sorted"`, action n instead plays the ask in row n of the observation.

Observations: a dict. `action_mask` holds 1 for each legal action. `observation` holds numbers from
0 to 1. By default the first 13 are your hand, as the cards held of each rank divided by 4, and the
rest describe the table and what the asks so far have shown. `env.layout.split` names them.

Rewards: nothing until the game ends. The winners then share +1, and the losers share -1.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import AECEnv
from pettingzoo.utils.env import AECIterable

from gofish_env import episodes
from gofish_env.checks import as_action, as_dealer, reset_options, why_illegal
from gofish_env.core import engine
from gofish_env.core.log import MAX_EVENTS_AT_ONCE, new_logs
from gofish_env.core.rewards import WEIGHTS, RewardLike, reward_weights
from gofish_env.core.state import Records, copy_records, new_games, own
from gofish_env.episodes import DEALS, RAISE, RANDOM, never_acts, stacked_games
from gofish_env.errors import GoFishError, IllegalActionError, brief, unknown
from gofish_env.game import FORFEIT, Game, game_at
from gofish_env.io.values import as_count
from gofish_env.jit import random_streams
from gofish_env.jit.decorators import Array, jit, jit_unchecked
from gofish_env.layouts import Layout, layout_for, offsets_of, spaces_of
from gofish_env.observations import numbering, registry
from gofish_env.observations.blocks import put_held
from gofish_env.positions import GameCopies
from gofish_env.render.renderer import RENDER_FPS, RENDER_MODES, Renderer
from gofish_env.rules import RulesLike, as_rules, check_options
from gofish_env.text.wording import seat_names

Observation = dict[str, NDArray[Any]]

_FLOAT32 = np.dtype(np.float32)
_INT8 = np.dtype(np.int8)
_NO_ACTION = -1

_API_TEST_OPTIONS = {"options": 1}
"""PettingZoo's `api_test` resets with these options, and fails an environment that refuses."""


class _NotResetError(GoFishError, AttributeError):
    """This is also an `AttributeError`, so that `hasattr` and `getattr` with a default work."""


class _SetByReset:
    """This stands in for an attribute until `reset` sets it.

    A `__getattr__` would do the same, but makes Python slow at reading every other attribute.
    """

    def __get__(self, env: object, owner: type) -> Any:
        if env is None:
            return self
        raise _NotResetError("the environment has no game yet: call reset() first")


class _Turns(AECIterable):  # type: ignore[misc]
    """This yields what PettingZoo's own iterator would, in a third of the time."""

    def __iter__(self) -> Iterator[str]:
        env = self.env
        left = self.max_iter
        while env.agents and left > 0:
            left -= 1
            yield env.agent_selection


class GoFishEnv(AECEnv[str, Observation, Any]):  # type: ignore[misc]
    """`GoFishEnv` is Go Fish for 2 to 6 agents, `player_0` and up, who take turns.

    It comes unwrapped and makes its own checks, because PettingZoo's wrappers cost more than the
    game. PettingZoo's `test_state` ignores masks, so it needs `on_illegal="random"`.

    Args:
        rules: a `Rules`, a preset's name or a file.
        observation: `summary`, `sorted`, `hand`, `recent`, or `history` of `history_length` events.
        reward: `win`, `books`, or weights such as `{"win": 0.5, "books": 0.15}`.
        on_illegal: `raise` changes nothing; `forfeit` ends the game as the worst loss; `random`
            plays a legal action instead. The last two set `illegal_action` in the agent's info.
        max_cycles: truncate a game after this many asks per player, on average.
        render_mode: `ansi` for text, `rgb_array` for a picture, or `human` for a window.
        render_view: `seat` renders what the selected agent knows; `omniscient` opens every hand.
        **options: any field of `Rules`.

    Example:
        ```python
        env = gofish_env.env(players=3)
        env.reset(seed=0)
        for agent in env.agent_iter():
            observation, reward, terminated, truncated, info = env.last()
            mask = observation["action_mask"]
            env.step(None if terminated or truncated else env.action_space(agent).sample(mask))
        ```
    """

    metadata = {  # noqa: RUF012
        "name": "gofish_v0",
        "render_modes": list(RENDER_MODES),
        "render_fps": RENDER_FPS,
        "is_parallelizable": False,
    }
    game: Game = _SetByReset()  # type: ignore[assignment]
    """This is the game in play, with all its secrets."""
    agents: Any = _SetByReset()
    """These are the agents in the game. At its end, each leaves by stepping with None."""
    agent_selection: Any = _SetByReset()
    """This is the agent that steps next."""
    rewards: Any = _SetByReset()
    """These are what the latest step paid each agent."""
    terminations: Any = _SetByReset()
    """These say for each agent whether the game has ended."""
    truncations: Any = _SetByReset()
    """These say for each agent whether `max_cycles` has cut the game short."""
    infos: Any = _SetByReset()
    """Each agent's info is empty, or holds `illegal_action` if `on_illegal` allows one."""

    def __init__(
        self,
        rules: RulesLike = "classic",
        *,
        observation: str = "summary",
        history_length: int | None = None,
        reward: RewardLike = "win",
        on_illegal: str = "raise",
        max_cycles: int | None = None,
        render_mode: str | None = None,
        render_view: str = "seat",
        **options: Any,
    ) -> None:
        check_options(options, GoFishEnv)
        self.rules = as_rules(rules, **options)
        self.layout = Layout(self.rules, observation, history_length)
        self._offsets = offsets_of(self.layout)
        self._renumbers = self.layout.renumbers
        self._weights = np.array([reward_weights(reward)], WEIGHTS)
        self._pays_books = bool(self._weights["books"][0])
        self._on_illegal = episodes.as_on_illegal(on_illegal)
        cycles = 10**9 if max_cycles is None else as_count("max_cycles", max_cycles, 1, 10**9)
        self._max_asks = cycles * self.rules.players
        self._renderer = Renderer(render_mode, render_view)
        self.render_mode = self._renderer.mode
        self.possible_agents = seat_names(self.rules)
        self._seats = {name: seat for seat, name in enumerate(self.possible_agents)}
        self._num_actions = actions = self.rules.num_actions
        self.action_spaces = {name: spaces_of(self.layout)[1] for name in self._seats}
        self.observation_spaces = {
            name: spaces.Dict(
                observation=spaces_of(self.layout)[0],
                action_mask=spaces.Box(0, 1, (actions,), np.int8),
            )
            for name in self._seats
        }
        secrets = 2 * self.rules.players * self.rules.width + self.rules.deck_size
        size = secrets + layout_for(self.rules, "summary", None)[0].size
        self.state_space = spaces.Box(0, 1, (size,), np.float32)
        self._deals: Records | None = None
        self._stand_ins: np.random.Generator | None = None

    def observation_space(self, agent: str) -> spaces.Dict:
        """Return the space of `observation` and `action_mask`, which is equal for all agents."""
        self._seat_of(agent)
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete[np.int64]:
        """Return a space with an action for each opponent and want, equal for all agents."""
        self._seat_of(agent)
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a game. Without a seed, the deals run on from the last.

        `options` may hold a `deck` and a `dealer`, or else a `game` to copy where it stands. Any
        other key raises `GoFishError`, and a reset that raises changes nothing.
        """
        options = None if options == _API_TEST_OPTIONS else options
        options = reset_options(options, ("deck", "dealer", "game"))
        if seed is None and self._deals is not None:
            deals = copy_records(self._deals)
        else:
            seed = random_streams.fresh_seed() if seed is None else seed
            deals = np.zeros(1, DEALS)
            deals["key"] = random_streams.key(seed, random_streams.Purpose.DEALS)
        self.game = self._new_game(deals, **options)
        self._deals = deals
        if seed is not None and self._on_illegal == RANDOM:
            key = random_streams.key(seed, random_streams.Purpose.AGENTS)
            self._stand_ins = np.random.default_rng(key)
        self._asks = 0
        self._ended = False
        self.agents = names = self.possible_agents.copy()
        self.agent_selection = names[self.game.turn]
        self.rewards = dict.fromkeys(names, 0.0)
        self._cumulative_rewards = dict.fromkeys(names, 0.0)
        self.terminations = dict.fromkeys(names, False)
        self.truncations = dict.fromkeys(names, False)
        self.infos = {name: self._info(False) for name in names}
        if self.render_mode == "human":
            self.render()

    def agent_iter(self, max_iter: int = 2**63) -> AECIterable:
        """Yield the selected agent, until all have left or `max_iter` have been yielded."""
        return _Turns(self, max_iter)

    def step(self, action: Any) -> None:
        """Play the selected agent's action, or `FORFEIT`. After the end, each steps with None."""
        game = self.game
        if self._ended:
            self._leave(action)
            return
        on_illegal = self._on_illegal
        given = action = int(action) if type(action) is np.int64 else action
        if action is FORFEIT:  # it has the effect of an illegal action under "forfeit"
            action = _NO_ACTION
            on_illegal = episodes.FORFEIT
        elif self._renumbers:
            action = self.to_engine_action(action)
        elif type(action) is not int or not 0 <= action < self._num_actions:
            action = as_action(self.rules, action)  # too slow to call at every step
        legal, log_is_full, turn = _play(game._games, game._logs, action, on_illegal)
        if not legal and on_illegal == RAISE:
            raise why_illegal(self.rules, game._games[0], action, int(given))
        if not legal and on_illegal == RANDOM:
            _, log_is_full, turn = _play(game._games, game._logs, self._stand_in(), on_illegal)
        if log_is_full:
            game._make_room(game._event_count())
        self._asks += 1
        agent = self.agent_selection
        self._cumulative_rewards[agent] = 0.0
        if on_illegal != RAISE:
            self.infos[agent] = self._info(not legal and given is not FORFEIT)
        if turn < 0 or self._pays_books:
            self._pay()
        if turn < 0:
            self._end(self.terminations)
        elif self._asks >= self._max_asks:
            self._end(self.truncations)
        else:
            self.agent_selection = self.possible_agents[turn]
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> Observation:
        """Return `observation`, and `action_mask`, which is all 0 unless the agent has the turn."""
        game = self.game
        observed = np.empty(self.layout.size, _FLOAT32)
        mask = np.empty(self._num_actions, _INT8)
        _observe(game._games, game._logs, self._seat_of(agent), self._offsets, observed, mask)
        if self._ended:
            mask[:] = 0
        return {"observation": observed, "action_mask": mask}

    def to_engine_action(self, action: Any) -> int:
        """Return the number that a `Game` uses for one of the selected agent's actions.

        The two differ only under `observation="sorted"`, where they change at every step.
        """
        order = np.empty(self._num_actions, np.int64)
        return _engine_action(self.game._games, self._offsets, as_action(self.rules, action), order)

    def from_engine_action(self, action: Any) -> int:
        """Return the number that `step` takes now for an action of `env.game`."""
        actions = np.array([as_action(self.rules, action)])
        return int(numbering.from_engine(self.game._games, self._offsets, actions)[0])

    def state(self) -> NDArray[np.float32]:
        """Omniscient, for critics: return hands, books, the stock's order and seat 0's summary."""
        game = self.game
        state = np.empty(self.state_space.shape, np.float32)
        _write_state(game._games, game._logs, layout_for(self.rules, "summary", None)[1], state)
        return state

    def render(self) -> Any:
        """Return text under `ansi`, or a picture under `rgb_array`. `human` draws in a window."""
        return self._renderer.render(self.game, self._seats[self.agent_selection])

    def close(self) -> None:
        """Close the window, if there is one."""
        self._renderer.close()

    def _seat_of(self, agent: str) -> int:
        try:
            return self._seats[agent]
        except (KeyError, TypeError):
            raise unknown("agent", agent, self._seats) from None

    def _new_game(
        self, deals: Records, deck: Any = None, dealer: Any = None, game: Any = None
    ) -> Game:
        if game is not None:
            return game_at(self.rules, GameCopies(self.rules, [game]).records, game._logs, 0)
        dealer = as_dealer(self.rules, dealer)
        if deck is not None:
            stacked_games(self.rules, [deck], [dealer], "deck")  # refuses one that leaves no ask
            return Game(self.rules, deck=deck, dealer=dealer)
        games = new_games(self.rules, 1)
        logs = new_logs(1, MAX_EVENTS_AT_ONCE)
        if not _deal(games, logs, deals, dealer):
            raise never_acts(self.rules, "the table")
        return game_at(self.rules, games, logs, 0)

    def _info(self, illegal: bool) -> dict[str, Any]:
        # The key is there from the start or never, because TorchRL fails on one that comes late.
        return {} if self._on_illegal == RAISE else {"illegal_action": illegal}

    def _stand_in(self) -> int:
        """Return a random legal action, to play in place of an illegal one."""
        assert self._stand_ins is not None
        legal = self.game.legal_actions()
        return legal[int(self._stand_ins.random() * len(legal))]

    def _pay(self) -> None:
        earned = np.empty(self.rules.players)
        _pay(self.game._games, self._weights, earned)
        self.rewards = dict(zip(self.agents, earned.tolist(), strict=True))
        self._accumulate_rewards()

    def _end(self, flags: dict[str, bool]) -> None:
        self._ended = True
        flags.update(dict.fromkeys(self.agents, True))
        self.agent_selection = self.agents[0]

    def _leave(self, action: Any) -> None:
        if not self.agents:
            raise GoFishError("the game is over and every agent has left: call reset()")
        if action is not None:
            raise IllegalActionError(
                f"the game is over, so the only action is None, not {brief(action)}: "
                "step each agent with None, or call reset()"
            )
        self._was_dead_step(None)


@jit_unchecked
def _deal(games: Array, logs: Array, deals: Array, dealer: int) -> bool:
    deals[0].dealer = dealer
    return episodes.deal_playable(games[0], logs[0], deals[0])


@jit_unchecked
def _engine_action(games: Array, offsets: Array, action: int, order: Array) -> int:
    public = games[0].public
    return registry.engine_action(public, own(games[0], public.turn), offsets[0], action, order)


@jit_unchecked
def _play(games: Array, logs: Array, action: int, on_illegal: int) -> tuple[bool, bool, int]:
    """Return whether the action was legal, whether the log must grow, and the turn or else -1."""
    public = games[0].public
    legal = episodes.play(games[0], logs[0], action, on_illegal)
    log_is_full = public.events + MAX_EVENTS_AT_ONCE > logs.shape[1]
    return legal, log_is_full, -1 if public.over else public.turn


@jit_unchecked
def _observe(games: Array, logs: Array, seat: int, offsets: Array, out: Array, mask: Array) -> None:
    registry.observe_seat(games[0], logs[0], seat, offsets[0], out, mask)


@jit_unchecked
def _pay(games: Array, weights: Array, earned: Array) -> None:
    episodes.pay_all(games[0], weights[0], earned)


@jit
def _write_state(games: Array, logs: Array, summary: Array, state: Array) -> None:
    game = games[0]
    public = game.public
    width = public.ranks * public.planes
    for seat in range(public.players):
        put_held(public, state, seat * width, game.hands[seat])
        put_held(public, state, (public.players + seat) * width, game.laid[seat])
    stock = state[2 * public.players * width :]
    deck_size = public.ranks * public.suits
    for place in range(deck_size):
        stock[place] = 0
    for place in range(public.stock_size):
        want = engine.want_of(public, game.deck[deck_size - public.stock_size + place])
        stock[place] = (engine.want_number(public, want) + 1) / width
    registry.observe(public, own(game, 0), logs[0], summary[0], stock[deck_size:])
