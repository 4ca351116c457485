"""Statistics for few runs on several tasks, and their intervals. Scores are [..., tasks, seeds].

The statistics are those of Agarwal et al., "Deep Reinforcement Learning at the Edge of the
Statistical Precipice" (2021). Their bootstrap alone covers too seldom with few seeds, so an
interval here spans two:

- a generalised pivotal interval, which takes each task's seeds to be normal, with a mean and a
  spread that are both unsure. For one task's mean it is Student's. Its level is 99%, which leaves
  the margin that skewed seeds need.
- the 95% percentile interval of a bootstrap that redraws each task's seeds, which holds for any
  shape once the seeds are many.

No interval can allow for a kind of failure that none of the seeds showed.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.stats
from numpy.typing import NDArray

Scores = NDArray[np.float64]
FEWEST_SEEDS = 3
_DRAWS = 2048
_RESAMPLES = 1000
_TAIL = 0.005
_NORMAL = scipy.stats.norm.ppf((np.arange(16) + 0.5) / 16)
"""Evenly likely values, which stand for a normal population."""


class Estimate(NamedTuple):
    """A statistic, with its 95% interval."""

    value: float
    ci95: tuple[float, float] | None
    """The interval is None with fewer than `FEWEST_SEEDS` seeds."""


def interquartile_mean(scores: Scores) -> Scores:
    """Return the mean of all runs but the lowest and the highest quarter, rounded down."""
    return np.asarray(scipy.stats.trim_mean(scores.reshape(*scores.shape[:-2], -1), 0.25, axis=-1))


def mean(scores: Scores) -> Scores:
    """Return the mean of all runs."""
    return np.asarray(scores.mean(axis=(-2, -1)))


def overall(scores: Scores) -> Scores:
    """Return the IQM of several tasks, or the mean of one, where the IQM only wastes runs."""
    return interquartile_mean(scores) if scores.shape[-2] > 1 else mean(scores)


def lead(ours: Scores, theirs: Scores) -> Scores:
    """Return how far our overall score is above theirs."""
    return np.asarray(overall(ours) - overall(theirs))


def improvement(ours: Scores, theirs: Scores) -> Scores:
    """Return the chance that our run beats theirs on a random task. Equal scores count half."""
    wins = scipy.stats.mannwhitneyu(ours, theirs, axis=-1, method="asymptotic").statistic
    return np.asarray(wins.mean(axis=-1) / ours.shape[-1] / theirs.shape[-1])


def gap_closed(ours: Scores, floor: Scores, ceiling: Scores) -> Scores:
    """Return how much of the way from the floor's mean to the ceiling's our mean has come."""
    return np.asarray((mean(ours) - mean(floor)) / (mean(ceiling) - mean(floor)))


def estimate(statistic: Callable[..., Scores], *samples: Scores) -> Estimate:
    """Compute a statistic of samples that are all [tasks, seeds], and its interval."""
    value = float(statistic(*samples))
    tasks, seeds = samples[0].shape
    if seeds < FEWEST_SEEDS:
        return Estimate(value, None)
    stacked = np.stack(samples)
    errors, scales = _pivots(len(samples), tasks, seeds)
    deviations = stacked.std(axis=-1, ddof=1)[:, None]
    means = stacked.mean(axis=-1)[:, None] + deviations * errors
    spreads = deviations * scales
    if statistic is improvement:  # `_NORMAL` is too coarse for a chance near 0 or 1
        leads = (means[0] - means[1]) / (np.hypot(*spreads) + 1e-12)
        drawn = scipy.stats.norm.cdf(leads).mean(axis=-1)
    else:
        drawn = statistic(*means[..., None] + spreads[..., None] * _NORMAL)
    ends = [value, *np.quantile(drawn, [_TAIL, 1 - _TAIL]), *_bootstrap(statistic, stacked)]
    return Estimate(value, (float(min(ends)), float(max(ends))))


def _bootstrap(statistic: Callable[..., Scores], samples: Scores) -> tuple[float, float]:
    def of_rows(*rows: Scores, axis: int) -> Scores:
        by_sample = np.reshape(rows, (*samples.shape[:2], *rows[0].shape))
        return statistic(*np.moveaxis(by_sample, 1, -2))

    rows = samples.reshape(-1, samples.shape[-1])
    found = scipy.stats.bootstrap(
        rows, of_rows, n_resamples=_RESAMPLES, method="percentile", random_state=0
    )
    return found.confidence_interval.low, found.confidence_interval.high


@functools.cache
def _pivots(samples: int, tasks: int, seeds: int) -> tuple[Scores, Scores]:
    """Return draws of a true mean's distance from the seeds' mean, and of the true spread.

    Both are in standard deviations of the seeds, and are shaped [samples, draws, tasks].
    """
    even = scipy.stats.qmc.Sobol(2 * samples * tasks, seed=0).random(_DRAWS)
    first, second = even.reshape(_DRAWS, samples, tasks, 2).transpose(3, 1, 0, 2)
    t = scipy.stats.t.ppf(first, seeds - 1)
    # Given Student's t, this is how the variance is distributed.
    variances = (seeds - 1 + t**2) / scipy.stats.chi2.ppf(second, seeds)
    return t / np.sqrt(seeds), np.sqrt(variances)
