"""Simulated experiments, with users who differ widely in how much they visit and how readily they click."""

from functools import cache

import numpy as np
import pytest

from imcat.core.experiments import Experiment, Sample, difference

TRIALS = 1000


@cache
def arms(users, share):
    """(TRIALS, users), by the real split."""
    experiments = (Experiment(1, "live", "live", share, f"salt {trial}", 0) for trial in range(TRIALS))
    return np.array([[one.arm(str(user)).number for user in range(users)] for one in experiments], bool)


def simulate(users, share, rate, lift=1.0):
    """Each trial's interval, and whether one that took answers for the unit would see a difference."""
    rng = np.random.default_rng(0)
    for treated in arms(users, share):
        answers = np.ceil(rng.lognormal(1.5, 1.3, users)).astype(int)
        clicked = rng.binomial(
            answers, rng.beta(0.5, 0.5 / rate - 0.5, users) * np.where(treated, 1, 1 / lift)
        )
        own = [(clicked / answers)[arm] for arm in (~treated, treated)]
        found = difference(
            *(Sample(len(some), np.count_nonzero(some), some.sum(), some @ some) for some in own)
        )
        pooled = clicked.sum() / answers.sum()
        gap = np.diff([clicked[arm].sum() / answers[arm].sum() for arm in (~treated, treated)])[0]
        error = np.sqrt(pooled * (1 - pooled) * sum(1 / answers[arm].sum() for arm in (~treated, treated)))
        yield found, abs(gap) > 1.96 * error


@pytest.mark.parametrize(
    ("users", "share", "rate", "least"), [(600, 0.5, 0.1, 0.03), (130, 0.5, 0.1, 0.03), (700, 0.1, 0.01, 0)]
)
def test_two_equal_arms_differ_one_time_in_twenty(users, share, rate, least):
    errors = [found.low > 0 or found.high < 0 for found, _ in simulate(users, share, rate) if found]
    assert len(errors) > 0.9 * TRIALS
    assert least <= np.mean(errors) <= 0.065


def test_counting_answers_would_err_far_more_often():
    assert np.mean([is_wrong for _, is_wrong in simulate(600, 0.5, 0.1)]) > 0.4


def test_a_real_difference_is_found_and_lies_in_its_interval():
    found = [one for one, _ in simulate(600, 0.5, 0.1, lift=2)]
    assert np.mean([one.low > 0 for one in found]) > 0.9
    assert np.mean([one.low < 0.05 < one.high for one in found]) == pytest.approx(0.95, abs=0.02)


def test_each_experiment_splits_users_anew_in_its_shares():
    first, second = arms(700, 0.1)[:500], arms(700, 0.1)[500:]
    assert (first.mean(), (first & second).mean()) == pytest.approx((0.1, 0.01), rel=0.06)


def test_few_users_or_few_clicks_give_no_interval():
    assert difference(Sample(49, 20, 9, 5), Sample(500, 20, 9, 5)) is None
    assert difference(Sample(500, 9, 9, 9), Sample(500, 0, 0, 0)) is None
