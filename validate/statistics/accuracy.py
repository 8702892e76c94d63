"""Bias and imprecision of predictions, with confidence intervals after Sheiner and Beal (1981)."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from pkcore.arrays import Floats, Ints


class Interval(NamedTuple):
    """An estimate and its 95% confidence interval."""

    value: float
    low: float
    high: float

    def named(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def percent_errors(predicted: Floats, observed: Floats | float) -> Floats:
    return np.asarray(100 * (predicted / observed - 1))


def mean_interval(values: Floats, subjects: Ints | None = None) -> Interval:
    """Student's interval. Values of one subject are not independent, so with `subjects` it is cluster-robust."""
    mean = float(values.mean())
    deviations = values - mean
    if subjects is not None:
        deviations = np.bincount(np.unique(subjects, return_inverse=True)[1], deviations).astype(float)
    if (n := len(deviations)) < 2:
        return Interval(mean, math.nan, math.nan)
    margin = float(special.stdtrit(n - 1, 0.975)) * math.sqrt(deviations @ deviations * n / (n - 1)) / len(values)
    return Interval(mean, mean - margin, mean + margin)


def rmse_interval(errors: Floats, subjects: Ints | None = None) -> Interval:
    """The roots of the mean squared error and of the ends of its interval."""
    return Interval(*np.sqrt(np.clip(mean_interval(errors**2, subjects), 0, None)).tolist())


def row_medians(values: Floats) -> Floats:
    """Ignoring NaN, as np.nanmedian does, but without a Python loop over the rows."""
    if not np.isnan(values).any():
        middle = values.shape[1] // 2
        parted = np.partition(values, middle)  # NumPy is fast at one such place, and slow at two
        return np.asarray((parted[:, : values.shape[1] - middle].max(axis=1) + parted[:, middle]) / 2)
    ordered, count = np.sort(values), np.count_nonzero(~np.isnan(values), axis=1)
    rows = np.arange(len(values))
    return np.asarray((ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2)


def moments(errors: Floats) -> dict[str, Floats]:
    """Of each row of percent errors. NaN marks an error that does not count."""
    filled, count = _without_nan(errors)
    return {"mpe": filled.sum(axis=1) / count, "rmse": np.sqrt(np.einsum("ij,ij->i", filled, filled) / count)}


def accuracy(errors: Floats) -> dict[str, Floats]:
    """The `moments`, and the other customary summaries."""
    sizes, count = np.abs(errors), _without_nan(errors)[1]
    within = {f"f{limit}": 100 * np.count_nonzero(sizes <= limit, axis=1) / count for limit in (20, 30)}
    return moments(errors) | {"mdpe": row_medians(errors), "mape": row_medians(sizes)} | within


def _without_nan(errors: Floats) -> tuple[Floats, Ints | int]:
    """With zero in place of NaN, and how many others each row has."""
    if not (unknown := np.isnan(errors)).any():
        return errors, errors.shape[1]
    return np.where(unknown, 0, errors), errors.shape[1] - unknown.sum(axis=1)


def subject_means(errors: Floats, subjects: Ints) -> Floats:
    """For each row of errors, each subject's mean, ignoring NaN. `subjects` never falls."""
    firsts, known = np.flatnonzero(np.diff(subjects, prepend=-1)), ~np.isnan(errors)
    totals = np.add.reduceat(np.where(known, errors, 0), firsts, axis=1)
    return np.asarray(totals / np.add.reduceat(known, firsts, axis=1, dtype=np.int32))
