"""What the checks that refit a model to altered data have in common."""

from dataclasses import replace

import numpy as np

import pkcore
from pkcore.arrays import Floats, Ints, Mask
from pkcore.errors import ComputationError
from pkcore.model import graph, observation
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.memo import once


def baseline(case: Case, cell: Cell) -> pkcore.Fit:
    """The fit to the cell's subjects, with which refits are compared."""
    fit = case.optimum(cell)
    if not fit.model.estimated:
        raise ComputationError(f"Model {case.model_name} estimates no parameter, so there is nothing to refit.")
    if not fit.minimization_successful:
        raise ComputationError(
            f"Refits cannot be compared with the fit of model {case.model_name} to all these subjects, which was not "
            f"successful. {fit.message} Simplify the model, or fix the parameters that these data cannot estimate."
        )
    return fit


def counterpart(case: Case, model: str, cell: Cell) -> tuple[Case, Cell]:
    """The same observations, as another model of the suite has them."""
    other = case.with_model(model)
    if not all(np.array_equal(case.column(name), other.column(name)) for name in ("ID", "DV")):
        raise ComputationError(
            f"Models {case.model_name} and {model} have different observations, so their objectives cannot be "
            "compared. Give both the same data and the same filters."
        )
    return other, replace(cell, subjects=np.unique(other.subject[cell.rows]))


def without_each(groups: Ints) -> Floats:
    """The weights of the refits that leave out each group in turn. `groups` numbers each subject's, from 0."""
    return np.asarray(groups != np.arange(groups.max() + 1)[:, None], float)


def percent_shifts(values: Floats, fit: pkcore.Fit) -> Floats:
    """From the fit's estimates to each row of `values`; 0 where neither differs from zero."""
    return np.where(values == fit.values, 0, 100 * (values - fit.values) / np.abs(fit.values))


def standard_errors(fit: pkcore.Fit) -> Floats:
    """NaN if the covariance step fails."""
    try:
        return fit.covariance().standard_errors
    except ComputationError:
        return np.full(len(fit.values), np.nan)


def largest(values: Floats) -> float:
    """In size, ignoring NaN; 0 if there are none at all."""
    return float(np.fmax.reduce(np.abs(values), axis=None)) if values.size else 0.0


@once
def structural(fit: pkcore.Fit) -> Mask:
    """Which estimated parameters are thetas, other than those that only scale the residual error."""
    model, data = fit.model, fit.data
    in_error = {leaf.key for leaf in graph.leaves(observation.error_slopes(model), "theta")}
    mean = {"mean": observation.if_gaussian(model, observation.mean(model), 0)}

    def predicted(theta: Floats) -> Floats:
        moved = model.with_estimates(replace(fit.estimates, theta=theta))
        return pkcore.predict(moved, data, mean, etas=fit.etas, subpopulation=fit.subpopulation, threads=1)["mean"]

    def moves_predictions(index: int) -> bool:
        theta = fit.estimates.theta.copy()
        theta[index] *= 1 - 1e-6
        return not np.array_equal(predicted(theta), unmoved, equal_nan=True)

    unmoved = predicted(fit.estimates.theta)
    return np.array(
        [p.kind == "theta" and (p.index[0] not in in_error or moves_predictions(p.index[0])) for p in model.estimated]
    )
