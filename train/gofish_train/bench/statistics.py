"""Statistics for few runs on several tasks.

They are those of Agarwal et al., "Deep Reinforcement Learning at the Edge of the Statistical
Precipice" (2021). Scores are shaped [..., tasks, seeds].
"""

from collections.abc import Callable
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


def estimate(statistic: Callable[..., Scores], *samples: Scores) -> Estimate:
    """A statistic, with the percentile interval of a bootstrap that redraws each task's seeds."""
    value = float(statistic(*samples))
    if min(sample.shape[1] for sample in samples) < 2:
        return Estimate(value, None)
    rng = np.random.default_rng(0)

    def redrawn(sample: Scores) -> Scores:
        picks = rng.integers(sample.shape[1], size=(_AT_ONCE, *sample.shape))
        return np.take_along_axis(sample[None], picks, axis=2)

    values = [statistic(*map(redrawn, samples)) for _ in range(RESAMPLES // _AT_ONCE)]
    low, high = np.percentile(values, [2.5, 97.5]).tolist()
    return Estimate(value, (low, high))
