"""Refits of a model with its subjects weighted: a bootstrap, jackknife or cross-validation copies no data."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pkcore import limits
from pkcore.arrays import Floats, Ints, Mask
from pkcore.errors import ComputationError, InputError
from pkcore.estimation.covariance import covariance_matrix
from pkcore.estimation.hessian import measure_hessians
from pkcore.estimation.problem import Problem
from pkcore.estimation.status import Status
from pkcore.executors.base import Executor, Progress
from pkcore.kernel import core
from pkcore.model.definition import CovarianceForm
from pkcore.model.parameters import Estimates
from pkcore.threads import interruptibly

TOLERANCE = 5e-4  # in the objective; the step that would gain this is then taken on trust
ITERATIONS = 300
TRUSTED_STEP = 0.1  # in any coordinate: the longest last step that is taken without an evaluation


@dataclass(frozen=True, eq=False)
class Refits:
    refitter: Refitter
    weights: Floats
    coordinates: Floats
    ofv: Floats  # each of its own weighted subjects
    status: Sequence[Status]
    evaluations: Ints
    at_bound: Mask  # refits x estimated parameters
    uninformed: Mask  # likewise: those that the refit's subjects do not determine

    @property
    def values(self) -> Floats:
        """Refits x estimated parameters."""
        return self.refitter.problem.values(self.coordinates)

    @property
    def successful(self) -> Mask:
        return np.array([status.is_successful for status in self.status], bool)

    def covariances(
        self, form: CovarianceForm, executor: Executor, progress: Progress | None = None, only: Mask | None = None
    ) -> Floats:
        """A matrix for each refit, or for `only` some; NaN where it has none, as at a bound."""
        usable, size = np.array([status is Status.CONVERGED for status in self.status], bool), self.coordinates.shape[1]
        usable &= True if only is None else only
        tasks, found = np.hstack([self.coordinates, self.weights])[usable], np.full((len(usable), size, size), np.nan)
        parts = executor.map(partial(_covariances, self.refitter, form), tasks, 1, progress)
        found[usable] = np.concatenate([found[:0], *parts])
        return found

    def estimates(self, index: int) -> Estimates:
        return self.refitter.problem.estimates(self.coordinates[index])


class Refitter(ABC):
    """One method's refits. Its pickle travels to a cluster's workers, and is what a cached refit is known by."""

    problem: Problem
    batch: int  # refits in one task

    @abstractmethod
    def refit(self, weights: Floats) -> Floats:
        """For each row of weights, a row as `refit_row` lays it out."""

    @abstractmethod
    def near(self, x: Floats, weights: Floats) -> tuple[core.Objective, core.Evaluation]:
        """An objective that holds around x, and its value there."""

    def covariance(self, x: Floats, weights: Floats, form: CovarianceForm) -> Floats:
        """Of a refit's estimates; NaN if there is none."""

        def found() -> Floats:
            objective, point = self.near(x, weights)
            hessians = None if form == "S" else measure_hessians(self.problem, objective, point, weights)
            return covariance_matrix(self.problem, point, hessians, form, weights)

        try:
            return interruptibly(self.problem.likelihood, found)
        except ComputationError, np.linalg.LinAlgError:
            return np.full((len(x), len(x)), np.nan)

    def __call__(self, weights: Floats) -> Floats:
        return interruptibly(self.problem.likelihood, lambda: self.refit(weights))


def _covariances(refitter: Refitter, form: CovarianceForm, tasks: Floats) -> Floats:
    size = refitter.problem.coordinates.size
    return np.array([refitter.covariance(task[:size].copy(), task[size:], form) for task in tasks])


def end_of(bfgs: core.Bfgs, counts: Floats, stationary: bool) -> tuple[Floats, float]:
    """The coordinates and the objective. `counts` are the weights, and last the prior's."""
    trusted = stationary and abs(bfgs.step).max(initial=0) < TRUSTED_STEP
    # Not by BLAS, whose long sums depend on its number of threads.
    return bfgs.point.x + trusted * bfgs.step, (counts * bfgs.point.objectives).sum() - trusted * bfgs.gain


def refit_row(ofv: float, status: Status, evaluations: int, x: Floats, at_bound: Mask, unidentifiable: Mask) -> Floats:
    """As numbers, which is all that a worker sends back or the cache keeps."""
    return np.concatenate([[ofv, status.code, evaluations], x, at_bound, unidentifiable])


def refit(refitter: Refitter, weights: Floats, executor: Executor, progress: Progress | None) -> Refits:
    problem = refitter.problem
    weights = np.atleast_2d(np.ascontiguousarray(weights, float))
    limits.require(len(weights), limits.MOST_REFITS, "refits", "Ask for fewer.")
    usable = ((weights >= 0) & (weights < np.inf)).all() and weights.any(axis=1).all()
    if weights.shape[1:] != (problem.data.n_subjects,) or not usable:
        raise InputError(f"each refit needs {problem.data.n_subjects} weights, finite, not negative and not all zero")
    parts = executor.map(refitter, weights, refitter.batch, progress)
    table = np.concatenate([np.empty((0, 3 + 3 * problem.coordinates.size)), *parts])
    statuses = [Status.from_code(code) for code in table[:, 1]]
    x, at_bound, uninformed = np.hsplit(table[:, 3:], 3)
    ofv, evaluations = table[:, 0].copy(), table[:, 2].astype(int)
    return Refits(refitter, weights, x.copy(), ofv, statuses, evaluations, at_bound > 0, uninformed > 0)
