"""Comparisons of two independent samples."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pkcore.arrays import Floats


def welch_test(first: Floats, second: Floats) -> float:
    """The two-sided t-test of equal means, without assuming equal variances."""
    if min(len(first), len(second)) < 2:
        return math.nan
    a, b = (sample.var(ddof=1) / len(sample) for sample in (first, second))
    if a + b == 0:
        return float(first[0] == second[0])
    freedom = (a + b) ** 2 / (a**2 / (len(first) - 1) + b**2 / (len(second) - 1))
    return float(2 * special.stdtr(freedom, -abs(first.mean() - second.mean()) / np.sqrt(a + b)))


def fisher_test(first: Floats, second: Floats) -> float:
    """Fisher's exact, two-sided test that two samples of 0 and 1 have the same share of ones."""
    n, m, ones = len(first), len(second), int(first.sum() + second.sum())
    possible = np.arange(max(0, ones - m), min(n, ones) + 1)
    chances = np.exp(_log_choose(n, possible) + _log_choose(m, ones - possible) - _log_choose(n + m, ones))
    return min(1.0, float(chances[chances <= chances[possible == first.sum()] * (1 + 1e-7)].sum()))


def exceedance_test(outside: int, new: int, reference: int) -> float:
    """The chance that this many or more new values lie outside the range of reference values from one population."""
    if reference < 2:
        return 1.0
    counts = np.arange(outside, new + 1)
    # k values fall on the two sides in k + 1 ways, and the others in the gaps between the reference values.
    orders = np.log(counts + 1) + _log_choose(new - counts + reference - 2, new - counts)
    return min(1.0, float(np.exp(orders - _log_choose(new + reference, new)).sum()))


def skewness(*samples: Floats) -> float:
    """Of the deviations of each sample from its own mean."""
    deviations = np.concatenate([sample - sample.mean() for sample in samples])
    return float(np.mean(deviations**3) / np.mean(deviations**2) ** 1.5) if deviations.any() else 0.0


def _log_choose(n: ArrayLike, k: ArrayLike) -> Floats:
    total, chosen = np.asarray(n, float), np.asarray(k, float)
    return np.asarray(special.gammaln(total + 1) - special.gammaln(chosen + 1) - special.gammaln(total - chosen + 1))
