"""One compiled step of many games, each between a learner and its opponents, resets included."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_agents.bots import choosing
from gofish_agents.envs.starts import RUNS_ON
from gofish_agents.play import seating
from gofish_agents.play.seated_games import quick_kernels
from gofish_agents.play.seating import WHOLE_WIN
from gofish_env import episodes
from gofish_env.core import engine, rewards
from gofish_env.core.rewards import WEIGHTS
from gofish_env.core.state import left_of, own
from gofish_env.episodes import FAILED, RANDOM, READY, UNDEALT
from gofish_env.jit import Array, Arrays, Record, jit, jit_inline, prefetch, random_streams
from gofish_env.jit.decorators import jit_unchecked
from gofish_env.observations import OFFSETS, registry

OPENING, PLAYING, OVER = range(FAILED + 1, FAILED + 4)
"""These are a slot's phases, beside `UNDEALT`, `READY` and `FAILED`. Opponents move in `OPENING`,
before the learner's first move, and in `PLAYING`."""

NEXT_STEP, SAME_STEP, DISABLED = range(3)
"""These say when a finished game is dealt again, as Gymnasium's `AutoresetMode` does."""

LEARNER = 0
"""This is the learner's index among the seated agents."""

ANY_SEAT = -1

ENDED, ILLEGAL, STUCK = range(3)
"""`advance` sets one of these flags if any game ended, had an illegal action, or failed to deal."""

ALL_OVER = -2
"""`accept_actions` returns this if no game is left to step."""

_FIT_IN_CACHE = 4096
"""Up to about this many games, prefetching gains nothing."""

SETUP = np.dtype(
    [
        ("weights", WEIGHTS),
        ("at", OFFSETS),
        ("on_illegal", "i1"),
        ("autoreset", "i1"),
        ("seat", "i1"),  # the learner's, or ANY_SEAT
        ("mixed", "i1"),  # whether each opponent's seat draws its own agent
    ],
    align=True,
)


class Step(NamedTuple):
    """A `Step` holds one step's arrays, each with the game as its first axis.

    Those whose names begin with `last` hold something only where a game has just ended, and the
    next step reuses them. The first three of them are kept under same-step reset alone.
    """

    observations: NDArray[np.float32]
    masks: NDArray[np.int8]
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    illegal: NDArray[np.bool_]
    seats: NDArray[np.int64]
    win_shares: NDArray[np.float64]
    """Where a game has ended, this is the learner's share of the win. Elsewhere it is 0."""
    skipped_games: NDArray[np.int64]
    """Where a game has ended, this counts the games before it in which the learner never asked."""
    skipped_win_shares: NDArray[np.float64]
    """This is the sum of the learner's win shares in those games."""
    last_observations: NDArray[np.float32]
    last_seats: NDArray[np.int64]
    last_hands: NDArray[np.float32]
    """These are the hidden hands at the end, if the environment shows them."""
    last_returns: NDArray[np.float64]
    """This is the sum of the learner's rewards in the game."""
    last_lengths: NDArray[np.int64]
    """This is the number of the learner's steps in the game."""


@jit_unchecked
def accept_actions(games: Array, setups: Array, scratch: Array, actions: Array) -> int:
    """Give the actions the engine's numbers. Return the first game that refuses its own, or -1."""
    setup = setups[0]
    if setup.at.renumbers:
        for index in range(len(games)):
            public = games[index].public
            if not public.over and 0 <= actions[index] < len(scratch):
                me = own(games[index], public.turn)
                actions[index] = registry.engine_action(
                    public, me, setup.at, actions[index], scratch
                )
    for index in range(len(games)):
        if setup.autoreset != DISABLED or not games[index].public.over:
            return episodes.first_refused(games, actions, setup.on_illegal)
    return ALL_OVER


def _advance(
    start: int, stop: int, resumed: bool, seated: Arrays, given: Arrays, actions: Array, out: Step
) -> int:
    """Bring each slot to its learner's next decision, or to its end. See `SeatedGames.run`.

    `cumulative_probs[places - 1]` is over the players who may take that seat. `results` is
    [threads, players, 2]: each thread's count of finished games, and the learner's shares in them.
    """
    games, logs, room, slots, players, networks = seated
    setups, cumulative_probs, results, flags = given
    setup = setups[0]
    own_results = results[(start * len(results) + len(games) - 1) // len(games)]
    waiting = 0
    if not resumed:
        _clear(out, start, stop)
    for index in range(start, stop):
        game = games[index]
        public = game.public
        log = logs[index]
        slot = slots[index]
        if len(games) > _FIT_IN_CACHE:
            prefetch(games, index + 2)
            prefetch(slots, index + 2)
            prefetch(out.observations, index + 2)
        if not resumed:
            if len(actions) and slot.phase == READY:
                slot.phase = PLAYING
                slot.asks += 1
                if not episodes.play(game, log, actions[index], setup.on_illegal):
                    out.illegal[index] = flags[ILLEGAL] = True
                    if setup.on_illegal == RANDOM:
                        _step_randomly(game, log, slot, players[LEARNER])
            elif len(actions) and setup.autoreset == NEXT_STEP:
                slot.phase = UNDEALT
        elif not slot.waiting:
            continue
        slot.waiting = False
        while slot.phase == UNDEALT or slot.phase == OPENING or slot.phase == PLAYING:
            if slot.phase == UNDEALT:
                _take_seats(public, slot, cumulative_probs, setup.mixed != 0, setup.seat)
                episodes.deal_next(game, log, slot.deals)
            stopped = seating.play(game, log, room, slot, players, networks)
            if not stopped or not (public.over or public.turn == slot.seat):
                slot.waiting = True
                break
            if slot.phase == OPENING:
                slot.phase = episodes.check_deal(game, slot.deals)
                if slot.phase == FAILED:
                    flags[STUCK] = True
                elif slot.phase == UNDEALT:
                    slot.skipped_games += 1
                    slot.skipped_shares += _count_result(public, slot, own_results)
                continue
            if public.over or setup.weights.books:
                out.rewards[index] = rewards.collect(game, slot.seat, setup.weights)
                slot.earned += out.rewards[index]
            slot.phase = READY
            if public.over:
                flags[ENDED] = True
                _count_result(public, slot, own_results)
                _report_ending(game, log, slot, setup, out, index)
                slot.phase = UNDEALT if setup.autoreset == SAME_STEP else OVER
        waiting += slot.waiting
        if not slot.waiting:
            out.seats[index] = slot.seat
            seen = out.observations[index]
            registry.observe_seat(game, log, slot.seat, setup.at, seen, out.masks[index])
    return waiting


ADVANCE = quick_kernels(_advance)


@jit_inline
def _clear(out: Step, start: int, stop: int) -> None:
    _fill_with_zeros(out.rewards, start, stop)
    _fill_with_zeros(out.terminated, start, stop)
    _fill_with_zeros(out.illegal, start, stop)
    _fill_with_zeros(out.win_shares, start, stop)
    _fill_with_zeros(out.skipped_games, start, stop)
    _fill_with_zeros(out.skipped_win_shares, start, stop)


@jit_inline
def _fill_with_zeros(array: Array, start: int, stop: int) -> None:
    for index in range(start, stop):
        array[index] = 0


@jit_inline
def _count_result(public: Record, slot: Record, results: Array) -> int:
    """Add a finished game to the results against the agent on the learner's left."""
    opponent = slot.players[left_of(public, slot.seat, 1)]
    share = seating.share_of_win(public, slot.seat)
    results[opponent, 0] += 1
    results[opponent, 1] += share
    return share


@jit_inline
def _report_ending(
    game: Record, log: Array, slot: Record, setup: Record, out: Step, index: int
) -> None:
    out.terminated[index] = True
    out.win_shares[index] = engine.win_share(game.public, slot.seat)
    out.skipped_games[index] = slot.skipped_games
    out.skipped_win_shares[index] = slot.skipped_shares / WHOLE_WIN
    slot.skipped_games = slot.skipped_shares = 0
    out.last_returns[index] = slot.earned
    out.last_lengths[index] = slot.asks
    if setup.autoreset == SAME_STEP:
        me = own(game, slot.seat)
        registry.observe(game.public, me, log, setup.at, out.last_observations[index])
        out.last_seats[index] = slot.seat
        if len(out.last_hands):
            registry.write_hands(game, slot.seat, out.last_hands[index])


@jit
def _step_randomly(game: Record, log: Array, slot: Record, learner: Record) -> None:
    public = game.public
    choosing.weigh(public, own(game, slot.seat), choosing.RANDOM, learner.parameters, slot.choice)
    target, want = choosing.pick(public, slot.seat, slot.choice)
    engine.step(game, log, engine.to_action(public, slot.seat, target, want))


@jit
def _take_seats(
    public: Record, slot: Record, cumulative_probs: Array, mixed: bool, seat: int
) -> None:
    """Seat the learner and its opponents for a slot's next game."""
    stream = slot.choice.stream
    stream.state = random_streams.start(slot.agent_key, slot.deals.slot, slot.deals.game)
    any_seat = random_streams.below(stream, public.players)
    draw = random_streams.uniform(stream)
    slot.seat = any_seat if seat == ANY_SEAT else seat
    slot.players[slot.seat] = LEARNER
    for places in range(1, public.players):
        player = 0
        while cumulative_probs[places - 1, player] <= draw:
            player += 1
        slot.players[left_of(public, slot.seat, places)] = player
        if mixed:
            draw = random_streams.uniform(stream)
    slot.phase = OPENING
    slot.has_state = 0
    slot.earned = 0
    slot.asks = 0


@jit
def clear_slots(slots: Array, indices: Array, dealers: Array, keys: Array) -> None:
    """Mark some slots to be dealt again, and seed those that `starts.keys_of` gave keys."""
    for index in indices:
        slot = slots[index]
        slot.phase = UNDEALT
        slot.deals.dealer = dealers[index]
        slot.deals.stacked = False
        slot.deals.tries = 0
        if keys[index, 0] != RUNS_ON:
            slot.deals.key = keys[index, 0]
            slot.agent_key = keys[index, 1]
            slot.deals.slot = keys[index, 2]
            slot.deals.game = 0
            slot.skipped_games = slot.skipped_shares = 0


@jit
def sit_at_given_games(
    games: Array, slots: Array, indices: Array, setups: Array, cumulative_probs: Array
) -> None:
    """Seat everyone at games in mid-play. A learner with no seat of its own takes the turn's."""
    setup = setups[0]
    for index in indices:
        public = games[index].public
        slot = slots[index]
        seat = public.turn if setup.seat == ANY_SEAT else setup.seat
        _take_seats(public, slot, cumulative_probs, setup.mixed != 0, seat)
        slot.deals.game += 1
        slot.deals.stacked = True  # so that it is refused if the learner never gets to ask


@jit_unchecked
def write_hands(games: Array, slots: Array, hands: Array) -> None:
    """Write every seat's hand in each game, clockwise from the learner's."""
    for index in range(len(games)):
        registry.write_hands(games[index], slots[index].seat, hands[index])


@jit_unchecked
def write_masks(games: Array, slots: Array, setups: Array, masks: Array) -> None:
    """Write the learner's mask in each game."""
    for index in range(len(games)):
        game = games[index]
        me = own(game, slots[index].seat)
        registry.write_layout_mask(game.public, me, setups[0].at, masks[index])
