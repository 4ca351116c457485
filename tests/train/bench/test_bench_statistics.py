import numpy as np
import pytest
import scipy.stats

from gofish_train.bench.reporting.statistics import (
    estimate,
    gap_closed,
    improvement,
    interquartile_mean,
    lead,
    mean,
)

NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.uniform(-1.7, 1.7, shape),
    "skewed": lambda rng, shape: 1 - rng.exponential(size=shape),
}
TASKS = {1: ([0], [1]), 3: ([0, 10, 20], [1, 3, 0.3]), 4: ([0, 1, 2, 2.5], [1, 0.5, 2, 1])}
"""Their means and spreads."""
CASES = [(mean, 1, [0]), (interquartile_mean, 1, [0]), (gap_closed, 1, [9, 0, 12])]
CASES += [(interquartile_mean, 3, [0]), (interquartile_mean, 4, [0]), (improvement, 4, [1.5, 0])]
CASES += [(lead, 1, [1, 0]), (lead, 3, [1, 0])]
"""A statistic, its number of tasks, and each sample's lead, in spreads."""


def coverage(statistic, tasks, leads, seeds, noise, trials):
    rng, (means, spreads) = np.random.default_rng(0), np.array(TASKS[tasks])[..., None]

    def samples(count):
        return [means + spreads * (NOISES[noise](rng, (tasks, count)) + one) for one in leads]

    truth = statistic(*samples(50_000))
    intervals = [estimate(statistic, *samples(seeds)).ci95 for _ in range(trials)]
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0].__name__}-{case[1]}")
def test_intervals_cover_the_truth(case):
    settings = ((3, "uniform"), (5, "normal"), (10, "skewed"))
    assert np.mean([coverage(*case, seeds, noise, 50) for seeds, noise in settings]) >= 0.93


@pytest.mark.long
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("seeds", [3, 5, 10])
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0].__name__}-{case[1]}")
def test_intervals_cover_the_truth_in_each_setting(case, seeds, noise):
    """A setting that is near the bar gets more trials, which decide."""
    assert coverage(*case, seeds, noise, 200) >= 0.95 or coverage(*case, seeds, noise, 1200) >= 0.93


def test_an_interval_is_students_for_one_task_and_leaves_out_how_tasks_differ():
    seeds = np.array([[0.2, 0.5, 0.3, 0.9, 0.4]])
    expected = scipy.stats.ttest_1samp(seeds[0], 0).confidence_interval(0.99)
    assert estimate(mean, seeds).ci95 == pytest.approx(expected, abs=0.02)
    assert estimate(mean, np.array([[0.0] * 5, [1.0] * 5])) == (0.5, (0.5, 0.5))


def test_two_seeds_give_no_interval():
    assert estimate(mean, np.array([[0.0, 1.0]])) == (0.5, None)


def test_the_statistics_follow_their_definitions():
    ours, theirs = np.array([[0.0, 1, 2, 100], [3, 4, 5, -50]]), np.array([[1.0] * 4, [9] * 4])
    assert interquartile_mean(ours) == (1 + 2 + 3 + 4) / 4
    assert improvement(ours, theirs) == (2.5 / 4 + 0) / 2
    assert (lead(ours, theirs), lead(ours[:1], theirs[:1])) == (2.5 - 5, 103 / 4 - 1)
    assert gap_closed(theirs, theirs - 3, theirs + 1) == 0.75
