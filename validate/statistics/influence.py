"""Case-deletion statistics, as PsN's cdd computes them. `values` has a row of estimates for each deletion."""

import numpy as np

from pkcore.arrays import Floats


def cook_scores(shifts: Floats, covariance: Floats) -> Floats:
    """The length of each row, measured in standard errors and allowing for the correlations."""
    errors = np.sqrt(covariance.diagonal())
    scaled = shifts / errors
    inverse = np.linalg.inv(covariance / np.outer(errors, errors))
    return np.asarray(np.sqrt((scaled @ inverse * scaled).sum(axis=1)))


def covariance_ratio(without: Floats, covariance: Floats) -> float:
    """The root of the ratio of the determinants, which themselves may underflow."""
    return float(np.exp((np.linalg.slogdet(without)[1] - np.linalg.slogdet(covariance)[1]) / 2))


def jackknife_errors(values: Floats) -> Floats:
    return np.asarray(np.sqrt((len(values) - 1) * values.var(axis=0)))


def jackknife_bias(values: Floats, estimates: Floats) -> Floats:
    return np.asarray((len(values) - 1) * (values.mean(axis=0) - estimates))
