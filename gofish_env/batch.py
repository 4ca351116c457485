"""Many games at once, with every seat played by the caller: the fast path for self-play."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gofish_env import episodes
from gofish_env.checks import as_actions, as_batch_size, as_seat, why_illegal
from gofish_env.core import engine
from gofish_env.core.log import MAX_EVENTS_AT_ONCE, WHOLE_GAME, new_logs
from gofish_env.core.rewards import WEIGHTS, RewardLike, reward_weights
from gofish_env.core.state import Records, copy_records, new_games
from gofish_env.episodes import DEALS, RAISE, as_dealers, for_each_game, never_acts, stacked_games
from gofish_env.errors import GoFishError, IllegalActionError
from gofish_env.game import Game, game_at
from gofish_env.io.values import as_count, as_flag
from gofish_env.jit import random_streams
from gofish_env.jit.decorators import Array, Arrays, jit
from gofish_env.jit.threads import as_threads, run_all, spans
from gofish_env.layouts import Layout, offsets_of, reads_whole_log
from gofish_env.moves import Moves
from gofish_env.observations import registry
from gofish_env.rules import RulesLike, as_rules, check_options
from gofish_env.view import View

_NO_ACTIONS = np.zeros(0, np.int64)


class BatchStep(NamedTuple):
    """Where each game stands. Every array's first axis is the game."""

    seat: NDArray[np.int64]
    """The seat that acts next, or the one that `observe` was given."""
    observation: NDArray[np.float32]
    """That seat's observation."""
    action_mask: NDArray[np.int8]
    """1 for each of that seat's legal actions."""
    rewards: NDArray[np.float32]
    """What the last action earned each seat, shaped [games, players], by absolute seat."""
    terminated: NDArray[np.bool_]
    """Whether the last action ended the game. If so, `autoreset` has already dealt the next, and
    the seat, observation and mask belong to that one."""


class Batch:
    """Many games that move in step. They are dealt at once: `observe` shows the first move.

    Args:
        seed: decides every deal. Game `i` is the same at any batch size and thread count.
        observation: `hand`, `recent`, `summary`, or `history` of `history_length` events.
        reward: `win`, `books`, or weights such as `{"win": 0.5, "books": 0.15}`.
        autoreset: deal a finished game again in the same step. Otherwise it stays terminated,
            with an empty mask and no rewards, and its action is ignored.
        copy: return new arrays from each step. Otherwise each step overwrites the last one's.
        **options: any field of `Rules`.
    """

    def __init__(
        self,
        rules: RulesLike = "classic",
        games: int = 1024,
        seed: int | None = None,
        *,
        observation: str = "summary",
        history_length: int | None = None,
        reward: RewardLike = "win",
        autoreset: bool = True,
        threads: int = 1,
        copy: bool = True,
        **options: Any,
    ) -> None:
        check_options(options, Batch)
        self.rules = as_rules(rules, **options)
        self.layout = Layout(self.rules, observation, history_length)
        self.games = as_batch_size("games", games, self.layout.size)
        self._autoreset, self._copy = as_flag("autoreset", autoreset), as_flag("copy", copy)
        self._spans = spans(self.games, as_threads(threads))
        self._offsets = offsets_of(self.layout)
        self._weights = np.array([reward_weights(reward)], WEIGHTS)
        self._deals = np.zeros(self.games, DEALS)
        self._deals["slot"] = np.arange(self.games)
        self._moves, self._whole_logs = Moves(self.games), reads_whole_log(self.layout.name)
        self._events_kept = WHOLE_GAME if self._whole_logs else self.layout.history_length
        self._out: BatchStep | None = None
        self.reset(random_streams.fresh_seed() if seed is None else seed)

    def reset(self, seed: int | None = None, *, decks: Any = None, dealer: Any = None) -> BatchStep:
        """Deal every game again, from `decks` if given. Without a seed, the deals run on.

        `dealer` is one seat or one per game, and holds until the next `reset`.
        """
        deals = copy_records(self._deals)
        if seed is not None:
            deals["key"], deals["game"] = random_streams.key(seed, random_streams.Purpose.DEALS), 0
        deals["dealer"] = dealers = as_dealers(self.rules, dealer, self.games)
        stacked = decks is not None
        if stacked:
            games = stacked_games(self.rules, decks, dealers, "decks")
        else:
            games = new_games(self.rules, self.games)
        logs = new_logs(self.games, self._events_kept)
        if not _deal_all(games, logs, deals, stacked):
            raise never_acts(self.rules, "the table")
        self._games, self._logs, self._deals = games, logs, deals
        self._moves.deal_all()
        return self.observe()

    def observe(self, seat: ArrayLike | None = None) -> BatchStep:
        """Where each game stands now, with no rewards.

        With `seat`, one or one per game, the step holds that seat and its observation, in new
        arrays. Its mask is all 0 where it does not have the turn.
        """
        if seat is None:
            return self._advance(_NO_ACTIONS, self._autoreset)
        out = self._new_step()
        check = functools.partial(as_seat, self.rules, "seat")
        out.seat[:] = for_each_game("seat", check, seat, self.games)
        out.rewards[:], out.terminated[:] = 0, self._games["public"]["over"]
        _observe(self._games, self._logs, self._offsets, *out[:3])
        return out

    def view(self, index: int, seat: int | None = None) -> View:
        """All that a seat knows in one game: by default, the seat with the turn."""
        games, logs = self._replayed(index)
        seat = int(games["public"]["turn"][0]) if seat is None else seat
        return View(self.rules, games, logs, 0, as_seat(self.rules, "seat", seat))

    def game(self, index: int) -> Game:
        """Omniscient: a copy of one game, with all its events."""
        return game_at(self.rules, *self._replayed(index), 0)

    def step(self, actions: ArrayLike) -> BatchStep:
        """Play one action in each game. One bad action raises, and no game moves."""
        checked = as_actions(actions, self.games)
        bad = episodes.first_refused(self._games, checked, RAISE)
        if bad >= 0:
            reason = why_illegal(self.rules, self._games[bad], int(checked[bad]))
            raise IllegalActionError(f"game {bad}: {reason}")
        if self._autoreset or not self._games["public"]["over"].all():
            self._moves.add(checked)
        return self._advance(checked, self._autoreset)

    def deal_finished(self) -> BatchStep:
        """Deal every finished game again, as `autoreset` would have. `terminated` marks them."""
        return self._advance(_NO_ACTIONS, True)

    def hidden_hands(self) -> NDArray[np.float32]:
        """Omniscient, for critics: every hand, as [games, seats from the acting one, wants]."""
        hands = np.empty((self.games, self.rules.players, self.rules.width), np.float32)
        _write_hands(self._games, hands)
        return hands

    def _replayed(self, index: int) -> tuple[Records, Records]:
        index = as_count("a game's index", index, 0, self.games - 1)
        logs = new_logs(1, int(self._games["public"]["events"][index]))
        return self._moves.replay(self._games, index, logs), logs

    def _keep_events_for(self, layout: Layout) -> None:
        """From now on, log all the events that another observation reads."""
        self._whole_logs |= reads_whole_log(layout.name)
        self._keep_events(layout.history_length, int(self._games["public"]["events"].max()))

    def _keep_events(self, events: int, most_so_far: int) -> None:
        if self._whole_logs:
            events = max(events, most_so_far + MAX_EVENTS_AT_ONCE)
        if events > self._logs.shape[1]:
            self._events_kept, self._logs = events, new_logs(self.games, events)
            self._moves.replay(self._games, 0, self._logs)

    def _new_step(self) -> BatchStep:
        return BatchStep(
            np.empty(self.games, np.int64),
            np.empty((self.games, self.layout.size), np.float32),
            np.empty((self.games, self.rules.num_actions), np.int8),
            np.empty((self.games, self.rules.players), np.float32),
            np.empty(self.games, np.bool_),
        )

    def _advance(self, actions: NDArray[np.int64], autoreset: bool) -> BatchStep:
        out = self._out or self._new_step()
        self._out = None if self._copy else out
        state: Arrays = (self._games, self._logs, self._deals, self._weights, self._offsets)
        state += (self._moves.began, self._moves.clock)
        given: Arrays = (state, autoreset, actions, tuple(out))
        most = run_all(lambda span: _advance(*span, *given), self._spans)
        self._keep_events(0, max(most))
        if min(most) < 0:
            raise GoFishError(f"{never_acts(self.rules, 'the table')}, then reset")
        return out


@jit
def _deal_all(games: Array, logs: Array, deals: Array, stacked: bool) -> bool:
    for index in range(len(games)):
        if stacked:
            engine.deal(games[index], logs[index], deals[index].dealer)
        elif not episodes.deal_playable(games[index], logs[index], deals[index]):
            return False
    return True


@jit
def _advance(
    start: int, stop: int, state: Arrays, autoreset: bool, actions: Array, out: Arrays
) -> int:
    """Play the actions, if there are any, and observe.

    Returns the most events that any game has had, or -1 if one could not be dealt.
    """
    games, logs, deals, weights, offsets, began, clock = state
    seats, observed, masks, earned, terminated = out
    dealt, most = True, 0
    for index in range(start, stop):
        game, log = games[index], logs[index]
        public = game.public
        moves = len(actions) > 0 and not public.over
        if moves:
            engine.step(game, log, actions[index])
        for seat in range(public.players):
            earned[index, seat] = 0
        if moves and (public.over or weights[0].books):
            episodes.pay_all(game, weights[0], earned[index])
        terminated[index] = public.over
        if public.over and autoreset:
            began[index] = clock
            dealt &= episodes.deal_playable(game, log, deals[index])
        seats[index], most = public.turn, max(most, public.events)
        registry.observe_seat(game, log, public.turn, offsets[0], observed[index], masks[index])
    return most if dealt else -1


@jit
def _observe(
    games: Array, logs: Array, offsets: Array, seats: Array, observed: Array, masks: Array
) -> None:
    for index in range(len(games)):
        game, log, seat = games[index], logs[index], seats[index]
        registry.observe_seat(game, log, seat, offsets[0], observed[index], masks[index])


@jit
def _write_hands(games: Array, hands: Array) -> None:
    for index in range(len(games)):
        registry.write_hands(games[index], games[index].public.turn, hands[index])
