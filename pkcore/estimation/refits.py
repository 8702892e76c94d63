"""Refits of a model with its subjects weighted: a bootstrap, jackknife or cross-validation copies no data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pkcore.arrays import Floats, Ints, Mask
from pkcore.errors import InputError
from pkcore.estimation.curvature import Curvature, made_positive, scaled_spectrum
from pkcore.estimation.inspection import inspect
from pkcore.estimation.problem import Problem
from pkcore.estimation.status import Status, flat_coordinates, judge
from pkcore.kernel import core
from pkcore.model.parameters import Estimates
from pkcore.threads import Progress, in_chunks

TOLERANCE = 5e-4  # in the objective; the step that would gain this is then taken on trust
ITERATIONS = 300
CLEARLY_IDENTIFIED = 1e-4  # the smallest scaled eigenvalue of the gradients' outer product; below it, measure


@dataclass(frozen=True, eq=False)
class Refits:
    problem: Problem
    coordinates: Floats
    ofv: Floats  # each of its own weighted subjects
    status: Sequence[Status]
    evaluations: Ints

    @property
    def values(self) -> Floats:
        """Refits x estimated parameters."""
        return self.problem.values(self.coordinates)

    @property
    def successful(self) -> Mask:
        return np.array([status.is_successful for status in self.status], bool)

    def estimates(self, index: int) -> Estimates:
        return self.problem.estimates(self.coordinates[index])


def refit(
    problem: Problem,
    start: core.Evaluation,
    curvature: Curvature | None,
    weights: Floats,
    threads: int | None,
    progress: Progress | None,
) -> Refits:
    """Each begins with a true Newton step, since the subjects' gradients and Hessians at the start are known."""
    weights = np.atleast_2d(np.asarray(weights, float))
    usable = ((weights >= 0) & (weights < np.inf)).all() and weights.any(axis=1).all()
    if weights.shape[1:] != (problem.data.n_subjects,) or not usable:
        raise InputError(f"each refit needs {problem.data.n_subjects} weights, finite, not negative and not all zero")
    count, size = len(weights), problem.coordinates.size
    x, ofv, evaluations = np.empty((count, size)), np.empty(count), np.empty(count, int)
    statuses = [Status.FAILED] * count

    def work(chunk: range) -> None:
        objective = core.Objective(problem.likelihood)
        descent, ends = core.Descent(objective), []
        counts = np.column_stack([weights[chunk], np.ones(len(chunk))])
        hessians = made_positive(np.einsum("rs,sab->rab", counts, curvature.by_subject)) if curvature else None
        for j, i in enumerate(chunk):
            before = objective.evaluations
            stationary = descent.run(
                start, weights[i], None if hessians is None else hessians[j], TOLERANCE, ITERATIONS
            )
            trusted = stationary and abs(descent.step).max(initial=0) < 0.1
            x[i] = descent.point.x + trusted * descent.step
            ofv[i] = counts[j] @ descent.point.objectives - trusted * descent.gain
            evaluations[i] = objective.evaluations - before
            ends.append((stationary, descent.point, descent.outer_product.copy()))
        outer_products = np.array([end[2] for end in ends])
        at_bound, flat = flat_coordinates(problem, x[chunk], outer_products)
        least = scaled_spectrum(outer_products, ~(at_bound | flat))[0].min(axis=1, initial=1)
        for j, (i, (stationary, point, _)) in enumerate(zip(chunk, ends, strict=True)):
            clear = stationary and least[j] > CLEARLY_IDENTIFIED and not flat[j].any()
            statuses[i] = (
                judge(True, True, at_bound[j]) if clear else inspect(problem, objective, point, weights[i]).status
            )

    def cancel() -> None:
        problem.likelihood.cancelled = True

    quick = problem.program.dynamics.is_exact and problem.data.n_records < 20_000
    try:
        in_chunks(work, count, 8 if quick else 1, threads, progress, cancel)
    finally:
        problem.likelihood.cancelled = False
    return Refits(problem, x, ofv, statuses, evaluations)
