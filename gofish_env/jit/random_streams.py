"""Random numbers for compiled code: SplitMix64 streams, derived from explicit seeds.

A seed and a purpose give a key. A key, a slot's number and a game's number give a stream. So a
game never depends on the batch size or the thread count, and neighbouring seeds share no games.
"""

import enum

import numpy as np

from gofish_env.io.values import as_seed
from gofish_env.jit.decorators import Record, jit_inline

STREAM = np.dtype([("state", "u8")], align=True)

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


class Purpose(enum.IntEnum):
    """What a key is for. Keys for different purposes are unrelated, whatever the seeds."""

    DEALS = 0
    AGENTS = 1
    EVALUATION_DEALS = 2
    EVALUATION_AGENTS = 3


def fresh_seed() -> int:
    """A seed from the operating system, for a caller who passed None."""
    return as_seed(np.random.SeedSequence().entropy)


def key(seed: int, purpose: Purpose) -> int:
    sequence = np.random.SeedSequence(as_seed(seed), spawn_key=(int(purpose),))
    return int(sequence.generate_state(1, np.uint64)[0]) >> 1


@jit_inline
def _scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ bits >> np.uint64(30)) * _FIRST
    bits = (bits ^ bits >> np.uint64(27)) * _SECOND
    return bits ^ bits >> np.uint64(31)


@jit_inline
def start(key: int, slot: int, game: int) -> np.uint64:
    """The first state of one game's stream."""
    state = _scramble(np.uint64(key) + np.uint64(slot) * _STEP)
    return _scramble(state + np.uint64(game) * _STEP)


@jit_inline
def advance(state: np.uint64) -> np.uint64:
    return state + _STEP


@jit_inline
def value_below(state: np.uint64, limit: int) -> int:
    """A state's number in `range(limit)`, for a limit up to 1,024. The bias is below 2**-43."""
    scaled = (_scramble(state) >> np.uint64(11)) * np.uint64(limit) >> np.uint64(53)
    return np.int64(scaled)  # type: ignore[return-value]


@jit_inline
def below(stream: Record, limit: int) -> int:
    stream.state = advance(stream.state)
    return value_below(stream.state, limit)


@jit_inline
def uniform(stream: Record) -> float:
    """The stream's next number in [0, 1)."""
    stream.state = advance(stream.state)
    return float(_scramble(stream.state) >> np.uint64(11)) * 2.0**-53
