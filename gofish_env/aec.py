"""The PettingZoo environment. It makes its own checks, because wrappers cost more than the game."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import AECEnv

from gofish_env import episodes
from gofish_env.checks import as_action, as_dealer, reset_options, why_illegal
from gofish_env.core.log import MAX_EVENTS_AT_ONCE, new_logs
from gofish_env.core.rewards import WEIGHTS, RewardLike, reward_weights
from gofish_env.core.state import copy_records, new_games
from gofish_env.episodes import DEALS, RAISE, RANDOM, never_acts, stacked_games
from gofish_env.errors import GoFishError, IllegalActionError, brief, unknown
from gofish_env.game import Game, game_at
from gofish_env.io.values import as_count
from gofish_env.jit import random_streams
from gofish_env.jit.decorators import Array, jit, jit_unchecked
from gofish_env.layouts import Layout, layout_for, offsets_of, spaces_of
from gofish_env.observations import numbering, registry
from gofish_env.positions import Positions
from gofish_env.render.renderer import RENDER_FPS, RENDER_MODES, Renderer
from gofish_env.rules import RulesLike, as_rules, check_options
from gofish_env.text.wording import seat_names

Observation = dict[str, NDArray[Any]]

_NEEDS_RESET = ("agents", "agent_selection", "rewards", "terminations", "truncations", "infos")

_API_TEST_OPTIONS = {"options": 1}
"""PettingZoo's `api_test` resets with these options, and fails an environment that refuses."""


class _NotResetError(GoFishError, AttributeError):
    """Also an `AttributeError`, so that `hasattr` and `getattr` with a default still work."""


class GoFishEnv(AECEnv[str, Observation, Any]):  # type: ignore[misc]
    """Go Fish for 2 to 6 agents, `player_0` and up, who take turns.

    It comes unwrapped, and makes its own checks. PettingZoo's `test_state` ignores masks, so it
    needs `on_illegal="random"`.

    Args:
        rules: a `Rules`, a preset's name or a file.
        observation: `hand`, `recent`, `summary`, or `history` of `history_length` events.
        reward: `win`, `books`, or weights such as `{"win": 0.5, "books": 0.15}`.
        on_illegal: `raise` changes nothing; `forfeit` ends the game as the worst loss; `random`
            plays a legal action instead. The last two set `illegal_action` in the agent's info.
        max_cycles: truncate a game after this many asks per player, on average.
        render_view: `seat` renders what the selected agent knows; `omniscient` opens every hand.
        **options: any field of `Rules`.
    """

    metadata = {  # noqa: RUF012
        "name": "gofish_v0",
        "render_modes": list(RENDER_MODES),
        "render_fps": RENDER_FPS,
        "is_parallelizable": False,
    }
    game: Game
    """The game in play, with all its secrets."""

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
        self._seed: int | None = None
        self._deals = np.zeros(1, DEALS)

    def __getattr__(self, name: str) -> Any:
        if name in (*_NEEDS_RESET, "game"):
            raise _NotResetError("the environment has no game yet: call reset() first")
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def observation_space(self, agent: str) -> spaces.Dict:
        self._seat_of(agent)
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete[np.int64]:
        self._seat_of(agent)
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Deal a game. `options` may hold a `deck` and a `dealer`, or a `game` to copy."""
        if options == _API_TEST_OPTIONS:
            options = None
        options = reset_options(options, ("deck", "dealer", "game"))
        deck = options.get("deck")
        dealer = as_dealer(self.rules, options.get("dealer"))
        deals = copy_records(self._deals)
        if seed is None and self._seed is not None:
            seed = self._seed
        else:
            seed = random_streams.fresh_seed() if seed is None else seed
            deals["key"], deals["game"] = random_streams.key(seed, random_streams.Purpose.DEALS), 0
        logs = new_logs(1, MAX_EVENTS_AT_ONCE)
        if "game" in options:
            position = Positions(self.rules, [options["game"]])
            self.game = game_at(self.rules, position.records, options["game"]._logs, 0)
        elif deck is None:
            games = new_games(self.rules, 1)
            if not _deal(games, logs, deals, dealer):
                raise never_acts(self.rules, "the table")
            self.game = game_at(self.rules, games, logs, 0)
        else:
            stacked_games(self.rules, [deck], [dealer], "deck")
            self.game = Game(self.rules, deck=deck, dealer=dealer)
        self._seed, self._deals, self._asks = seed, deals, 0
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

    def step(self, action: Any) -> None:
        """Play the selected agent's action. After the end, each agent steps once with None."""
        game, agent = self.game, self.agent_selection
        if self._ended:
            self._leave(action)
            return
        action, on_illegal = int(action) if type(action) is np.int64 else action, self._on_illegal
        if type(action) is not int or not 0 <= action < self._num_actions:  # it is a slow check
            action = as_action(self.rules, action)
        given = action
        if self._renumbers:
            action = self.to_engine_action(action)
        legal, events, turn = _play(game._games, game._logs, action, on_illegal)
        if not legal and on_illegal == RAISE:
            raise why_illegal(self.rules, game._games[0], action, given)
        if not legal and on_illegal == RANDOM:
            _, events, turn = _play(game._games, game._logs, self._random_action(), on_illegal)
        game._make_room(events)
        self._asks += 1
        self._cumulative_rewards[agent] = 0.0
        if on_illegal != RAISE:
            self.infos[agent] = self._info(not legal)
        if turn < 0 or self._pays_books:
            self._pay()
        if turn < 0 or self._asks >= self._max_asks:
            self._ended = True
            (self.terminations if turn < 0 else self.truncations).update(
                dict.fromkeys(self.agents, True)
            )
            self.agent_selection = self.agents[0]
        else:
            self.agent_selection = self.possible_agents[turn]
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> Observation:
        """`observation`, and `action_mask`, which is all 0 unless the agent has the turn."""
        game, seat = self.game, self._seat_of(agent)
        observed = np.empty(self.layout.size, np.float32)
        mask = np.empty(self._num_actions, np.int8)
        _observe(game._games, game._logs, seat, self._offsets, observed, mask)
        if self._ended:
            mask[:] = 0
        return {"observation": observed, "action_mask": mask}

    def to_engine_action(self, action: Any) -> int:
        """Return the number that a `Game` uses for one of the selected agent's actions.

        The two differ only under `observation="sorted"`, where they change at every step.
        """
        actions = np.array([as_action(self.rules, action)])
        return int(numbering.to_engine(self.game._games, self._offsets, actions)[0])

    def from_engine_action(self, action: Any) -> int:
        """Return the number that `step` takes now for an action of `env.game`."""
        actions = np.array([as_action(self.rules, action)])
        return int(numbering.from_engine(self.game._games, self._offsets, actions)[0])

    def state(self) -> NDArray[np.float32]:
        """Omniscient, for critics: hands, books, the stock in order, and seat 0's summary."""
        game, rules = self.game, self.rules
        per_want = rules.deck_size // rules.width
        piles = [pile(seat) for pile in (game.hand, game.laid) for seat in range(rules.players)]
        rows = [
            np.bincount(np.array(pile, int) // per_want, minlength=rules.width) / per_want
            for pile in piles
        ]
        stock = np.zeros(rules.deck_size)
        undealt = np.array(game.deck[rules.deck_size - game.stock_size :], int)
        stock[: len(undealt)] = (undealt // per_want + 1) / rules.width
        return np.concatenate([*rows, stock, game.view(0).observation()], dtype=np.float32)

    def render(self) -> Any:
        return self._renderer.render(self.game, self._seats[self.agent_selection])

    def close(self) -> None:
        self._renderer.close()

    def _seat_of(self, agent: str) -> int:
        try:
            return self._seats[agent]
        except (KeyError, TypeError):
            raise unknown("agent", agent, self._seats) from None

    def _info(self, illegal: bool) -> dict[str, Any]:
        # The key is there from the start or never, because TorchRL fails on one that comes late.
        return {} if self._on_illegal == RAISE else {"illegal_action": illegal}

    def _random_action(self) -> int:
        assert self._seed is not None
        key = random_streams.key(self._seed, random_streams.Purpose.AGENTS)
        rng = np.random.default_rng([key, int(self._deals["game"][0]), self._asks])
        return int(rng.choice(self.game.legal_actions()))

    def _pay(self) -> None:
        earned = np.empty(self.rules.players)
        _pay(self.game._games, self._weights, earned)
        self.rewards = dict(zip(self.agents, earned.tolist(), strict=True))
        self._accumulate_rewards()

    def _leave(self, action: Any) -> None:
        if not self.agents:
            raise GoFishError("the game is over and every agent has left: call reset()")
        if action is not None:
            raise IllegalActionError(
                f"the game is over, so the only action is None, not {brief(action)}: "
                "step each agent with None, or call reset()"
            )
        self._was_dead_step(None)


@jit
def _deal(games: Array, logs: Array, deals: Array, dealer: int) -> bool:
    deals[0].dealer = dealer
    return episodes.deal_playable(games[0], logs[0], deals[0])


@jit_unchecked
def _play(games: Array, logs: Array, action: int, on_illegal: int) -> tuple[bool, int, int]:
    """Whether the action was legal, the number of events, and the turn, or -1 at the end."""
    legal, public = episodes.play(games[0], logs[0], action, on_illegal), games[0].public
    return legal, public.events, -1 if public.over else public.turn


@jit_unchecked
def _observe(games: Array, logs: Array, seat: int, offsets: Array, out: Array, mask: Array) -> None:
    registry.observe_seat(games[0], logs[0], seat, offsets[0], out, mask)


@jit
def _pay(games: Array, weights: Array, earned: Array) -> None:
    episodes.pay_all(games[0], weights[0], earned)
