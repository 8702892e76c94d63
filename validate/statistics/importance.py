"""Iterated importance sampling of a likelihood, with a flat prior on the parameters as the model states them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pkcore.arrays import Floats
from pkcore.errors import ComputationError

FREEDOM = 8  # of the multivariate t proposal: its tails must be heavier than the likelihood's


@dataclass(frozen=True, eq=False)
class WeightedSample:
    values: Floats  # samples x parameters
    objectives: Floats
    weights: Floats  # their sum is 1

    @property
    def effective_size(self) -> float:
        return _effective_size(self.weights)

    @property
    def deviations(self) -> Floats:
        return np.asarray(np.sqrt(self.weights @ (self.values - self.weights @ self.values) ** 2))

    def quantiles(self, levels: Sequence[float]) -> Floats:
        return np.quantile(self.values, levels, axis=0, weights=self.weights, method="inverted_cdf")


def sample_likelihood(
    objective: Callable[[Floats], Floats],
    estimates: Floats,
    covariance: Floats,
    lower: Floats,
    sizes: Sequence[int],
    generator: np.random.Generator,
) -> list[WeightedSample]:
    """A sample of each size in turn. The first proposal has this `covariance`, and each later one follows the last.

    `objective` is -2 log likelihood for each row, and infinite where the values are not allowed.
    """
    # The logarithm of the distance from a lower bound takes out most of the skew, unless the estimate is at the bound.
    logged = np.isfinite(lower) & (estimates - lower > np.sqrt(covariance.diagonal()))
    origin = np.where(logged, lower, 0)
    unit = np.where(logged, estimates - origin, 1)
    centre, spread = np.where(logged, np.log(unit), estimates), covariance / np.outer(unit, unit)
    rounds = []
    for size in sizes:
        draws = generator.standard_normal((size, len(centre))) / np.sqrt(generator.chisquare(FREEDOM, (size, 1)))
        points = centre + np.sqrt(FREEDOM) * draws @ np.linalg.cholesky(spread).T
        values = np.where(logged, origin + np.exp(points.clip(max=300)), points)
        objectives = objective(values)
        if (valid := np.isfinite(objectives)).sum() <= 2 * len(centre):
            raise ComputationError(f"The model can be evaluated at only {valid.sum()} of {size} sampled values.")
        density = -(FREEDOM + len(centre)) / 2 * np.log1p((draws**2).sum(axis=1)) - points[:, logged].sum(axis=1)
        logs = (-objectives / 2 - density)[valid]
        rounds.append(WeightedSample(values[valid], objectives[valid], _normalised(logs)))
        weights = _tempered(logs, min(10 * len(centre), valid.sum() / 2))
        centre, spread = weights @ points[valid], np.atleast_2d(np.cov(points[valid].T, aweights=weights))
    return rounds


def _normalised(logs: Floats) -> Floats:
    weights = np.exp(logs - logs.max())
    return np.asarray(weights / weights.sum())


def _effective_size(weights: Floats) -> float:
    return float(1 / (weights @ weights))


def _tempered(logs: Floats, least: float) -> Floats:
    """Flattened until enough samples count, so that a poor proposal does not collapse onto its best one."""
    while _effective_size(weights := _normalised(logs)) < least:
        logs = 0.8 * logs
    return weights
