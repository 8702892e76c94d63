"""The samples that follow one dose, and the exposure that they show without a model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pkcore.arrays import Floats, Ints, Mask
from validate.study.design import dosing_intervals
from validate.study.observations import Observations

LEAST_SAMPLES = 3  # for an area and a peak
LATE = 2 / 3  # of the dosing interval: a lone sample from then on is a trough


@dataclass(frozen=True, eq=False)
class Profiles:
    """Those of some observations that show anything."""

    rows: Mask  # over all observations
    starts: Ints  # each profile's first, among those rows
    weights: Floats  # of each in its profile's area, by the linear trapezoidal rule
    is_rich: Mask  # for each profile
    has_trough: Mask

    @classmethod
    def of(cls, observations: Observations, rows: Mask) -> Self:
        data, after = observations.data, observations.time_after_dose
        dose = np.maximum.accumulate(np.where(data.columns["AMT"] > 0, np.arange(data.n_records), -1))[data.observed]
        rows = rows & (dose >= 0) & (data.subject[dose] == observations.subject)
        given = (observations.column("TIME") - after).round(6)
        number = np.cumsum((np.diff(dose[rows], prepend=-1) != 0) | (np.diff(given[rows], prepend=0) != 0)) - 1
        last, sizes = np.flatnonzero(np.diff(number, append=-1)), np.bincount(number)
        times, intervals = after[rows], dosing_intervals(data)[dose[rows]][last]
        is_rich = (sizes >= LEAST_SAMPLES) & (times[last] > times[last - sizes + 1])
        has_trough = np.where(np.isnan(intervals), is_rich, times[last] >= LATE * intervals)
        steps = np.diff(times, append=0) * (np.diff(number, append=-1) == 0)
        shown, kept = is_rich | has_trough, rows.copy()
        kept[rows] = shown[number]
        weights = ((steps + np.roll(steps, 1)) / 2)[shown[number]]
        return cls(kept, np.cumsum(sizes[shown]) - sizes[shown], weights, is_rich[shown], has_trough[shown])

    def measures(self, values: Floats) -> dict[str, Floats]:
        """`values` has a row for each data set, and the results a column for each profile that shows them."""
        return {
            "auc": np.add.reduceat(values * self.weights, self.starts, axis=1)[:, self.is_rich],
            "peak": np.maximum.reduceat(values, self.starts, axis=1)[:, self.is_rich],
            "trough": values[:, np.append(self.starts[1:], len(self.weights))[self.has_trough] - 1],
        }
