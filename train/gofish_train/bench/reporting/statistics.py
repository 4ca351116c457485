"""Statistics for few runs on several tasks.

They are those of Agarwal et al., "Deep Reinforcement Learning at the Edge of the Statistical
Precipice" (2021). Scores are shaped [..., tasks, seeds].
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
RESAMPLES, _AT_ONCE = 10_000, 100


class Estimate(NamedTuple):
    value: float
    ci95: tuple[float, float] | None
    """None with one seed, which says nothing of how seeds differ."""


def interquartile_mean(scores: Scores) -> Scores:
    """The mean of all runs but the lowest and the highest quarter, rounded down."""
    ordered = np.sort(scores.reshape(*scores.shape[:-2], -1), axis=-1)
    cut = ordered.shape[-1] // 4
    return np.asarray(ordered[..., cut : ordered.shape[-1] - cut].mean(axis=-1))


def mean(scores: Scores) -> Scores:
    return np.asarray(scores.mean(axis=(-2, -1)))


def improvement(ours: Scores, theirs: Scores) -> Scores:
    """The chance that one of our runs beats one of theirs on a random task. A tie counts half."""
    wins = (np.sign(ours[..., :, None] - theirs[..., None, :]) + 1) / 2
    return np.asarray(wins.mean(axis=(-3, -2, -1)))


def gap_closed(ours: Scores, floor: Scores, ceiling: Scores) -> Scores:
    """How much of the way from the floor's mean to the ceiling's our mean has come."""
    return np.asarray((mean(ours) - mean(floor)) / (mean(ceiling) - mean(floor)))


def profile(scores: Scores, levels: Scores) -> tuple[Scores, Scores, Scores]:
    """The share of all runs that score above each level, and the ends of its 95% interval."""

    def above(sample: Scores) -> Scores:
        return np.asarray((sample[..., None] > levels).mean(axis=(-3, -2)))

    return above(scores), *_interval(above, [scores], RESAMPLES // 10)


def estimate(statistic: Callable[..., Scores], *samples: Scores) -> Estimate:
    """A statistic, with the percentile interval of a bootstrap that redraws each task's seeds."""
    value = float(statistic(*samples))
    if min(sample.shape[1] for sample in samples) < 2:
        return Estimate(value, None)
    low, high = _interval(statistic, samples, RESAMPLES)
    return Estimate(value, (float(low), float(high)))


def _interval(
    statistic: Callable[..., Scores], samples: Sequence[Scores], resamples: int
) -> tuple[Scores, Scores]:
    rng = np.random.default_rng(0)

    def redrawn(sample: Scores) -> Scores:
        picks = rng.integers(sample.shape[1], size=(_AT_ONCE, *sample.shape))
        return np.take_along_axis(sample[None], picks, axis=2)

    values = [statistic(*map(redrawn, samples)) for _ in range(resamples // _AT_ONCE)]
    low, high = np.percentile(np.concatenate(values), [2.5, 97.5], axis=0)
    return low, high
