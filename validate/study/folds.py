"""A model fitted without each fold of subjects in turn, and evaluated on that fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import pkcore
from pkcore.arrays import Floats, Ints
from pkcore.errors import ComputationError
from pkcore.model.graph import Expr
from validate.study.case import Case
from validate.study.estimates import standard_errors
from validate.study.memo import once
from validate.study.quantities import per_subject
from validate.study.refitting import baseline, without_each


@dataclass(frozen=True, eq=False)
class Folds:
    """Arrays have an entry for each subject that has observations, unless they say otherwise."""

    fit: pkcore.Fit  # to all of them
    fold: Ints  # from 0
    training: pkcore.Refits
    held_out: Sequence[pkcore.Fit]  # each fold's subjects, at the estimates from the others
    threads: int | None

    @cached_property
    def objectives(self) -> Floats:
        return self._by_subject([fit.individual_ofv for fit in self.held_out])

    def parameter(self, expression: Expr, bayesian: bool) -> Floats:
        """Its population value, or its MAP estimate, from the estimates that the subject had no part in."""
        return self._by_subject([per_subject(fit, [expression], bayesian, self.threads)[0] for fit in self.held_out])

    def training_errors(self) -> Floats:
        """A row of standard errors for each training set."""
        sets = [(fit.model, self.fit.data.take(np.flatnonzero(self.fold != k))) for k, fit in enumerate(self.held_out)]
        return np.array([standard_errors(pkcore.evaluate(model, data, threads=self.threads)) for model, data in sets])

    def _by_subject(self, by_fold: Sequence[Floats]) -> Floats:
        values = np.empty(len(self.fold))
        values[np.argsort(self.fold, kind="stable")] = np.concatenate(by_fold)
        return values


@once
def cross_validate(case: Case, folds: tuple[int, ...], /) -> Folds:
    fit, fold, threads = baseline(case, case.subject_cells([])[0]), np.array(folds), case.study.threads
    training = case.refit(fit, without_each(fold), "Cross-validation")
    if pkcore.Status.FAILED in training.status:
        raise ComputationError(f"Model {case.model_name} cannot be fitted to one of the training sets. Use more folds.")
    held_out = [
        pkcore.evaluate(
            fit.model.with_estimates(training.estimates(k)), fit.data.take(np.flatnonzero(fold == k)), threads=threads
        )
        for k in range(len(training.ofv))
    ]
    return Folds(fit, fold, training, held_out, threads)
