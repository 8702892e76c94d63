"""A model at its estimates on one data set, and all that can be asked of that."""

import math
import time
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
lazy import pandas as pd

from pkcore import limits
from pkcore.arrays import Floats
from pkcore.data.dataset import Dataset
from pkcore.data.source import DataSource, as_dataset
from pkcore.errors import ComputationError, InputError
from pkcore.estimation.covariance import Covariance, covariance_matrix, held_covariance
from pkcore.estimation.diagnosis import STATIONARY
from pkcore.estimation.estimator import Estimator
from pkcore.estimation.expansions import covariance_log_determinants, linearised_estimates
from pkcore.estimation.hessian import made_positive
from pkcore.estimation.methods import estimate, has_etas, prepared
from pkcore.estimation.refits import Refits, Refitter, refit
from pkcore.estimation.residuals import Residuals, acting_etas, compute_residuals, eta_shrinkage
from pkcore.estimation.status import Status
from pkcore.executors.base import Executor
from pkcore.kernel import core
from pkcore.model.definition import CovarianceForm, Model
from pkcore.threads import Progress, Threads, interruptibly
lazy from pkcore.estimation.exact.estimator import Exact

SHIFT_SAMPLES = 256
MESSAGES = {
    Status.CONVERGED: "The search converged to a minimum.",
    Status.BOUNDARY: "The search converged, with {at_bounds} at a bound.",
    Status.UNIDENTIFIABLE: "The search reached a stationary point, but the data do not determine {uninformed}.",
    Status.STALLED: "The search stalled: this is no minimum, as {fault}.",
}


def fit(
    model: Model,
    data: DataSource = None,
    *,
    method: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Estimates the parameters from the model's values, unless the model asks only to be evaluated.

    `method` replaces the model's. `progress` is told the evaluations so far, and a total that is only a guess.
    """
    model = model.with_method(method, seed)
    if not model.estimated or (model.estimation and model.estimation.evaluate_only):
        return evaluate(model, data, threads=threads)
    began, data = time.perf_counter(), as_dataset(model, data)
    return Fit(estimate(model, data, threads, progress), data, time.perf_counter() - began, estimated=True)


def evaluate(
    model: Model,
    data: DataSource = None,
    *,
    method: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
) -> Fit:
    """The objective and the etas at the model's values, which do not move."""
    began, data = time.perf_counter(), as_dataset(model, data)
    kind, problem = prepared(model.with_method(method, seed), data)
    return Fit(kind.evaluate(problem, threads), data, time.perf_counter() - began, estimated=False)


@dataclass(frozen=True, eq=False)
class SampledObjective:
    ofv: float  # on the scale of Fit.ofv
    standard_error: float  # of the sampling
    individual_ofv: Floats
    effective_samples: Floats  # for each subject


class Fit:
    def __init__(self, estimator: Estimator, data: Dataset, seconds: float, *, estimated: bool) -> None:
        problem, point = estimator.problem, estimator.point
        self._estimator, self._problem, self._estimation = estimator, problem, problem.estimation
        self._covariances: dict[CovarianceForm, Covariance] = {}
        self.model = problem.model.with_estimates(problem.estimates(point.x)) if estimated else problem.model
        self.data = data
        self._is_estimated = estimated
        self.evaluations, self.seconds = estimator.evaluations, seconds
        self.estimates = self.model.estimates
        self.ofv, self.individual_ofv = point.value, point.objectives[:-1]

    def __repr__(self) -> str:
        return f"<Fit of {self.model.title!r}: {self.status}, objective {self.ofv:.3f}>"

    @property
    def _point(self) -> core.Evaluation:
        return self._estimator.point

    @property
    def status(self) -> Status:
        return self._estimator.diagnosis.status if self._is_estimated else Status.EVALUATED

    @property
    def values(self) -> Floats:
        """In the order of model.estimated."""
        return np.array([parameter.of(self.estimates) for parameter in self.model.estimated])

    @property
    def method(self) -> str:
        """As `fit` takes it."""
        return self._estimation.name

    @property
    def ofv_standard_error(self) -> float | None:
        """The Monte Carlo error, if the method has any."""
        errors = self._estimator.sampling_errors
        return None if errors is None else float(np.linalg.norm(errors))

    @property
    def gradient(self) -> Floats:
        """Of the objective, by the estimated parameters."""
        return self._by_parameters(self._point.gradient)

    @property
    def individual_gradients(self) -> Floats:
        """Of each subject's objective: subjects x estimated parameters."""
        return self._by_parameters(self._point.gradients[:-1].T).T

    def _by_parameters(self, gradients: Floats) -> Floats:
        return np.asarray(np.linalg.lstsq(self._problem.jacobian(self._point.x[None])[0].T, gradients)[0], float)

    @property
    def ofv_with_constant(self) -> float:
        """-2 log likelihood: the objective with log(2 pi) for each observation that has a normal error."""
        return self.ofv + math.log(2 * math.pi) * int(np.isfinite(self.residuals["IPRED"]).sum())

    @property
    def minimization_successful(self) -> bool | None:
        return None if self.status is Status.EVALUATED else self.status.is_successful

    @property
    def at_bounds(self) -> tuple[str, ...]:
        return tuple(self.model.estimated[k].name for k in np.flatnonzero(self._estimator.diagnosis.at_bound))

    @property
    def uninformed(self) -> tuple[str, ...]:
        """The parameters that the data do not determine, alone or apart from each other."""
        return tuple(self.model.estimated[k].name for k in np.flatnonzero(self._estimator.diagnosis.unidentifiable))

    @property
    def remaining_gain(self) -> float:
        """How far a Newton step from here would lower the objective."""
        return self._estimator.diagnosis.gain

    @property
    def message(self) -> str:
        if self.status is Status.EVALUATED:
            return "The model was evaluated at the given values."
        names = {"at_bounds": ", ".join(self.at_bounds), "uninformed": ", ".join(self.uninformed)}
        steep, subject = self.remaining_gain >= STATIONARY, self._estimator.diagnosis.pinned_by
        fault = f"a Newton step would gain {self.remaining_gain:.3g}" if steep else "the objective curves downwards"
        message = MESSAGES[self.status].format(**names, fault=fault)
        if self.status is Status.STALLED and subject is not None:
            message += f" The objective of subject {self.data.label(subject)} has a spike or a cliff here."
        return message

    @property
    def notes(self) -> tuple[str, ...]:
        own, used = self._estimation.stands_in_for, self._estimation.method.replace("exact", "the exact likelihood")
        return (f"The model's own method is {own}; objectives, etas and refits here use {used}.",) if own else ()

    @property
    def etas(self) -> Floats:
        """The empirical Bayes estimates, subjects x etas: the modes or, by the exact method, the means."""
        return self._estimator.etas

    @property
    def subpopulation(self) -> Floats:
        """Each subject's most probable one, from 1."""
        return self._point.subpopulations

    @cached_property
    def eta_shrinkage(self) -> Floats:
        acts = acting_etas(self.model, self._problem.data, self.etas, self.subpopulation, self._estimator.threads)
        return eta_shrinkage(self.model, self.etas, acts)

    @property
    def eps_shrinkage(self) -> Floats:
        return self._residuals.eps_shrinkage

    @property
    def residuals(self) -> dict[str, Floats]:
        """PRED, IPRED, RES, IWRES and CWRES for each observation."""
        return self._residuals.columns

    def covariance(self, form: CovarianceForm | None = None, *, hold_bounds: bool = False) -> Covariance:
        """By default in the model's own form. Raises ComputationError, with the reason, if there is none.

        With `hold_bounds`, a parameter at a bound is taken as fixed there.
        """
        form, began, found = form or self._estimation.covariance, time.perf_counter(), self._estimator
        is_held = form != "S" and bool(self.model.estimated) and bool(self.at_bounds)
        if is_held and (not hold_bounds or found.diagnosis.at_bound.all()):
            raise ComputationError(f"there are no standard errors with {', '.join(self.at_bounds)} at a bound")
        if form not in self._covariances:
            if not self.model.estimated:
                raise ComputationError("there are no standard errors: no parameter is estimated")
            if form != "S" and self.uninformed and found.diagnosis.way_down is None:
                names = ", ".join(self.uninformed)
                raise ComputationError(f"there are no standard errors: the data do not determine {names}")
            known = self._problem, self._point, None if form == "S" else found.diagnosis.hessians, form
            matrix = held_covariance(*known, ~found.diagnosis.at_bound) if is_held else covariance_matrix(*known)
            self._covariances[form] = Covariance(self.model, form, matrix, time.perf_counter() - began)
        return self._covariances[form]

    def refit(
        self,
        weights: Floats,
        *,
        threads: int | None = None,
        progress: Progress | None = None,
        executor: Executor | None = None,
    ) -> Refits:
        """Fits again for each row of weights: how often each subject counts. An executor replaces the threads."""
        return refit(self._estimator.refitter(), weights, executor or Threads(threads), progress)

    def linearised_refits(self, weights: Floats) -> Floats:
        """About the `values` that `refit` would give, from one Newton step and at no cost."""
        return linearised_estimates(self._estimator, np.atleast_2d(weights))

    def covariance_log_determinants(self, refits: Refits, form: CovarianceForm, executor: Executor) -> Floats:
        """About those of the refits' covariance matrices, if they end nearby; at the cost of one covariance step."""

        def gradients_at(x: Floats) -> Floats:
            return np.concatenate(executor.map(partial(_gradients, refits.refitter), x, refits.refitter.batch))

        return covariance_log_determinants(self._estimator, refits.weights, refits.coordinates, form, gradients_at)

    def objective_at(
        self,
        values: Floats,
        *,
        threads: int | None = None,
        progress: Progress | None = None,
        executor: Executor | None = None,
    ) -> Floats:
        """For each row of estimated parameters; infinite where they are out of bounds or the model fails."""
        rows = self._problem.coordinates.locate(np.atleast_2d(values))
        return np.concatenate(
            (executor or Threads(threads)).map(partial(_objectives, self._estimator), rows, 16, progress)
        )

    def sampled_objective(self, samples: int = 2000, *, seed: int = 0) -> SampledObjective:
        """The objective with the etas integrated out by importance sampling, not by the method's approximation."""
        if samples < 2:
            raise InputError("importance sampling needs 2 or more samples")
        limits.require(samples, limits.MOST_SAMPLES, "samples", "Ask for fewer.")
        found = self._sampled(samples, seed)
        sizes = (
            found._estimator.sizes if isinstance(found._estimator, Exact) else np.full(self.data.n_subjects, samples)
        )
        return SampledObjective(found.ofv, found.ofv_standard_error or 0, found.individual_ofv, sizes)

    def _sampled(self, samples: int, seed: int) -> Fit:
        return evaluate(self.model.with_method("exact", seed, samples), self.data, threads=self._estimator.threads)

    def exact_shift(self) -> tuple[Floats, Floats] | None:
        """About how far each estimate would move under the exact likelihood, and its standard error from the Hessian.

        It is one Newton step, from a few samples. None if this is exact already, or the Hessian is unknown.
        """
        found, problem, x = self._estimator.diagnosis, self._problem, self._point.x
        if self.method == "exact" or not (has_etas(self.model) and found.hessians):
            return None
        free, jacobian = ~(found.at_bound | found.unidentifiable), problem.jacobian(x[None])[0]
        inverse = np.zeros((len(x), len(x)))
        inverse[np.ix_(free, free)] = np.linalg.inv(made_positive(found.hessians.total[np.ix_(free, free)]))
        slopes = self._sampled(SHIFT_SAMPLES, self._estimation.seed).gradient @ jacobian - self._point.gradient
        return problem.values(x - (inverse @ slopes)[None])[0] - self.values, np.sqrt(
            2 * (jacobian @ inverse * jacobian).sum(axis=1)
        )

    @property
    def has_kinks(self) -> bool:
        """Whether an eta moves an event, or decides a branch."""
        return bool(self._problem.bending_etas)

    @property
    def may_be_rough(self) -> bool:
        """Whether the objective is an approximation that can have kinks, spikes or cliffs."""
        problem = self._problem
        is_conditional = self.method not in ("fo", "exact") and has_etas(self.model)
        return is_conditional and (self.method == "laplace" or bool(problem.timing_etas))

    def parameter_table(self) -> pd.DataFrame:
        """The estimates, with standard errors where the covariance step succeeds."""
        try:
            errors = self.covariance().standard_errors
        except ComputationError:
            errors = np.full(len(self.values), np.nan)
        table = pd.DataFrame({"estimate": self.values, "se": errors}, [p.name for p in self.model.estimated])
        return table.assign(rse=100 * table["se"] / table["estimate"].abs()).rename_axis("parameter")

    def eta_table(self) -> pd.DataFrame:
        table = pd.DataFrame(
            self.etas, pd.Index(self.data.labels or self.data.ids, name="ID"), list(self.model.eta_names)
        )
        return table.assign(OFV=self.individual_ofv)

    def residual_table(self) -> pd.DataFrame:
        return pd.DataFrame(self.data.observations("TIME", "DV") | self.residuals)

    @cached_property
    def _residuals(self) -> Residuals:
        interaction = self._estimation.interaction
        return compute_residuals(
            self.model, self._problem.data, self.etas, self.subpopulation, interaction, self._estimator.threads
        )


def _objectives(estimator: Estimator, rows: Floats) -> list[float]:
    def work() -> list[float]:
        objective = estimator.objective_function()
        return [objective(x) if np.isfinite(x).all() else math.inf for x in rows]

    return interruptibly(estimator.problem.likelihood, work)


def _gradients(refitter: Refitter, rows: Floats) -> Floats:
    everyone = np.ones(refitter.problem.data.n_subjects)
    return interruptibly(
        refitter.problem.likelihood, lambda: np.array([refitter.near(x, everyone)[1].gradients for x in rows])
    )
