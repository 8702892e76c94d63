"""The values under validation, and every fit and refit of one model to one data set. Each is made once."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import pkcore
from pkcore.arrays import Floats, Ints, Mask
from pkcore.errors import ComputationError, PkError
from pkcore.formats.estimates import GivenEstimates
from pkcore.model.graph import Expr
from validate.statistics.resampling import stratified_weights
from validate.study import estimates
from validate.study.cell import Cell
from validate.study.folds import Folds, without_each
from validate.study.forecasting import forecasts
from validate.study.memo import remembered
from validate.study.observations import Observations
from validate.study.quantities import population_and_individual
from validate.study.scales import Scales
from validate.study.workers import Workers
from validate.wording import sentence

TRIAL_REFITS, MOST_STALLED = 12, 0
REFIT_SAMPLES = 1024
NEAR_OPTIMUM = 1  # in the objective


@dataclass(frozen=True, eq=False)
class Fits:
    model_name: str
    stated: pkcore.Model  # as its files state it
    given: GivenEstimates | None  # the file of estimates, if the suite names one
    is_given: bool  # whether the values to validate are the stated ones, and not estimated here
    scales: Scales  # on which the estimates are reported
    observations: Observations
    internal: Fits | None  # those to the model's own data, if these data are others
    workers: Workers
    _refits: dict[tuple[pkcore.Fit, bytes], pkcore.Refits] = field(default_factory=dict, init=False)
    remarks: list[str] = field(default_factory=list, init=False)  # where the exact likelihood has had to stand in

    @property
    def model(self) -> pkcore.Model:
        """With the values under validation."""
        return self.stated if self.is_given else (self.internal or self).fit().model

    @remembered
    def fit(self) -> pkcore.Fit:
        """The values under validation on these data, with each subject's empirical Bayes estimates."""
        if self._estimates_here:
            return self._estimate(self.stated, self.observations.data)
        model = self.model
        with self.workers.track("Evaluating"):
            try:
                return pkcore.evaluate(model, self.observations.data, threads=self.workers.threads)
            except ComputationError:
                if not _approximates(model):
                    raise
            found = pkcore.evaluate(model, self.observations.data, method="exact", threads=self.workers.threads)
        self._remark(model, "cannot be computed at its values")
        return found

    def _remark(self, model: pkcore.Model, fault: str) -> None:
        own = model.estimation and model.estimation.method
        text = f"For model {self.model_name} the {own} approximation {fault}, so the exact likelihood is used for that."
        self.remarks[:] = dict.fromkeys([*self.remarks, text])

    @property
    def are_from_elsewhere(self) -> bool:
        """Whether the given values come from another method or from other data, and so are not at our optimum."""
        if not (self.is_given and (own := self.stated.estimation)):
            return False
        return bool(own.stands_in_for) or (not self.given and self.fit().remaining_gain > NEAR_OPTIMUM)

    @property
    def _estimates_here(self) -> bool:
        return not (self.internal or self.is_given)

    def fit_to(self, cell: Cell) -> pkcore.Fit:
        """Estimates that belong to the cell's subjects: `fit` for all the model's own data, otherwise a new fit."""
        is_at_hand = self._is_own(cell) and not self.are_from_elsewhere
        return self.fit() if is_at_hand else self._fit_subjects(tuple(cell.subjects.tolist()))

    def _is_own(self, cell: Cell) -> bool:
        return not self.internal and bool(cell.rows.all())

    def optimum(self, cell: Cell) -> pkcore.Fit:
        """As `fit_to`, but stated values are estimated again, and the fit's subjects are exactly the cell's."""
        if self._estimates_here and len(cell.subjects) == self.observations.data.n_subjects:
            return self.fit()
        return self._fit_subjects(tuple(cell.subjects.tolist()))

    @remembered
    def refittable(self, fit: pkcore.Fit, /) -> pkcore.Fit:
        """This one, or an exact fit from it if its approximation stalls in a few trial refits."""
        if not (fit.may_be_rough and fit.model.estimated):
            return fit
        weights = stratified_weights(np.zeros(fit.data.n_subjects, int), TRIAL_REFITS, np.random.default_rng(0))
        if self.refit(fit, weights, "Trial refits").status.count(pkcore.Status.STALLED) <= MOST_STALLED:
            return fit
        if not (exact := self.exact(fit)).minimization_successful:
            return fit
        self._remark(fit.model, "is not smooth enough to refit")
        return exact

    @remembered
    def exact(self, fit: pkcore.Fit, /) -> pkcore.Fit:
        """To the same data, from its estimates."""
        return fit if fit.method == "exact" else self._search(to_estimate(fit.model).with_method("exact"), fit.data)

    @remembered
    def to_extend(self, left_out: tuple[int, ...], /) -> pkcore.Fit:
        """Without these observations, by an objective fit for likelihood ratios. External data move no value."""
        data, threads = self.observations.data, self.workers.threads
        if left_out:
            missing = np.isin(np.arange(data.n_records), np.flatnonzero(data.observed)[list(left_out)])
            data = data.with_columns(MDV=data.columns["MDV"] + missing)
        found = self.fit() if self.internal else self.optimum(self.observations.subject_cells([])[0])
        model = found.model.with_method(found.model.conditional_method if found.method in ("fo", "foce") else None)
        if self.internal:
            return pkcore.evaluate(model, data, method="exact" if found.has_kinks else None, threads=threads)
        if left_out or model.estimation != found.model.estimation or found.data.n_subjects < data.n_subjects:
            found = self._estimate(to_estimate(model), data)
        return self.exact(found) if found.has_kinks else self.refittable(found)

    def baseline(self, cell: Cell) -> pkcore.Fit:
        """The `optimum`, if refits can be compared with it."""
        fit = self.refittable(self.optimum(cell))
        if not fit.model.estimated:
            raise ComputationError(f"Model {self.model_name} estimates no parameter, so there is nothing to refit.")
        if not fit.minimization_successful:
            raise ComputationError(
                f"Refits cannot be compared with the fit of model {self.model_name} to all these subjects, which was "
                f"not successful. {fit.message} Simplify the model, or fix the parameters that these data cannot "
                "estimate."
            )
        return fit

    @remembered
    def _fit_subjects(self, subjects: tuple[int, ...]) -> pkcore.Fit:
        return self._estimate(to_estimate(self.model), self.observations.data.take(np.array(subjects)))

    def _estimate(self, model: pkcore.Model, data: pkcore.Dataset) -> pkcore.Fit:
        """By the exact likelihood, if that succeeds where the model's own approximation stalls."""
        fit = self._search(model, data)
        if fit.status is pkcore.Status.STALLED and _approximates(model):
            with suppress(PkError):
                if (exact := self._search(model.with_method("exact"), data)).status is not pkcore.Status.STALLED:
                    self._remark(model, "is not smooth enough to converge")
                    return exact
        return fit

    def _search(self, model: pkcore.Model, data: pkcore.Dataset) -> pkcore.Fit:
        with self.workers.track("Fitting") as progress:
            return self.workers.fit(model, data, progress)

    def caveats(self, cell: Cell | None = None) -> list[str]:
        """A sentence if `fit` was not successful or, with a cell, if `fit_to` was not."""
        try:
            fit = self.fit_to(cell) if cell else self.fit()
        except PkError as error:
            return [sentence(error)]
        if fit.minimization_successful is not False:
            return []
        which = " to these subjects" if cell and not self._is_own(cell) else ""
        return [f"The fit of model {self.model_name}{which} was not successful. {fit.message}"]

    # What follows from a fit.

    def covariance(self, fit: pkcore.Fit) -> pkcore.Covariance:
        with self.workers.track("Covariance step"):
            return estimates.covariance(fit)

    @remembered
    def structural(self, fit: pkcore.Fit, /) -> Mask:
        return estimates.structural(fit)

    @remembered
    def subject_values(self, expression: Expr, /) -> Floats:
        """A row of each subject's population value, and one of its empirical Bayes estimate."""
        return population_and_individual(self.fit(), [expression], self.workers.threads)[:, 0]

    @remembered
    def forecasts(self, known: int, /) -> Floats:
        return forecasts(self.model, self.observations, known, self.workers)

    # Refits.

    def refit(self, fit: pkcore.Fit, weights: Floats, work: str) -> pkcore.Refits:
        """`weights` has a row for each refit, and a column for each subject of `fit`."""
        key = fit, hashlib.sha256(np.ascontiguousarray(weights, float).data).digest()
        if key not in self._refits:
            with self.workers.track(work) as progress:
                self._refits[key] = fit.refit(weights, executor=self.workers.refitter, progress=progress)
        return self._refits[key]

    def deletions(self, fit: pkcore.Fit, groups: Ints | None = None, work: str = "Jackknife") -> pkcore.Refits:
        """Without each subject in turn, or without each group. `groups` numbers each subject's, from 0."""
        return self.refit(fit, without_each(np.arange(fit.data.n_subjects) if groups is None else groups), work)

    def refit_each(self, refit: Callable[[Any], ArrayLike], tasks: Sequence[Any], work: str) -> Floats:
        """For refits that weights cannot express. `refit` is a module's function, or a partial of one."""
        with self.workers.track(work) as progress:
            return np.concatenate(self.workers.refitter.map(partial(_stacked, refit), tasks, 1, progress))

    @remembered
    def cross_validation(self, folds: tuple[int, ...], /) -> Folds:
        """`folds` numbers that of each subject with observations, from 0."""
        fit, fold = self.baseline(self.observations.subject_cells([])[0]), np.array(folds)
        return Folds.of(fit, fold, self.deletions(fit, fold, "Cross-validation"), self.workers.threads)


def for_refits(model: pkcore.Model) -> pkcore.Model:
    """A check that fits many times can do with less accuracy in each."""
    return quickly(model.with_method(samples=REFIT_SAMPLES))


def quickly(model: pkcore.Model) -> pkcore.Model:
    return replace(model, estimation=model.estimation and replace(model.estimation, is_quick=True))


def held(model: pkcore.Model) -> pkcore.Model:
    """With every parameter fixed."""
    omega, sigma = (tuple(replace(block, fixed=True) for block in blocks) for blocks in (model.omega, model.sigma))
    return replace(model, thetas=tuple(replace(theta, fixed=True) for theta in model.thetas), omega=omega, sigma=sigma)


def _approximates(model: pkcore.Model) -> bool:
    return bool(model.estimation and model.estimation.method in ("FOCE", "Laplace") and model.estimates.omega.any())


def to_estimate(model: pkcore.Model) -> pkcore.Model:
    return replace(model, estimation=model.estimation and replace(model.estimation, evaluate_only=False))


def _stacked(compute: Callable[[Any], ArrayLike], tasks: Sequence[Any]) -> Floats:
    return np.array([compute(task) for task in tasks], float)
