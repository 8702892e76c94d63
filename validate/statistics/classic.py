"""The textbook tests, with the conventions of R. Each gives a two-sided p-value and assumes independent values."""

import math
from functools import lru_cache

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import special

from pkcore.arrays import Floats

SHAPIRO_WILK_LIMIT = 5000  # the largest sample for which Royston's approximation was fitted


def t_test(sample: Floats) -> float:
    """That the mean is 0."""
    t = sample.mean() / np.sqrt(sample.var(ddof=1) / len(sample))
    return float(2 * special.stdtr(len(sample) - 1, -abs(t)))


def variance_test(sample: Floats) -> float:
    """That the variance is 1: twice the smaller tail of chi-squared."""
    freedom = len(sample) - 1
    statistic = freedom * sample.var(ddof=1)
    return float(2 * min(special.chdtr(freedom, statistic), special.chdtrc(freedom, statistic)))


def wilcoxon_test(sample: Floats) -> float:
    """That the sample is symmetric about 0. Exact below 50 values, if there are no ties and no zeros."""
    signed = sample[sample != 0]
    n = len(signed)
    if n == 0:
        return math.nan
    _, position, ties = np.unique(np.abs(signed), return_inverse=True, return_counts=True)
    positive = (np.cumsum(ties) - (ties - 1) / 2)[position][signed > 0].sum()
    smaller = min(positive, n * (n + 1) / 2 - positive)
    if len(ties) == len(sample) < 50:
        return min(1.0, 2 * float(_signed_rank_distribution(n)[: int(smaller) + 1].sum()))
    deviation = np.sqrt(n * (n + 1) * (2 * n + 1) / 24 - (ties**3 - ties).sum() / 48)
    return min(1.0, float(2 * special.ndtr((smaller + 0.5 - n * (n + 1) / 4) / deviation)))


def _signed_rank_distribution(n: int) -> Floats:
    chances = np.ones(1)
    for rank in range(1, n + 1):
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return chances


def shapiro_wilk(samples: Floats) -> Floats:
    """W for each row: the squared correlation of its sorted values with those of a normal sample."""
    return shapiro_wilk_of_sorted(np.sort(samples), samples.var(axis=-1, ddof=1))


def shapiro_wilk_of_sorted(ordered: Floats, variances: Floats) -> Floats:
    n = ordered.shape[-1]
    w: Floats = np.einsum("...i,i", ordered, _shapiro_wilk_weights(n)) ** 2 / (n - 1) / variances
    return w


def shapiro_wilk_test(sample: Floats) -> float:
    """That the sample is normal, after Royston (Applied Statistics 1995;44:547-551). NaN outside its range."""
    n = len(sample)
    if not 3 <= n <= SHAPIRO_WILK_LIMIT:
        return math.nan
    w = min(float(shapiro_wilk(sample)), 1 - 1e-16)
    if n == 3:
        return max(6 / math.pi * math.asin(math.sqrt(w)) - 2, 0.0)
    if n <= 11:
        normalised = -np.log(-2.273 + 0.459 * n - np.log1p(-w))
        mean = polyval(n, [0.544, -0.39978, 0.025054, -6.714e-4])
        log_deviation = polyval(n, [1.3822, -0.77857, 0.062767, -0.0020322])
    else:
        normalised = np.log1p(-w)
        mean = polyval(math.log(n), [-1.5861, -0.31082, -0.083751, 0.0038915])
        log_deviation = polyval(math.log(n), [-0.4803, -0.082676, 0.0030302])
    return float(special.ndtr((mean - normalised) / np.exp(log_deviation)))


@lru_cache(maxsize=32)
def _shapiro_wilk_weights(n: int) -> Floats:
    scores: Floats = special.ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25))
    weights: Floats = scores / np.linalg.norm(scores)
    if n <= 3:
        return weights
    corrections = [
        [0, 0.221157, -0.147981, -2.07119, 4.434685, -2.706056],
        [0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633],
    ][: 2 if n > 5 else 1]
    ends = len(corrections)
    outer = -weights[:ends] + [polyval(n**-0.5, correction) for correction in corrections]
    inner = scores[ends:-ends] * np.sqrt((1 - 2 * outer @ outer) / (scores[ends:-ends] ** 2).sum())
    return np.concatenate([-outer, inner, outer[::-1]])
