"""What refits would give, from the subjects' gradients and Hessians at the full fit."""

from collections.abc import Callable

import numpy as np

from pkcore.arrays import Floats
from pkcore.errors import ComputationError
from pkcore.estimation.estimator import Estimator
from pkcore.estimation.hessian import Hessians, made_positive
from pkcore.model.definition import CovarianceForm

BEND_STEP = 0.5  # where the objective has risen by an eighth


def linearised_estimates(estimator: Estimator, weights: Floats) -> Floats:
    """One Newton step for each row of weights. What is at a bound or not determined stays where it is."""
    found, point = estimator.diagnosis, estimator.point
    free = ~(found.at_bound | found.unidentifiable)
    slopes = np.einsum("rs,sa->ra", weights - 1, point.gradients[:-1, free])
    x = np.tile(point.x, (len(weights), 1))
    x[:, free] -= np.linalg.solve(made_positive(_hessians(estimator).total[np.ix_(free, free)]), slopes.T).T
    return estimator.problem.values(x)


def covariance_log_determinants(
    estimator: Estimator,
    weights: Floats,
    coordinates: Floats,
    form: CovarianceForm,
    gradients_at: Callable[[Floats], Floats],
) -> Floats:
    """Of refits that ended at these coordinates, to first order in their moves. NaN where a matrix is not definite.

    The slope of a Hessian's log determinant is the sum of the gradient's second derivatives along the columns of the
    Hessian's inverse root, so it costs as much as one more Hessian. `gradients_at` gives the subjects' for rows of x.
    """
    point, hessians = estimator.point, _hessians(estimator).by_subject
    moves = BEND_STEP * np.linalg.inv(np.linalg.cholesky(made_positive(hessians.sum(axis=0))))
    slopes = (gradients_at(point.x + np.vstack([moves, -moves])) - point.gradients).sum(axis=0) / BEND_STEP**2
    powers, found = {"sandwich": (1, -2), "R": (0, -1), "S": (-1, 0)}[form], []
    for row, x, jacobian in zip(weights, coordinates, estimator.problem.jacobian(coordinates), strict=True):
        counts, move = np.append(row, 1), x - point.x
        scores = (point.gradients + hessians @ move)[:-1]
        curvature = (
            _log_determinant(np.tensordot(counts, hessians, 1) / (2 if form == "R" else 1)) + counts @ slopes @ move
        )
        spread = _log_determinant(scores.T * row @ scores / (4 if form == "S" else 1))
        terms = [power * term for power, term in zip(powers, (spread, curvature), strict=True) if power]
        found.append(2 * np.linalg.slogdet(jacobian)[1] + sum(terms))
    return np.array(found)


def _log_determinant(matrix: Floats) -> float:
    try:
        return float(2 * np.log(np.linalg.cholesky(matrix).diagonal()).sum())
    except np.linalg.LinAlgError:
        return np.nan


def _hessians(estimator: Estimator) -> Hessians:
    if not (found := estimator.diagnosis.hessians):
        raise ComputationError("the objective cannot be computed around the estimates, so it has no expansion")
    return found
