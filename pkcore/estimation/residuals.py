"""Predictions, residuals and shrinkage at a fit's etas, by NONMEM's conventions."""

import math
from dataclasses import dataclass

import numpy as np

from pkcore import limits
from pkcore.arrays import Floats, Ints, Mask
from pkcore.compiler.runner import Runner, Use
from pkcore.data.dataset import Dataset
from pkcore.model import observation
from pkcore.model.definition import Model
from pkcore.model.parameters import lower_root
from pkcore.simulation.replicates import residual_groups

STEP = 1e-4  # in standard deviations
MANY, LOG_STEP = 200, 0.4  # observations of a subject, beyond which quadrature is quicker than eigenvectors
UNMOVED = 1e-9  # a relative change that is only rounding


@dataclass(frozen=True, eq=False)
class Residuals:
    columns: dict[str, Floats]
    acts: Mask  # observations x epsilons

    @property
    def eps_shrinkage(self) -> Floats:
        """From the uncentred IWRES of the observations on which each epsilon acts."""
        squares = np.nan_to_num(self.columns["IWRES"]) ** 2
        with np.errstate(invalid="ignore"):
            return np.asarray(100 * (1 - np.sqrt(squares @ self.acts / self.acts.sum(axis=0))))


def eta_shrinkage(model: Model, etas: Floats, acts: Mask) -> Floats:
    """From the standard deviation about the mean, with divisor n, over the subjects on whom the eta acts."""
    sds = np.sqrt(model.estimates.omega.diagonal())
    found = [eta[used].std() if used.any() else 0 for eta, used in zip(etas.T, acts.T, strict=True)]
    return np.asarray(100 * (1 - found / np.where(sds > 0, sds, np.nan)))


def acting_etas(model: Model, data: Dataset, etas: Floats, subpopulation: Floats, threads: int | None) -> Mask:
    """Subjects x etas: whether a standard deviation of the eta, either way, changes the subject's likelihood."""
    moves = np.diag(np.sqrt(model.estimates.omega.diagonal()))
    sets = etas[:, :, None] + np.hstack([np.zeros((len(moves), 1)), moves, -moves])
    outputs = [model.y, *observation.error_slopes(model)]
    results = Runner(model, data, outputs, data.observed, Use.ESTIMATION).run(sets, subpopulation, threads)
    changes = ~np.isclose(results[:, :, 1:], results[:, :, :1], rtol=UNMOVED, atol=0).all(axis=0)
    acts = np.zeros(etas.shape, bool)
    np.logical_or.at(acts, data.subject[data.observed], changes[:, : len(moves)] | changes[:, len(moves) :])
    return acts


def compute_residuals(
    model: Model, data: Dataset, etas: Floats, subpopulation: Floats, interaction: bool, threads: int | None
) -> Residuals:
    estimates, count = model.estimates, etas.shape[1]
    numbers = data.n_observations * (2 + 2 * int(count)) * (1 + len(estimates.sigma))
    limits.require_memory(numbers, "The residuals", "Use fewer observations.", data.source)
    steps = STEP * np.array([math.sqrt(variance) or 1 for variance in estimates.omega.diagonal()])
    moves = np.hstack([np.zeros((count, 1)), np.diag(steps), -np.diag(steps)])
    sets = np.concatenate([np.zeros((*etas.shape, 1)), etas[:, :, None] + moves], axis=2)
    outputs = [observation.if_gaussian(model, part) for part in (model.y, *observation.error_slopes(model))]
    results = Runner(model, data, outputs, data.observed, Use.ESTIMATION).run(sets, subpopulation, threads)

    population, individual = results[0, :, 0], results[0, :, 1]
    by_eta = (results[0, :, 2 : 2 + count] - results[0, :, 2 + count :]) / (2 * steps)
    by_eps = results[1:, :, 1 if interaction else 0].T
    dv, subject = data.columns["DV"][data.observed], data.subject[data.observed]
    linearised = dv - individual + (by_eta * etas[subject]).sum(axis=1)
    groups, cwres = residual_groups(data)[data.observed], np.full(len(dv), np.nan)
    for rows in _subjects_by_size(subject, np.isfinite(individual)):
        g, h = by_eta[rows] @ lower_root(estimates.omega), by_eps[rows] @ lower_root(estimates.sigma)
        cwres[rows] = _whitened(linearised[rows], g, h, groups[rows])
    iwres = (dv - individual) / np.sqrt((by_eps @ estimates.sigma * by_eps).sum(axis=1))
    columns = {"PRED": population, "IPRED": individual, "RES": dv - population, "IWRES": iwres, "CWRES": cwres}
    return Residuals(columns, (np.nan_to_num(by_eps) != 0) & (estimates.sigma.diagonal() > 0))


def _whitened(residuals: Floats, g: Floats, h: Floats, groups: Ints) -> Floats:
    """By the symmetric root of each subject's covariance, not Cholesky's. Errors of one group are correlated."""
    variances = (h * h).sum(axis=2)
    if residuals.shape[1] > MANY and np.diff(groups).all() and (variances > 0).all():
        return _whitened_by_quadrature(residuals, g, variances)
    limits.require_memory(4 * groups.size * groups.shape[1], "The residuals", "Use fewer observations of each subject.")
    values, vectors = np.linalg.eigh(g @ g.mT + (groups[:, :, None] == groups[:, None, :]) * (h @ h.mT))
    return np.asarray((vectors @ (vectors.mT @ residuals[:, :, None] / np.sqrt(values)[:, :, None]))[:, :, 0])


def _whitened_by_quadrature(residuals: Floats, g: Floats, variances: Floats) -> Floats:
    """The inverse root of A is the integral of 2/pi (A + t^2)^-1 over t, and Woodbury's identity gives each inverse.

    In log t, the trapezoidal rule is good to ten digits.
    """
    least, most = np.log([variances.min(), variances.max() + (g * g).sum(axis=(1, 2)).max()]) / 2
    total = np.zeros_like(residuals)
    for t in np.exp(np.arange(least - 23, most + 23, LOG_STEP)):
        plain, weighted = residuals / (variances + t * t), g / (variances + t * t)[:, :, None]
        explained = np.linalg.solve(np.eye(g.shape[2]) + g.mT @ weighted, g.mT @ plain[:, :, None])
        total += t * (plain - (weighted @ explained)[:, :, 0])
    return total * 2 * LOG_STEP / np.pi


def _subjects_by_size(subject: np.ndarray, usable: Mask) -> list[np.ndarray]:
    """Row numbers, as subjects x rows, for each number of rows that a subject has."""
    rows = np.flatnonzero(usable)
    sizes = np.bincount(subject[rows])[subject[rows]]
    return [rows[sizes == size].reshape(-1, size) for size in np.unique(sizes)]
