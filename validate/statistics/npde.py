"""Normalised prediction distribution errors (Brendel and others, Pharm Res 2006;23:2036-49).

`observed` has a value for each observation, `simulated` a row of replicates for each, and `subjects` numbers each one's
subject. The observations of a subject are contiguous.
"""

from functools import lru_cache
from statistics import NormalDist
from typing import Literal

import numpy as np
from scipy import special

from pkcore.arrays import Floats, Ints, Mask
from pkcore.errors import ComputationError

Decorrelation = Literal["cholesky", "symmetric"]


def npd(observed: Floats, simulated: Floats) -> Floats:
    """The normal score of the share of simulations strictly below each observation."""
    below: Ints = np.count_nonzero(simulated < observed[:, None], axis=1)
    return _scores_of_shares(simulated.shape[1])[below]


def npde(observed: Floats, simulated: Floats, subjects: Ints, method: Decorrelation = "cholesky") -> Floats:
    """As the R package npde 3.5 has them by default: the simulations alone set the mean and the covariance."""
    decorrelated = _decorrelate(np.column_stack([observed, simulated]), subjects, method, reference=slice(1, None))
    return npd(decorrelated[:, 0], decorrelated[:, 1:])


def exchangeable_npde(
    observed: Floats, simulated: Floats, subjects: Ints, method: Decorrelation = "cholesky"
) -> Floats:
    """The NPDE of every data set among all of them: a row for the observed data, then one for each replicate.

    The observed data help to set the mean, covariance and ranks just as a replicate does. Otherwise they alone would
    be judged out of sample, and would look too variable even under the true model.
    """
    decorrelated = _decorrelate(np.column_stack([observed, simulated]), subjects, method, reference=slice(None))
    size = decorrelated.shape[1]
    by_rank = special.ndtri((np.arange(size) + 0.5) / size).astype(np.float32)  # ample for ranks, and quicker
    scores: Floats = np.empty(decorrelated.shape, np.float32)
    for values, row_of_scores in zip(decorrelated, scores, strict=True):  # row by row, the work stays in the cache
        row_of_scores[values.argsort()] = by_rank
    for row in np.flatnonzero((decorrelated[:, 1:] == decorrelated[:, :1]).any(axis=1)):
        # A sort settles ties by position, which would single out the observed data.
        _, position, ties = np.unique(decorrelated[row], return_inverse=True, return_counts=True)
        scores[row] = special.ndtri((np.cumsum(ties) - ties / 2) / size)[position]
    return scores.T


def _decorrelate(values: Floats, subjects: Ints, method: Decorrelation, reference: slice) -> Floats:
    """Whitens `values` in place, subject by subject, by the moments of its `reference` columns."""
    values -= values[:, reference].mean(axis=1, keepdims=True)
    for block in np.split(values, np.flatnonzero(np.diff(subjects)) + 1):
        sample = block[:, reference]
        if len(block) >= sample.shape[1] - 1:
            raise ComputationError(f"A subject has {len(block)} observations, so NPDE need far more simulations.")
        block[:] = _inverse_root(sample @ sample.T / (sample.shape[1] - 1), method) @ block
    return values


def _inverse_root(covariance: Floats, method: Decorrelation) -> Floats:
    try:
        root = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        root = np.zeros_like(covariance)
    if not (root.diagonal() ** 2 > 1e-13 * covariance.diagonal()).all():
        raise ComputationError(
            "A subject's simulated observations determine each other, so they cannot be decorrelated. "
            "Check that the model has a residual error."
        )
    if method == "cholesky":
        return np.asarray(np.linalg.inv(root), float)
    vectors, deviations, _ = np.linalg.svd(root)
    return np.asarray(vectors / deviations @ vectors.T, float)


@lru_cache(maxsize=8)
def _scores_of_shares(replicates: int) -> Floats:
    # The standard library's quantiles round as R's do, which decides the ties in the Wilcoxon test.
    shares = np.clip(np.arange(replicates + 1) / replicates, 1 / (2 * replicates), 1 - 1 / (2 * replicates))
    return np.array([NormalDist().inv_cdf(share) for share in shares.tolist()])


def impute(
    observed: Floats, simulated: Floats, censored: Mask, limit: Floats, generator: np.random.Generator
) -> tuple[Floats, Floats]:
    """The cdf method of Nguyen and others (2012): a value below the limit is redrawn from the simulations below it.

    Simulated values are redrawn too, so that they lose the same correlation as the censored observations.
    """
    observed, simulated = np.where(censored, limit, observed), simulated.copy()
    below = simulated < limit[:, None]
    for row in np.flatnonzero(below.any(axis=1)):
        simulated[row, below[row]] = pool = generator.permutation(simulated[row, below[row]])
        if censored[row]:
            observed[row] = np.quantile(pool, generator.random())
    return observed, simulated
