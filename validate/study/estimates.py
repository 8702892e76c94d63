"""The estimated parameters of a fit: what each is, and how far other values lie from it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

import pkcore
from pkcore.arrays import Floats, Mask
from pkcore.errors import ComputationError
from pkcore.model import graph, observation
from pkcore.model.parameters import spans
from validate.wording import listed

SUBJECTS_FOR_S = 5  # for each parameter
NO_VARIANCE = 1e-4


def names_of(fit: pkcore.Fit) -> list[str]:
    return [parameter.name for parameter in fit.model.estimated]


def fixed_and_variances(model: pkcore.Model) -> tuple[Mask, Mask]:
    """Which estimated parameters are thetas, and which are variances. The rest are covariances."""
    fixed = np.array([parameter.kind == "theta" for parameter in model.estimated], bool)
    return fixed, ~fixed & np.array([len(set(parameter.index)) == 1 for parameter in model.estimated], bool)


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


def n_subjects(fit: pkcore.Fit) -> int:
    """With observations."""
    return int(fit.data.has_observations.sum())


def covariance(fit: pkcore.Fit) -> pkcore.Covariance:
    """In the model's own form, unless the subjects are too few for S. What is at a bound is held there."""
    return fit.covariance("R" if n_subjects(fit) < SUBJECTS_FOR_S * len(fit.values) else None, hold_bounds=True)


def covariance_notes(fit: pkcore.Fit) -> list[str]:
    found, own = covariance(fit), fit.model.estimation and fit.model.estimation.covariance
    few = (
        f"{n_subjects(fit)} subjects are too few for the S matrix of {len(fit.values)} parameters, so R alone is used."
    )
    held = f"Held there for the standard errors: {bounds_reached(fit)}."
    return [few] * (found.form != own) + [held] * bool(np.isnan(found.standard_errors).any())


def bounds_reached(fit: pkcore.Fit) -> str:
    """A variance in a block is at its bound when the others explain all of it."""
    words = []
    for each in (each for each in fit.model.estimated if each.name in fit.at_bounds):
        row = getattr(fit.estimates, each.kind)[each.index[0]]
        if each.kind == "theta":
            words.append(f"{each.name} at a bound")
        elif np.count_nonzero(row) > 1 and each.of(fit.estimates) > NO_VARIANCE:
            names = fit.model.eta_names if each.kind == "omega" else fit.model.eps_names
            words.append(f"the singular block of {each.kind}({', '.join(np.array(names)[row != 0])})")
        else:
            words.append(f"{each.name} at zero")
    return listed(list(dict.fromkeys(words)))


def in_singular_blocks(fit: pkcore.Fit) -> Mask:
    """Which estimated parameters are in a block with one at its bound."""
    starts = {kind: [span.start for _, span in spans(getattr(fit.model, kind))] for kind in ("omega", "sigma")}
    blocks = [
        each.name if each.kind == "theta" else (each.kind, np.searchsorted(starts[each.kind], each.index[0], "right"))
        for each in fit.model.estimated
    ]
    held = {block for block, name in zip(blocks, names_of(fit), strict=True) if name in fit.at_bounds}
    return np.array([block in held for block in blocks], bool)


def standard_errors(fit: pkcore.Fit) -> Floats:
    """NaN if the covariance step fails."""
    try:
        return covariance(fit).standard_errors
    except ComputationError:
        return np.full(len(fit.values), np.nan)


def largest(values: Floats) -> float:
    """In size, ignoring NaN; 0 if there are none at all."""
    return float(np.fmax.reduce(np.abs(values), axis=None)) if values.size else 0.0


def largest_of_each(values: Floats, groups: Mapping[str, Mask]) -> dict[str, float]:
    """In size. A group with no member is left out."""
    return {name: largest(values[chosen]) for name, chosen in groups.items() if chosen.any()}
