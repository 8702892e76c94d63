"""The estimator behind each method that a model can name, and a second start where a search is unsafe."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from pkcore.arrays import Floats
from pkcore.data.dataset import Dataset
from pkcore.errors import ComputationError, InputError
from pkcore.estimation.approximations.estimator import Approximation
from pkcore.estimation.diagnosis import STATIONARY
from pkcore.estimation.estimator import Estimator
from pkcore.estimation.problem import Problem
from pkcore.estimation.status import Status
from pkcore.model.definition import Model
from pkcore.threads import Progress
lazy from pkcore.estimation.exact.estimator import Exact

RUNAWAY = 25  # times a variance's first value, and times what sampling finds
SAME_MINIMUM = 1  # in the objective: a search that ended well is preferred to one that stalled so little below it


def prepared(model: Model, data: Dataset) -> tuple[type[Estimator], Problem]:
    if model.estimation is None:
        raise InputError("the model names no estimation method, so it can only predict and simulate", model.source)
    if model.estimation.seed < 0:
        raise InputError("a seed cannot be negative")
    kind: type[Estimator] = Exact if model.estimation.method == "exact" and has_etas(model) else Approximation
    return kind, kind.problem_type(model, data, model.estimation)


def has_etas(model: Model) -> bool:
    """Without any there is nothing to approximate."""
    return any(not block.fixed for block in model.omega) or bool(model.estimates.omega.any())


def estimate(model: Model, data: Dataset, threads: int | None, progress: Progress | None) -> Estimator:
    kind, problem = prepared(model, data)
    if kind is not Approximation or problem.method == "FIRST_ORDER" or not has_etas(model):
        return kind.estimate(problem, threads, progress)
    try:
        first = kind.estimate(problem, threads, progress)
    except ComputationError:
        with suppress(ComputationError):
            return _from_sampled_start(model, data, None, threads, progress)
        raise
    has_run_away = (
        _variances(first) > RUNAWAY * model.estimates.omega.diagonal()
    ).any() and problem.method == "LAPLACE"
    if (
        problem.timing_etas
        or has_run_away
        or (problem.method == "LAPLACE" and first.diagnosis.status is Status.STALLED)
    ):
        with suppress(ComputationError):
            return _from_sampled_start(model, data, first, threads, progress)
    return first


def _from_sampled_start(
    model: Model, data: Dataset, first: Estimator | None, threads: int | None, progress: Progress | None
) -> Estimator:
    """The better of two searches. Sampling needs no modes, so no kink or spike misleads it."""
    rough = Exact.roughly(prepared(model.with_method("exact"), data)[1], threads)
    start = model.with_estimates(rough.problem.estimates(rough.point.x))
    kind, problem = prepared(start, data)
    ends = [*filter(None, [first]), kind.estimate(problem, threads, progress)]
    most = RUNAWAY * np.maximum(_variances(rough), model.estimates.omega.diagonal())
    if sound := [end for end in ends if (_variances(end) <= most).all()]:
        best = min(
            sound,
            key=lambda end: (
                end.point.value
                + SAME_MINIMUM * (end.diagnosis.status is Status.STALLED)
                + STATIONARY * (end is not first)
            ),
        )
    else:  # the approximation has no minimum near the likelihood's
        best = stopped = Approximation.evaluate(prepared(start, data)[1], threads)
        stopped.diagnosis = replace(stopped.diagnosis, gain=stopped.point.value - ends[-1].point.value)
    best.evaluations = sum(end.evaluations for end in ends)
    return best


def _variances(found: Estimator) -> Floats:
    return found.problem.estimates(found.point.x).omega.diagonal()
