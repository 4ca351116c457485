"""The one compiled loop that plays agents' turns, for the arena and the Gymnasium environments."""

import numpy as np

from gofish_agents.bots import choosing
from gofish_agents.bots.choosing import CHEATER, CHOICE, MAX_PARAMETERS
from gofish_agents.neural import inference
from gofish_agents.neural.inference import PLAN
from gofish_env.core import cards, engine
from gofish_env.core.state import own
from gofish_env.episodes import DEALS
from gofish_env.jit import Array, Record, jit, jit_inline
from gofish_env.observations import registry
from gofish_env.rules import MAX_PLAYERS

OUTSIDE, NETWORK = -2, -3
"""Beside the bots of `choosing`, a player is one that Python plays, or a compiled policy."""

WHOLE_WIN = 60
"""Win shares are counted in 60ths, so that their sums are exact in any order."""

PLAYER = np.dtype(
    [("kind", "i4"), ("sample", "i4"), ("parameters", "f8", MAX_PARAMETERS), ("plan", PLAN)],
    align=True,
)

SLOT = np.dtype(
    [
        ("players", "i2", MAX_PLAYERS),  # each seat's index among the PLAYER records
        ("seat", "i1"),  # of the learner, or of the agent being evaluated
        ("phase", "i1"),
        ("waiting", "i1"),  # set while the game waits for Python
        ("has_state", "i1"),  # a bit for each seat whose agent has a state from this game
        ("row", "i4"),  # where compiled policies keep those states
        ("choice", CHOICE),
        ("agent_key", "i8"),  # as `deals.key` is for the shuffle
        ("deals", DEALS),
        # The rest is for a learner: its episode so far, and the games skipped before that.
        ("earned", "f8"),
        ("asks", "i4"),
        ("skipped_games", "i4"),
        ("skipped_shares", "i8"),
    ],
    align=True,
)


@jit_inline
def play(
    game: Record, log: Array, room: int, slot: Record, players: Array, networks: Array
) -> bool:
    """Play until the game ends or it is the turn of a player from outside.

    Returns False if it stopped early, because the log has more than `room` events and must grow.
    `networks` is None where no policy is seated, which spares compiling the code that runs one.
    """
    public = game.public
    while public.events <= room:
        player = players[slot.players[public.turn]]
        if public.over or player.kind == OUTSIDE:
            return True
        target, want = decide(game, log, player, slot, networks)
        engine.ask(game, log, target, want)
    return False


@jit_inline
def share_of_win(public: Record, seat: int) -> int:
    """Return a seat's win share in a finished game, as a part of `WHOLE_WIN`."""
    won, winners = engine.result(public, seat)
    return won * WHOLE_WIN // winners


@jit_inline
def decide(game: Record, log: Array, player: Record, slot: Record, networks: Array) -> Array:
    """Return the target and the want that a compiled player chooses for the seat with the turn."""
    public = game.public
    choice = slot.choice
    if networks is not None and player.kind == NETWORK:
        return _ask_network(game, log, player, slot, networks)
    if player.kind == CHEATER:
        choosing.weigh_cheating(game, choice)
    else:
        choosing.weigh(public, own(game, public.turn), player.kind, player.parameters, choice)
    return choosing.pick(public, public.turn, choice)


@jit
def _ask_network(game: Record, log: Array, player: Record, slot: Record, networks: Array) -> Array:
    public = game.public
    wants = engine.legal_wants(public, game.hands[public.turn])
    forced = cards.size(wants) == 1 and cards.size(public.holders) == 2
    if forced and not player.plan.state_size:
        return cards.lowest(public.holders & ~(1 << public.turn)), cards.lowest(wants)
    run_network(game, log, player.plan, slot, networks)
    _, _, _, mask, _, asks, scores = networks
    action = inference.pick(scores, mask, asks, player.sample != 0, slot.choice.stream)
    return engine.from_action(public, public.turn, action)


@jit_inline
def run_network(game: Record, log: Array, plan: Record, slot: Record, networks: Array) -> None:
    """Leave the mask and the scores of the seat with the turn in `networks`."""
    weights, states, seen, mask, work, asks, scores = networks
    seat = game.public.turn
    state = states[slot.row, seat]
    if not slot.has_state >> seat & 1:
        slot.has_state |= 1 << seat
        for index in range(plan.state_size):
            state[index] = 0
    registry.observe_seat(game, log, seat, plan.at, seen, mask)
    inference.score(game.public, plan, weights, seen, state, work, asks, scores)
