"""Many games at once, with every seat played by the caller: the fast path for self-play."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gofish_env import episodes
from gofish_env.action_history import ActionHistory
from gofish_env.checks import as_actions, as_batch_size, as_seat, reset_options, why_illegal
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
from gofish_env.observations import numbering, registry
from gofish_env.positions import GameCopies, as_games
from gofish_env.rules import RulesLike, as_rules, check_options
from gofish_env.view import View

_NO_ACTIONS = np.zeros(0, np.int64)


class BatchStep(NamedTuple):
    """A `BatchStep` says where a batch's games stand. Every array's first axis is the game."""

    seat: NDArray[np.int64]
    """This is the seat that acts next, or the one that `observe` was given."""
    observation: NDArray[np.float32]
    """This is that seat's observation."""
    action_mask: NDArray[np.int8]
    """The mask is 1 for each of that seat's legal actions."""
    rewards: NDArray[np.float32]
    """The rewards are what the last action earned, shaped [games, players], by absolute seat."""
    terminated: NDArray[np.bool_]
    """This is true where the last action ended the game. With `autoreset`, the next game has then
    been dealt, and the seat, observation and mask belong to that one."""


class EngineState(NamedTuple):
    """An `EngineState` holds a batch's own arrays, for compiled agents to read and never change."""

    games: Records
    """Each game has a `GAME` record, with all its secrets."""
    logs: Records
    """Each game has a ring of its latest events."""
    dealt_at: NDArray[np.int64]
    """This is the clock at each game's deal. It tells one game of a slot from the next."""
    clock: int
    """Each step raises the clock by one, and each reset by at least one."""


class Batch:
    """A `Batch` plays many games in step. They are dealt at once: `observe` shows the first move.

    Args:
        rules: a `Rules`, a preset's name or a file.
        games: how many games there are.
        seed: decides every deal. Game `i` is the same at any batch size and thread count.
        observation: `summary`, `sorted`, `hand`, `recent`, or `history` of `history_length` events.
        reward: `win`, `books`, or weights such as `{"win": 0.5, "books": 0.15}`.
        autoreset: deal a finished game again in the same step. Otherwise it stays terminated,
            with an empty mask and no rewards, and its action is ignored.
        threads: how many threads share a step. Results do not depend on it.
        copy: return new arrays from each step. Otherwise each step overwrites the last one's.
        **options: any field of `Rules`.

    Example:
        ```python
        batch = Batch("classic", games=256, seed=0)
        step = batch.observe()
        for _ in range(100):
            step = batch.step(step.action_mask.argmax(axis=1))
        ```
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
        self._autoreset = as_flag("autoreset", autoreset)
        self._copy = as_flag("copy", copy)
        self._spans = spans(self.games, as_threads(threads))
        self._offsets = offsets_of(self.layout)
        self._renumbers = self.layout.renumbers
        self._weights = np.array([reward_weights(reward)], WEIGHTS)
        self._deals = np.zeros(self.games, DEALS)
        self._deals["slot"] = np.arange(self.games)
        self._moves = ActionHistory(self.games)
        self._whole_logs = reads_whole_log(self.layout.name)
        self._events_kept = WHOLE_GAME if self._whole_logs else self.layout.history_length
        self._out: BatchStep | None = None
        self.reset(random_streams.fresh_seed() if seed is None else seed)

    @classmethod
    def from_games(cls, games: Iterable[Game], seed: int | None = None, **keywords: Any) -> Self:
        """Return a batch of copies of these games, each where it stands.

        The games must share their rules, and may be at different depths. One may appear many
        times. `seed` decides the deals that follow them, and the keywords are those of `Batch`.

        Example:
            ```python
            game = Game("classic", seed=0)
            actions = game.legal_actions()
            batch = Batch.from_games([game] * len(actions), autoreset=False)
            step = batch.step(actions)  # each copy tries another ask
            ```
        """
        listed = as_games(games)
        batch = cls(keywords.pop("rules", listed[0].rules), len(listed), seed, **keywords)
        batch.reset(games=listed)
        return batch

    def reset(
        self,
        seed: int | None = None,
        *,
        decks: Any = None,
        dealer: Any = None,
        games: Iterable[Game] | None = None,
    ) -> BatchStep:
        """Start every game again. Without a seed, the deals run on from the last.

        Args:
            decks: a deck for each game, instead of a shuffle.
            dealer: one seat, or one for each game. It holds until the next `reset`.
            games: a `Game` for each game, to copy where it stands instead of dealing. One that is
                over needs `autoreset=False`, and pays no reward.
        """
        starts = {"decks": decks, "dealer": dealer, "games": games}
        reset_options(starts, tuple(starts))
        deals = copy_records(self._deals)
        if seed is not None:
            deals["key"] = random_streams.key(seed, random_streams.Purpose.DEALS)
            deals["game"] = 0
        deals["dealer"] = dealers = as_dealers(self.rules, dealer, self.games)
        if games is None:
            self._deal(deals, decks, dealers)
        else:
            self._start_from(GameCopies(self.rules, games, allow_finished=not self._autoreset))
        self._deals = deals
        return self.observe()

    def observe(self, seat: ArrayLike | None = None) -> BatchStep:
        """Return where each game stands now, with no rewards.

        With `seat`, one or one per game, the step holds that seat and its observation, in new
        arrays. Its mask is all 0 where it does not have the turn.
        """
        if seat is None:
            return self._advance(_NO_ACTIONS, self._autoreset)
        out = self._new_step()
        check = functools.partial(as_seat, self.rules, "seat")
        out.seat[:] = for_each_game("seat", check, seat, self.games)
        out.rewards[:] = 0
        out.terminated[:] = self._games["public"]["over"]
        _observe(self._games, self._logs, self._offsets, *out[:3])
        return out

    def view(self, index: int, seat: int | None = None) -> View:
        """Return all that a seat knows in one game: by default, the seat with the turn."""
        games, logs = self._replayed(index)
        seat = int(games["public"]["turn"][0]) if seat is None else seat
        return View(self.rules, games, logs, 0, as_seat(self.rules, "seat", seat))

    def game(self, index: int) -> Game:
        """Omniscient: return a copy of one game, with all its events."""
        return game_at(self.rules, *self._replayed(index), 0)

    def step(self, actions: ArrayLike) -> BatchStep:
        """Play one action in each game. One bad action raises, and no game moves."""
        given = as_actions(actions, self.games)
        checked = self.to_engine_actions(given) if self._renumbers else given
        bad = episodes.first_refused(self._games, checked, RAISE)
        if bad >= 0:
            reason = why_illegal(self.rules, self._games[bad], int(checked[bad]), int(given[bad]))
            raise IllegalActionError(f"game {bad}: {reason}")
        if self._autoreset or not self._games["public"]["over"].all():
            self._moves.add(checked)
        return self._advance(checked, self._autoreset)

    def deal_finished(self) -> BatchStep:
        """Deal every finished game again, as `autoreset` would have. `terminated` marks them."""
        return self._advance(_NO_ACTIONS, True)

    def to_engine_actions(self, actions: ArrayLike) -> NDArray[np.int64]:
        """Return the numbers that a `Game` uses for one of this batch's actions in each game.

        They differ only under `observation="sorted"`, where they change at every step.
        """
        return numbering.to_engine(self._games, self._offsets, as_actions(actions, self.games))

    def from_engine_actions(self, actions: ArrayLike) -> NDArray[np.int64]:
        """Return the numbers that `step` takes now, for an action of a `Game` in each game."""
        return numbering.from_engine(self._games, self._offsets, as_actions(actions, self.games))

    def action_orders(self) -> NDArray[np.int64]:
        """Return a `Game`'s number for every action that `step` takes now, as [games, actions]."""
        return numbering.action_orders(self._games, self._offsets)

    def hidden_hands(self) -> NDArray[np.float32]:
        """Omniscient: return every hand, for a critic or an auxiliary loss, but never a policy.

        The shape is [games, players, wants]. Row 0 is the hand of the seat with the turn, and the
        others follow clockwise. A row holds the cards of each rank over `suits`, or under card
        asks 1 for each card.
        """
        hands = np.empty((self.games, self.rules.players, self.rules.width), np.float32)
        _write_hands(self._games, hands)
        return hands

    def engine_state(self, layout: Layout | None = None) -> EngineState:
        """Omniscient: return the arrays that compiled agents choose from, until the next step.

        Given a layout, the logs hold all the events that it reads, now and from now on.
        """
        if layout is not None:
            self._whole_logs |= reads_whole_log(layout.name)
            self._keep_events(layout.history_length, int(self._games["public"]["events"].max()))
        return EngineState(self._games, self._logs, self._moves.began, self._moves.clock)

    def _deal(self, deals: Records, decks: Any, dealers: NDArray[np.int64]) -> None:
        if decks is None:
            games = new_games(self.rules, self.games)
        else:
            games = stacked_games(self.rules, decks, dealers, "decks")
        logs = new_logs(self.games, self._events_kept)
        if not _deal_all(games, logs, deals, decks is not None):
            raise never_acts(self.rules, "the table")
        self._games = games
        self._logs = logs
        self._moves.deal_all()

    def _start_from(self, positions: GameCopies) -> None:
        if len(positions.records) != self.games:
            raise GoFishError(
                f"this batch has {self.games} games, but was given {len(positions.records)}: "
                "Batch.from_games makes one of the right size"
            )
        whole = positions.most_events + MAX_EVENTS_AT_ONCE if self._whole_logs else 0
        self._games = positions.records
        self._logs = new_logs(self.games, max(self._events_kept, whole))
        positions.write_logs(self._logs)
        self._moves.start_from(positions)

    def _replayed(self, index: int) -> tuple[Records, Records]:
        index = as_count("a game's index", index, 0, self.games - 1)
        logs = new_logs(1, int(self._games["public"]["events"][index]))
        return self._moves.replay(self._games, index, logs), logs

    def _keep_events(self, events: int, most_so_far: int) -> None:
        if self._whole_logs:
            events = max(events, most_so_far + MAX_EVENTS_AT_ONCE)
        if events > self._logs.shape[1]:
            self._events_kept = events
            self._logs = new_logs(self.games, events)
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
    dealt = True
    most = 0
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
        seats[index] = public.turn
        most = max(most, public.events)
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
