"""What the checks that refit a model to altered data have in common."""

from dataclasses import replace

import numpy as np

import pkcore
from pkcore.arrays import Floats, Ints
from pkcore.errors import ComputationError
from validate.study.case import Case
from validate.study.cell import Cell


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
    require_comparable(case, other)
    if not np.array_equal(case.column("DV"), other.column("DV")):
        raise incomparable(case, other, "they have different observations. Give both the same data")
    return other, replace(cell, subjects=np.unique(other.subject[cell.rows]))


def require_comparable(first: Case, second: Case) -> None:
    """That their objectives are sums over the same records, by the same kind of approximation."""
    if not np.array_equal(first.column("ID"), second.column("ID")):
        raise incomparable(first, second, "they have different observations. Give both the same data and filters")
    if not np.array_equal(first.likelihoods(), second.likelihoods()):
        raise incomparable(first, second, "they do not censor the same observations")
    if len({each.model.estimation and each.model.estimation.method == "FO" for each in (first, second)}) > 1:
        raise incomparable(first, second, "only one uses the first-order method. Give both the same")


def incomparable(first: Case, second: Case, difference: str) -> ComputationError:
    pair = f"{first.model_name} and {second.model_name}"
    return ComputationError(f"The objectives of models {pair} cannot be compared: {difference}.")


def without_each(groups: Ints) -> Floats:
    """The weights of the refits that leave out each group in turn. `groups` numbers each subject's, from 0."""
    return np.asarray(groups != np.arange(groups.max() + 1)[:, None], float)
