"""A two-player game's whole tree, in sequence form.

A *decision* is an information state at which a seat asks, with perfect recall. A *sequence* is one
legal action of one decision; sequence 0 stands for no action yet. A *strategy* is an array with the
probability of each sequence at its decision, for both seats.
"""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_agents.solving import branching
from gofish_agents.solving.branching import FRAME
from gofish_env import GoFishError, Rules
from gofish_env.core import engine
from gofish_env.core.log import MAX_EVENTS_AT_ONCE, new_logs
from gofish_env.core.state import Records, new_games
from gofish_env.jit import Array, Record, jit, jit_allocating, random_streams

MAX_HISTORIES = 12_000_000
"""A game may have this many histories at which someone asks. They fit in 4 GB."""

_MAX_DEPTH = 1024
_MAX_TRIES = 200_000
_PROBES = 1000
_PROBE_WORK = 500_000
_PROBE_MARGIN = 3
_UNDEALT, _HERE, _CHILD, _CHOSEN = range(4)
"""These are the places of the frames that a probe uses."""

_BATCH = 4096


class TooLargeError(GoFishError):
    """This is raised for a game that cannot be solved exactly."""


class Tree(NamedTuple):
    """A tree lists a game's decisions, each after the one that leads to it."""

    histories: int
    """This counts the histories at which someone asks."""
    seats: NDArray[np.int8]
    """This gives the seat that makes each decision."""
    parents: NDArray[np.int32]
    """For each decision, this gives the sequence that its seat last chose before it."""
    firsts: NDArray[np.int32]
    """This gives each decision's first sequence, and then the number of sequences."""
    keys: NDArray[np.uint64]
    """Each row is one decision's `branching.KEY`."""
    actions: NDArray[np.int8]
    """This gives the action of each sequence."""
    endings: NDArray[np.int32]
    """Each ending that is not a tie has a row, which holds both seats' last sequences."""
    payoffs: NDArray[np.float64]
    """This is seat 0's return at each of those endings, times the probability of its cards."""
    scripts: NDArray[np.int8]
    """For each decision in turn, this holds a deck and the actions that reach the decision."""
    script_starts: NDArray[np.int64]


def _frames(rules: Rules, count: int) -> Records:
    frames = np.zeros(count, FRAME)
    frames["game"][0] = new_games(rules, 1)[0]
    return frames


def _too_large(rules: Rules) -> TooLargeError:
    return TooLargeError(
        f"the game ({rules}) is too large to solve exactly: the limit is {MAX_HISTORIES:,} "
        "histories. Use a small deck, such as the rules tiny or small"
    )


@functools.lru_cache(maxsize=8)
def check_solvable(rules: Rules) -> None:
    """Raise `TooLargeError` at once for a game that is clearly beyond the limit."""
    if rules.players != 2:
        raise TooLargeError(f"only two-player games are solved exactly, not {rules.players}")
    log = new_logs(1, MAX_EVENTS_AT_ONCE)[0]
    if _estimate(_frames(rules, 4), log, np.zeros(1, random_streams.STREAM)) > (
        _PROBE_MARGIN * MAX_HISTORIES
    ):
        raise _too_large(rules)


@functools.lru_cache(maxsize=2)
def tree_of(rules: Rules) -> Tree:
    """Build the tree, with seat 0 asking first. Raises `TooLargeError`."""
    check_solvable(rules)
    log = new_logs(1, MAX_EVENTS_AT_ONCE)[0]
    tree = Tree(*_grow(_frames(rules, _MAX_DEPTH), log, MAX_HISTORIES))
    if tree.histories > MAX_HISTORIES:
        raise _too_large(rules)
    return tree


def games_at_decisions(rules: Rules, tree: Tree) -> Iterator[tuple[int, Records, Records]]:
    """Yield games that stand at each decision in turn, in batches.

    A batch is its first decision's number, its games and their logs. It overwrites the one before.
    """
    games = new_games(rules, _BATCH)
    logs = new_logs(_BATCH, MAX_EVENTS_AT_ONCE)
    for first in range(0, len(tree.seats), _BATCH):
        starts = tree.script_starts[first : first + _BATCH + 1]
        while (events := _replay(tree.scripts, starts, games, logs)) > logs.shape[1]:
            logs = new_logs(_BATCH, events)
        yield first, games[: len(starts) - 1], logs[: len(starts) - 1]


@jit
def _replay(scripts: Array, starts: Array, games: Array, logs: Array) -> int:
    """Play each script, and return the most events in any game."""
    most = 0
    for index in range(len(starts) - 1):
        game = games[index]
        log = logs[index]
        deck_size = game.public.ranks * game.public.suits
        for place in range(deck_size):
            game.deck[place] = scripts[starts[index] + place]
        engine.deal(game, log, 1)
        for place in range(starts[index] + deck_size, starts[index + 1]):
            engine.step(game, log, scripts[place])
        most = max(most, game.public.events)
    return most


@jit
def _estimate(frames: Array, log: Array, randomness: Array) -> float:
    """Estimate the number of histories by Knuth's method, from random paths down the tree."""
    frame = frames[_HERE]
    total = 0.0
    probes = 0
    work = 0
    while probes < _PROBES and work < _PROBE_WORK:
        frames[_HERE] = frames[_UNDEALT]
        branching.start(frame)
        width = 1.0
        while not frame.game.public.over:
            total += width
            children = _descend(frames, log, randomness[0])
            width = width * children
            work = work + children
            if children == 0 or total > _PROBES * _PROBE_MARGIN * MAX_HISTORIES:
                return np.inf
        probes += 1
    return total / probes


@jit
def _descend(frames: Array, log: Array, stream: Record) -> int:
    """Replace the probe's frame with one of its children, uniformly.

    Returns how many it had, or 0 if they are too many to count.
    """
    children = 0
    while branching.next_child(frames[_HERE], frames[_CHILD], log):
        if frames[_HERE].tries > _MAX_TRIES:
            return 0
        children += 1
        if random_streams.uniform(stream) * children < 1:
            frames[_CHOSEN] = frames[_CHILD]
    frames[_HERE] = frames[_CHOSEN]
    return children


@jit_allocating
def _grow(frames: Array, log: Array, limit: int) -> Array:
    """Walk the tree depth first, and return the fields of a `Tree`. Stops past `limit`."""
    seats = [np.int8(0)][:0]
    parents = [np.int32(0)][:0]
    firsts = [np.int32(1)]
    keys = [np.uint64(0)][:0]
    actions = [np.int8(-1)]
    endings = [np.int32(0)][:0]
    payoffs = [0.0][:0]
    scripts = [np.int8(0)][:0]
    script_starts = [0]
    choices = {(np.uint64(0), np.uint64(0)): np.int32(0)}
    branching.start(frames[0])
    depth = histories = 0
    while depth >= 0 and histories <= limit:
        frame = frames[depth]
        child = frames[depth + 1]
        if not branching.next_child(frame, child, log):
            depth -= 1
            continue
        child.sequences[0] = frame.sequences[0]
        child.sequences[1] = frame.sequences[1]
        if depth:
            while actions[frame.choice] != frame.action:
                frame.choice += 1
            child.sequences[frame.game.public.turn] = frame.choice
        public = child.game.public
        if public.over:
            payoff = child.prob * engine.final_return(public, 0)
            if payoff != 0:
                endings.append(np.int32(child.sequences[0]))
                endings.append(np.int32(child.sequences[1]))
                payoffs.append(payoff)
            continue
        depth += 1
        histories += 1 if depth + 1 < len(frames) else limit
        key = child.second_key if public.turn else child.first_key
        child.choice = choices.setdefault((key.high, key.low), np.int32(len(actions)))
        if child.choice == len(actions):
            seats.append(public.turn)
            parents.append(np.int32(child.sequences[public.turn]))
            keys.append(key.high)
            keys.append(key.low)
            for action in range(public.ranks * public.planes):
                if engine.is_legal(child.game, action):
                    actions.append(np.int8(action))
            firsts.append(np.int32(len(actions)))
            for place in range(public.ranks * public.suits):
                scripts.append(child.game.deck[place])
            for earlier in range(1, depth):
                scripts.append(np.int8(frames[earlier].action))
            script_starts.append(len(scripts))
    return (
        histories,
        np.array(seats),
        np.array(parents),
        np.array(firsts),
        np.array(keys).reshape(-1, 2),
        np.array(actions),
        np.array(endings).reshape(-1, 2),
        np.array(payoffs),
        np.array(scripts),
        np.array(script_starts),
    )


@jit
def pay_against(tree: Array, strategy: Array, seat: int, reach: Array, earned: Array) -> None:
    """Set `earned` to what each of the seat's sequences gets from the endings that follow it.

    The other seat plays `strategy`. `reach` is left with its probability of each sequence.
    """
    reach[0] = 1
    for decision in range(len(tree.seats)):
        if tree.seats[decision] != seat:
            for sequence in range(tree.firsts[decision], tree.firsts[decision + 1]):
                reach[sequence] = reach[tree.parents[decision]] * strategy[sequence]
    earned[:] = 0
    for ending in range(len(tree.payoffs)):
        mine = tree.endings[ending, seat]
        theirs = tree.endings[ending, 1 - seat]
        earned[mine] += (1 - 2 * seat) * tree.payoffs[ending] * reach[theirs]


@jit_allocating
def best_response(tree: Array, strategy: Array, seat: int) -> float:
    """Give the most that `seat` can expect while the other plays `strategy`."""
    reach = np.zeros(len(strategy))
    earned = np.zeros(len(strategy))
    pay_against(tree, strategy, seat, reach, earned)
    for decision in range(len(tree.seats) - 1, -1, -1):
        if tree.seats[decision] == seat:
            best = -np.inf
            for sequence in range(tree.firsts[decision], tree.firsts[decision + 1]):
                best = max(best, earned[sequence])
            earned[tree.parents[decision]] += best
    return float(earned[0])


def mixture(tree: Tree, strategies: Iterable[NDArray[np.float64]]) -> NDArray[np.float64]:
    """Give the one strategy that plays as drawing one of these for each game does.

    At a decision, each counts by how likely its own earlier choices were to lead there.
    """
    total = np.zeros(len(tree.actions))
    reach = np.zeros(len(tree.actions))
    unused = np.zeros(len(tree.actions))
    for strategy in strategies:
        for seat in range(2):
            pay_against(tree, strategy, seat, reach, unused)
        total += reach
    # Sequence 0 belongs to no decision.
    before = np.append(total[0], np.repeat(total[tree.parents], np.diff(tree.firsts)))
    return np.divide(total, before, out=np.zeros_like(total), where=before > 0)
