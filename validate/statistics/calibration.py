"""P-values from the model's own simulations, in place of textbook distributions.

A statistic is computed alike on the observed data and on each simulated replicate. If the model is true, the observed
data are one more replicate, so every step here treats all data sets alike and the p-values are exact.
"""

from dataclasses import dataclass

import numpy as np

from pkcore.arrays import Floats, Mask

EXPECTED_RANGE = (0.025, 0.5, 0.975)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Each field has an entry for each statistic."""

    expected: Floats  # the quantiles EXPECTED_RANGE of the replicates
    p: Floats  # the share of data sets that are at least as extreme as the observed one
    p_adjusted: Floats  # the share in which any statistic is: adding statistics adds no false alarms


def calibrate(statistics: Floats, two_sided: Mask, tested: Mask) -> Calibration:
    """`statistics` has a row for each statistic: its observed value, then its value in each replicate.

    Where a statistic is not `two_sided`, only high values count against the model. The adjustment is for those that
    are `tested`. A replicate in which a statistic is not a number does not count for it.
    """
    known = np.isfinite(statistics)
    statistics = np.where(known, statistics, np.nan)
    extremity = _standardise(statistics)
    extremity[two_sided] = np.abs(extremity[two_sided])
    observed = extremity[:, :1]
    largest = np.fmax.reduce(extremity[tested], axis=0, initial=-np.inf)
    p = (extremity >= observed).sum(axis=1) / known.sum(axis=1)
    return Calibration(
        expected=np.nanquantile(statistics[:, 1:], EXPECTED_RANGE, axis=1).T,
        p=p,
        p_adjusted=np.maximum(p, (largest >= observed).mean(axis=1)),
    )


def _standardise(statistics: Floats) -> Floats:
    """The distance from the median, with -1 and 1 at the ends of the expected range.

    A scale for each side keeps the long tail of a skewed statistic from drowning the other statistics.
    """
    low, median, high = np.nanquantile(statistics, EXPECTED_RANGE, axis=1, keepdims=True)
    distance = statistics - median
    scale = np.where(distance > 0, high - median, median - low)
    scale = np.where(scale > 0, scale, 2 * np.nanstd(statistics, axis=1, keepdims=True))  # a count may hardly vary
    standardised: Floats = distance / np.where(scale > 0, scale, 1)
    return standardised
