"""Families of opponents that no shipped policy has met, in training or in tuning.

Each reads something that no bot and no league style does. Keep them out of training, or they will
measure nothing. Their play is fixed, as every versioned agent's is.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.fitting import UnfittedAgent
from gofish_agents.function_agent import FunctionAgent
from gofish_agents.population import Population
from gofish_agents.scoring import Scores
from gofish_env import GoFishError, Layout, Rules
from gofish_env.io import as_count

Blocks = dict[str, NDArray[np.float32]]
Preference = Callable[[Blocks], Scores]
"""From a batch's blocks, this gives scores that broadcast to [batch, other seats, ranks]."""


class Family(NamedTuple):
    """A family has three members, who read the same things and weigh them differently."""

    summary: str
    observation: str
    members: list[Preference]
    sample: bool = False
    remember: Callable[[Blocks, NDArray[np.float32]], Scores] | None = None
    """This turns the blocks and a state, [batch, seats, ranks], into the block `kept`."""


def _held(seen: Blocks) -> Scores:
    return seen["hand"][:, None]


def _odds(seen: Blocks) -> Scores:
    return seen["odds"][:, 1:]


def _sensible(seen: Blocks) -> Scores:
    """Put certain catches first, and certain misses last."""
    return 100.0 * (_odds(seen) >= 1) - 100.0 * (_odds(seen) <= 0)


def _order(seen: Blocks) -> Scores:
    return np.arange(seen["hand"].shape[1], dtype=np.float32)


def _just_seen(seen: Blocks) -> Scores:
    return 10 * (seen["has"][:, 1:] - seen["lacks"][:, 1:])


def _lead(seen: Blocks) -> Scores:
    """Give each other seat's lead over the observer, in books."""
    return (seen["books"][:, 1:] - seen["books"][:, :1])[..., None]


def _whims(seed: int) -> Preference:
    """Ask sensibly, and then by a fixed random score for each ask and number of cards held."""

    def preference(seen: Blocks) -> Scores:
        table = np.random.default_rng(seed).random((4, *_odds(seen).shape[1:]))
        whims: Scores = np.choose(np.rint(4 * _held(seen)).astype(int) % 4, table)
        return _sensible(seen) + whims

    return preference


def _wrongs(seen: Blocks, kept: NDArray[np.float32]) -> Scores:
    """Count each seat's asks for a rank, twice while it gains cards, until it is asked back."""
    gained = seen["gained"].any(axis=2, keepdims=True)
    return np.where(seen["was_asked"], 0, kept + seen["asked_for"] * (1 + gained))


def _waits(seen: Blocks, kept: NDArray[np.float32]) -> Scores:
    """Count the asks since it named each rank, and since each other seat was asked for it."""
    named = np.concatenate([seen["asked_for"][:, :1], seen["was_asked"][:, 1:]], axis=1)
    return np.where(named, 0, kept + 1)


def _fading(seen: Blocks, kept: NDArray[np.float32]) -> Scores:
    word = seen["has"] - seen["lacks"]
    return np.where(word, word, 0.75 * kept)


FAMILIES = {
    "orderly-v0": Family(
        "asks in the order of the ranks",
        "summary",
        [
            lambda seen: _sensible(seen) - _order(seen),
            lambda seen: 100.0 * (_odds(seen) >= 1) + _order(seen),
            lambda seen: _sensible(seen) - 50 * seen["asks"][:, :1] - _order(seen) / 100,
        ],
    ),
    "copycats-v0": Family(
        "asks for what others have asked for",
        "summary",
        [
            lambda seen: seen["asks"][:, 1:],
            lambda seen: _sensible(seen) + seen["asks"].sum(axis=1, keepdims=True),
            lambda seen: _sensible(seen) + 4 * seen["asks"][:, 1:] + _held(seen),
        ],
    ),
    "gamblers-v0": Family(
        "draws its asks by their odds",
        "summary",
        [
            lambda seen: 3 * _odds(seen),
            lambda seen: 8 * _odds(seen) + 4 * _held(seen),
            lambda seen: 5 * _odds(seen) + 10 * seen["known"][:, :1],
        ],
        sample=True,
    ),
    "short-memories-v0": Family(
        "knows only what has just happened",
        "recent",
        [
            _just_seen,
            lambda seen: _just_seen(seen) + _held(seen),
            lambda seen: _just_seen(seen) + seen["gained"][:, :1],
        ],
    ),
    "scorekeepers-v0": Family(
        "plays by who leads in books",
        "summary",
        [
            lambda seen: _sensible(seen) + 20 * _lead(seen) + _held(seen),
            lambda seen: _sensible(seen) + np.where(_lead(seen) > 0, _odds(seen), _held(seen)),
            lambda seen: _sensible(seen) + np.where(_lead(seen) < 0, -_odds(seen), -_held(seen)),
        ],
    ),
    "eccentrics-v0": Family(
        "has fixed whims",
        "summary",
        [_whims(seed) for seed in (1, 2, 3)],
    ),
    "avengers-v0": Family(
        "asks back for what others have taken",
        "recent",
        [
            lambda seen: seen["kept"][:, 1:].sum(axis=2, keepdims=True) + _held(seen),
            lambda seen: _just_seen(seen) + seen["kept"][:, 1:] + _held(seen) / 4,
            lambda seen: _just_seen(seen) + 3 * seen["kept"][:, 1:].max(axis=1, keepdims=True),
        ],
        remember=_wrongs,
    ),
    "rotators-v0": Family(
        "asks for each rank in turn",
        "recent",
        [
            lambda seen: _just_seen(seen) * 100 + seen["kept"][:, :1],
            lambda seen: _just_seen(seen) * 100 + seen["kept"][:, 1:],
            lambda seen: _just_seen(seen) * 100 + np.minimum(seen["kept"][:, :1], 4) * _held(seen),
        ],
        remember=_waits,
    ),
    "fading-memories-v0": Family(
        "has a memory that fades",
        "recent",
        [
            lambda seen: 12 * seen["kept"][:, 1:],
            lambda seen: 20 * seen["kept"][:, 1:] + 6 * _held(seen),
            lambda seen: 40 * seen["kept"][:, 1:] + 3 * (seen["kept"][:, :1] > 0),
        ],
        sample=True,
        remember=_fading,
    ),
}


def family(name: str, /, member: object = None) -> Agent:
    """Make a whole family, as a population, or only its member 1, 2 or 3."""
    numbers = range(1, len(FAMILIES[name].members) + 1)
    if member is None:
        return Population(name, [family(name, number) for number in numbers])
    number = as_count("member", member, numbers[0], numbers[-1])
    make = functools.partial(_member, name, number)
    return UnfittedAgent(f"{name}:member={number}", make, thread_safe=True)


def _member(name: str, number: int, rules: Rules) -> FunctionAgent:
    if rules.ask != "rank":
        raise GoFishError(f"{name} plays only games in which an ask names a rank")
    chosen = FAMILIES[name]
    scores = functools.partial(_scores, name, number, Layout(rules, chosen.observation))
    state = np.zeros((rules.players, rules.ranks), np.float32) if chosen.remember else None
    return FunctionAgent(scores, chosen.observation, sample=chosen.sample, state=state)


def _scores(
    name: str,
    number: int,
    layout: Layout,
    observations: NDArray[np.float32],
    masks: NDArray[np.int8],
    states: Any = None,
) -> Any:
    chosen = FAMILIES[name]
    blocks = layout.split(observations)
    if chosen.remember:
        blocks["kept"] = chosen.remember(blocks, states).astype(np.float32)
    shape = (len(masks), layout.rules.players - 1, layout.rules.ranks)
    scores = np.broadcast_to(chosen.members[number - 1](blocks), shape).reshape(masks.shape)
    return (scores, blocks["kept"]) if chosen.remember else scores
