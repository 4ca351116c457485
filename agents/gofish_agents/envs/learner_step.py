"""One compiled step of many games, each between a learner and its opponents, resets included."""

import numpy as np

from gofish_agents.bots import choosing
from gofish_agents.play import seating
from gofish_env import episodes as episodes
from gofish_env.core import engine, rewards
from gofish_env.core.rewards import WEIGHTS
from gofish_env.core.state import left_of, own
from gofish_env.episodes import FAILED, RANDOM, READY, UNDEALT
from gofish_env.jit import random_streams
from gofish_env.jit.decorators import Array, Arrays, Record, jit, jit_inline
from gofish_env.jit.prefetching import prefetch
from gofish_env.observations import registry
from gofish_env.observations.registry import OFFSETS

OPENING, PLAYING, OVER = range(FAILED + 1, FAILED + 4)
"""A table's phases, beside `UNDEALT`, `READY` and `FAILED`. Opponents move in `OPENING`, before the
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
    """Bring each table to its learner's next decision, or to its end. See `SeatedGames.run`.

    `chances[places - 1]` holds running totals of each player's chance of that seat. `out` has the
    arrays of a `Step`.
    """
    games, logs, room, tables, players, networks = seated
    setups, chances, actions = given
    seen, masks, last_seen, last_seats, last_hands = out[:5]
    earned, ended, illegal, shares, opponents, seats = out[5:]
    setup, waiting = setups[0], 0
    for index in range(start, stop):
        game, log, table = games[index], logs[index], tables[index]
        public = game.public
        if len(games) > _FIT_IN_CACHE:
            prefetch(games, index + 2)
            prefetch(tables, index + 2)
            prefetch(seen, index + 2)
        if not resumed:
            earned[index], shares[index], illegal[index], opponents[index] = 0, 0, False, LEARNER
            if setup.autoreset == SAME_STEP:
                last_seats[index] = 0
            ended[index] = False
            if len(actions) and table.phase == READY:
                illegal[index] = not episodes.play(game, log, actions[index], setup.on_illegal)
                table.phase = PLAYING
                if illegal[index] and setup.on_illegal == RANDOM:
                    _step_randomly(game, log, table, players[LEARNER])
            elif len(actions) and setup.autoreset == NEXT_STEP:
                table.phase = UNDEALT
        elif not table.waiting:
            continue
        table.waiting = False
        while table.phase == UNDEALT or table.phase == OPENING or table.phase == PLAYING:
            if table.phase == UNDEALT:
                _deal(game, log, table, chances, setup.mixed != 0)
            stopped = seating.play(game, log, room, table, players, networks)
            if not stopped or not (public.over or public.turn == table.seat):
                table.waiting = True
                break
            if table.phase == OPENING:
                table.phase = episodes.judge_deal(game, table.deals)
                if table.phase == FAILED:
                    setup.failures = True
                continue
            earned[index], table.phase = rewards.collect(game, table.seat, setup.weights), READY
            if public.over:
                shares[index] = engine.win_share(public, table.seat)
                ended[index], opponents[index] = True, table.players[left_of(public, table.seat, 1)]
                table.phase = UNDEALT if setup.autoreset == SAME_STEP else OVER
                if setup.autoreset == SAME_STEP:
                    registry.observe_seat(
                        game, log, table.seat, setup.at, last_seen[index], masks[index]
                    )
                    last_seats[index] = table.seat
                    if len(last_hands):
                        registry.write_hands(game, table.seat, last_hands[index])
        waiting += table.waiting
        if not table.waiting:
            seats[index] = table.seat
            registry.observe_seat(game, log, table.seat, setup.at, seen[index], masks[index])
    return waiting


@jit
def _step_randomly(game: Record, log: Array, table: Record, learner: Record) -> None:
    public = game.public
    choosing.weigh(public, own(game, table.seat), choosing.RANDOM, learner.settings, table.mind)
    target, want = choosing.pick(public, table.seat, table.mind)
    engine.step(game, log, engine.to_action(public, table.seat, target, want))


@jit
def _deal(game: Record, log: Array, table: Record, chances: Array, mixed: bool) -> None:
    """Seat the learner and its opponents, and deal."""
    public, stream = game.public, table.mind.stream
    stream.state = random_streams.start(table.agent_key, table.deals.table, table.deals.game)
    any_seat, draw = random_streams.below(stream, public.players), random_streams.uniform(stream)
    table.seat = any_seat if table.fixed_seat == ANY_SEAT else table.fixed_seat
    table.players[table.seat] = LEARNER
    for places in range(1, public.players):
        table.players[left_of(public, table.seat, places)] = _drawn(chances[places - 1], draw)
        draw = random_streams.uniform(stream) if mixed else draw
    table.phase, table.remembers = OPENING, 0
    episodes.deal_next(game, log, table.deals)


@jit_inline
def _drawn(running_totals: Array, draw: float) -> int:
    player = 0
    while running_totals[player] <= draw:
        player += 1
    return player


@jit
def write_hands(games: Array, tables: Array, hands: Array) -> None:
    for index in range(len(games)):
        registry.write_hands(games[index], tables[index].seat, hands[index])


@jit
def write_masks(games: Array, tables: Array, masks: Array) -> None:
    for index in range(len(games)):
        game = games[index]
        registry.write_mask(game.public, own(game, tables[index].seat), masks[index])
