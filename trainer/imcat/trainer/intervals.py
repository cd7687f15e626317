"""Means over users, with the range that resampling those users gives."""

from typing import NamedTuple

import numpy as np

from imcat.index.arrays import Floats

_RESAMPLES = 1000


class Estimate(NamedTuple):
    """A mean and its 95% interval."""

    value: float
    low: float
    high: float
    users: int


def bootstrap(columns: list[Floats], seed: int) -> list[Estimate | None]:
    """A column has a value for each user, or NaN if it does not concern them. None if it concerns nobody."""
    values = np.array(columns, np.float64)
    table = np.concatenate([np.nan_to_num(values), ~np.isnan(values)])
    rng, users = np.random.default_rng(seed), values.shape[1]
    draws = [table @ np.bincount(rng.integers(users, size=users), minlength=users) for _ in range(_RESAMPLES)]
    estimates: list[Estimate | None] = []
    for column, sums, counts in zip(values, *np.split(np.transpose(draws), 2), strict=True):
        means = sums[counts > 0] / counts[counts > 0]
        limits = np.quantile(means, [0.025, 0.975]).tolist() if len(means) else None
        concerned = column[~np.isnan(column)]
        estimates.append(limits and Estimate(float(concerned.mean()), limits[0], limits[1], len(concerned)))
    return estimates
