"""One compiled step of many games, each between a learner and its opponents, resets included."""

import numpy as np

from gofish_agents.bots import choosing
from gofish_agents.play import seating
from gofish_env import episodes
from gofish_env.core import engine, rewards
from gofish_env.core.rewards import WEIGHTS
from gofish_env.core.state import left_of, own
from gofish_env.episodes import FAILED, RANDOM, READY, UNDEALT
from gofish_env.jit import Array, Arrays, Record, jit, jit_inline, prefetch, random_streams
from gofish_env.observations import OFFSETS, registry

OPENING, PLAYING, OVER = range(FAILED + 1, FAILED + 4)
"""A slot's phases, beside `UNDEALT`, `READY` and `FAILED`. Opponents move in `OPENING`, before the
learner's first move, and in `PLAYING`."""

NEXT_STEP, SAME_STEP, DISABLED = range(3)
LEARNER, ANY_SEAT = 0, -1

_FIT_IN_CACHE = 4096
"""Up to about this many games, prefetching gains nothing."""

SETUP = np.dtype(
    [
        ("weights", WEIGHTS),
        ("at", OFFSETS),
        ("on_illegal", "i1"),
        ("autoreset", "i1"),
        ("mixed", "i1"),
        ("failures", "i1"),
    ],
    align=True,
)


@jit
def advance(
    start: int, stop: int, resumed: bool, seated: Arrays, given: Arrays, out: Arrays
) -> int:
    """Bring each slot to its learner's next decision, or to its end. See `SeatedGames.run`.

    `cumulative_probs[places - 1]` is over the players who may take that seat. `out` has the arrays
    of a `Step`.
    """
    games, logs, room, slots, players, networks = seated
    setups, cumulative_probs, actions = given
    seen, masks, last_seen, last_seats, last_hands = out[:5]
    earned, ended, illegal, shares, opponents, seats = out[5:]
    setup, waiting = setups[0], 0
    for index in range(start, stop):
        game, log, slot = games[index], logs[index], slots[index]
        public = game.public
        if len(games) > _FIT_IN_CACHE:
            prefetch(games, index + 2)
            prefetch(slots, index + 2)
            prefetch(seen, index + 2)
        if not resumed:
            earned[index], shares[index], illegal[index], opponents[index] = 0, 0, False, LEARNER
            if setup.autoreset == SAME_STEP:
                last_seats[index] = 0
            ended[index] = False
            if len(actions) and slot.phase == READY:
                illegal[index] = not episodes.play(game, log, actions[index], setup.on_illegal)
                slot.phase = PLAYING
                if illegal[index] and setup.on_illegal == RANDOM:
                    _step_randomly(game, log, slot, players[LEARNER])
            elif len(actions) and setup.autoreset == NEXT_STEP:
                slot.phase = UNDEALT
        elif not slot.waiting:
            continue
        slot.waiting = False
        while slot.phase == UNDEALT or slot.phase == OPENING or slot.phase == PLAYING:
            if slot.phase == UNDEALT:
                _deal(game, log, slot, cumulative_probs, setup.mixed != 0)
            stopped = seating.play(game, log, room, slot, players, networks)
            if not stopped or not (public.over or public.turn == slot.seat):
                slot.waiting = True
                break
            if slot.phase == OPENING:
                slot.phase = episodes.check_deal(game, slot.deals)
                if slot.phase == FAILED:
                    setup.failures = True
                continue
            earned[index], slot.phase = rewards.collect(game, slot.seat, setup.weights), READY
            if public.over:
                shares[index] = engine.win_share(public, slot.seat)
                ended[index], opponents[index] = True, slot.players[left_of(public, slot.seat, 1)]
                slot.phase = UNDEALT if setup.autoreset == SAME_STEP else OVER
                if setup.autoreset == SAME_STEP:
                    registry.observe_seat(
                        game, log, slot.seat, setup.at, last_seen[index], masks[index]
                    )
                    last_seats[index] = slot.seat
                    if len(last_hands):
                        registry.write_hands(game, slot.seat, last_hands[index])
        waiting += slot.waiting
        if not slot.waiting:
            seats[index] = slot.seat
            registry.observe_seat(game, log, slot.seat, setup.at, seen[index], masks[index])
    return waiting


@jit
def _step_randomly(game: Record, log: Array, slot: Record, learner: Record) -> None:
    public = game.public
    choosing.weigh(public, own(game, slot.seat), choosing.RANDOM, learner.parameters, slot.choice)
    target, want = choosing.pick(public, slot.seat, slot.choice)
    engine.step(game, log, engine.to_action(public, slot.seat, target, want))


@jit
def _deal(game: Record, log: Array, slot: Record, cumulative_probs: Array, mixed: bool) -> None:
    """Seat the learner and its opponents, and deal."""
    public, stream = game.public, slot.choice.stream
    stream.state = random_streams.start(slot.agent_key, slot.deals.slot, slot.deals.game)
    any_seat, draw = random_streams.below(stream, public.players), random_streams.uniform(stream)
    slot.seat = any_seat if slot.fixed_seat == ANY_SEAT else slot.fixed_seat
    slot.players[slot.seat] = LEARNER
    for places in range(1, public.players):
        slot.players[left_of(public, slot.seat, places)] = _drawn(
            cumulative_probs[places - 1], draw
        )
        draw = random_streams.uniform(stream) if mixed else draw
    slot.phase, slot.has_state = OPENING, 0
    episodes.deal_next(game, log, slot.deals)


@jit_inline
def _drawn(cumulative_probs: Array, draw: float) -> int:
    player = 0
    while cumulative_probs[player] <= draw:
        player += 1
    return player


@jit
def write_hands(games: Array, slots: Array, hands: Array) -> None:
    for index in range(len(games)):
        registry.write_hands(games[index], slots[index].seat, hands[index])


@jit
def write_masks(games: Array, slots: Array, offsets: Array, masks: Array) -> None:
    for index in range(len(games)):
        game = games[index]
        me = own(game, slots[index].seat)
        registry.write_layout_mask(game.public, me, offsets[0], masks[index])
