"""One compiled step of many games, each between a learner and its opponents, resets included."""

import numpy as np

from gofish_agents import strategies
from gofish_agents._play import seating
from gofish_env._episodes import MAX_TRIES
from gofish_env._jit import random_streams
from gofish_env._jit.decorators import Array, Record, jit, jit_inline
from gofish_env._jit.prefetching import prefetch
from gofish_env.core import engine, rewards
from gofish_env.core.rewards import WEIGHTS
from gofish_env.core.state import left_of, own
from gofish_env.layouts import OFFSETS
from gofish_env.observing import observations

UNDEALT, OPENING, READY, PLAYING, OVER, FAILED = range(6)
"""A table's phases. Opponents move in OPENING, before the learner's first move, and in PLAYING."""

RAISE, FORFEIT, RANDOM = range(3)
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
def first_refused(games: Array, tables: Array, setups: Array, actions: Array, limit: int) -> int:
    """The first table whose action must raise, or -1. A finished table's action is ignored."""
    for index in range(len(games)):
        accepted = 0 <= actions[index] < limit
        if setups[0].on_illegal == RAISE:
            accepted = engine.is_legal(games[index], actions[index])
        if not accepted and tables[index].phase == READY:
            return index
    return -1


@jit
def advance(
    start: int,
    stop: int,
    games: Array,
    logs: Array,
    room: int,
    tables: Array,
    players: Array,
    networks: Array,
    setups: Array,
    chances: Array,
    actions: Array,
    moved: Array,
    seen: Array,
    masks: Array,
    last_seen: Array,
    earned: Array,
    ended: Array,
    illegal: Array,
    shares: Array,
    opponents: Array,
    seats: Array,
) -> int:
    """Bring each table to its learner's next decision, or to its end. See `SeatedGames.run`.

    `chances[places - 1]` holds running totals of each player's chance of that seat. `moved` marks
    the tables that this step has begun, since Python's agents make it take several calls.
    """
    setup, waiting = setups[0], 0
    for index in range(start, stop):
        game, log, table = games[index], logs[index], tables[index]
        public = game.public
        if len(games) > _FIT_IN_CACHE:
            prefetch(games, index + 2)
            prefetch(tables, index + 2)
            prefetch(seen, index + 2)
        if not moved[index]:
            moved[index], earned[index], shares[index], illegal[index] = True, 0, 0, False
            ended[index] = table.phase == OVER and setup.autoreset != NEXT_STEP
            opponents[index] = LEARNER
            if len(actions) and table.phase == READY:
                illegal[index] = not engine.is_legal(game, actions[index])
                table.phase = PLAYING
                if not illegal[index]:
                    engine.step(game, log, actions[index])
                elif setup.on_illegal == RANDOM:
                    _step_randomly(game, log, table, players[LEARNER])
            elif len(actions) and setup.autoreset == NEXT_STEP:
                table.phase = UNDEALT
        elif not table.waiting:
            continue
        table.waiting = False
        while table.phase == UNDEALT or table.phase == OPENING or table.phase == PLAYING:
            if table.phase == UNDEALT:
                _deal(game, log, table, chances, setup.mixed != 0)
            forfeits = table.phase == PLAYING and illegal[index] and setup.on_illegal == FORFEIT
            stopped = seating.play(game, log, room, table, players, networks)
            if not stopped or not (public.over or public.turn == table.seat):
                table.waiting = True
                break
            if table.phase == OPENING:
                table.tries = table.tries + 1 if public.over else 0
                table.phase = UNDEALT if public.over else READY
                if public.over and (table.stacked or table.tries >= MAX_TRIES):
                    table.phase, setup.failures = FAILED, True
                table.stacked = False
            elif public.over or forfeits:
                earned[index], shares[index] = _conclude(public, table, setup, forfeits)
                ended[index], opponents[index] = True, table.players[left_of(public, table.seat, 1)]
                table.phase = UNDEALT if setup.autoreset == SAME_STEP else OVER
                if setup.autoreset == SAME_STEP:
                    observations.observe_seat(
                        game, log, table.seat, setup.at, last_seen[index], masks[index]
                    )
            else:
                table.phase = READY
                if setup.weights.books:
                    earned[index] = rewards.reward_due(
                        public, table.seat, setup.weights, table.paid_lead
                    )
                    table.paid_lead = rewards.lead(public, table.seat)
        waiting += table.waiting
        if not table.waiting:
            seats[index] = table.seat
            observations.observe_seat(game, log, table.seat, setup.at, seen[index], masks[index])
    return waiting


@jit
def _step_randomly(game: Record, log: Array, table: Record, learner: Record) -> None:
    public = game.public
    strategies.weigh(public, own(game, table.seat), strategies.RANDOM, learner.settings, table.mind)
    target, want = strategies.pick(public, table.seat, table.mind)
    engine.step(game, log, engine.to_action(public, table.seat, target, want))


@jit
def _conclude(public: Record, table: Record, setup: Record, forfeits: bool) -> tuple[float, float]:
    """The learner's last reward, and its win share."""
    if forfeits:
        public.over = True
        return rewards.forfeit_due(public, table.seat, setup.weights, table.paid_lead), 0.0
    reward = rewards.reward_due(public, table.seat, setup.weights, table.paid_lead)
    return reward, engine.win_share(public, table.seat)


@jit
def _deal(game: Record, log: Array, table: Record, chances: Array, mixed: bool) -> None:
    public, stream = game.public, table.mind.stream
    if not table.stacked:
        engine.shuffle(game, random_streams.start(table.deal_key, table.number, table.game))
    stream.state = random_streams.start(table.agent_key, table.number, table.game)
    any_seat, draw = random_streams.below(stream, public.players), random_streams.uniform(stream)
    table.seat = any_seat if table.fixed_seat == ANY_SEAT else table.fixed_seat
    table.players[table.seat] = LEARNER
    for places in range(1, public.players):
        table.players[left_of(public, table.seat, places)] = _drawn(chances[places - 1], draw)
        draw = random_streams.uniform(stream) if mixed else draw
    table.game, table.phase, table.paid_lead = table.game + 1, OPENING, 0
    engine.deal(game, log, table.dealer)


@jit_inline
def _drawn(running_totals: Array, draw: float) -> int:
    player = 0
    while running_totals[player] <= draw:
        player += 1
    return player


@jit
def write_hands(games: Array, tables: Array, hands: Array) -> None:
    for index in range(len(games)):
        observations.write_hands(games[index], tables[index].seat, hands[index])


@jit
def write_masks(games: Array, tables: Array, masks: Array) -> None:
    for index in range(len(games)):
        game = games[index]
        observations.write_mask(game.public, own(game, tables[index].seat), masks[index])
