"""The checks of a draft: those of the two published frameworks, each with what it needs of a model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from pkcore.errors import InputError, PkError
from pkcore.model.endpoints import Continuous, Discrete, Likelihood
from pkcore.model.graph import leaves
from validate.checks import Check
from validate.checks.exposure import Exposure
from validate.checks.forest import Forest
from validate.checks.missing_covariates import MissingCovariates
from validate.checks.missing_variability import MissingVariability
from validate.checks.residual_model import ResidualModel
from validate.checks.time_dependence import TimeDependence
from validate.study.case import Case
from validate.study.quantities import default_parameters

_LEAST_TO_RESAMPLE, _LEAST_TO_JUDGE = 10, 5  # subjects
_TRIAL_REPLICATES = 20


@dataclass(frozen=True)
class Entry:
    kind: str
    keys: dict[str, Any] = field(default_factory=dict)
    left_out: str | None = None  # the reason


def entries(case: Case, by: list[str], arms: list[str], quick: bool) -> Iterator[Entry]:
    """Those that need no more than the model and its data. `arms` are the strata that tell of the treatment."""
    few = len(np.unique(case.observations.subject))
    parts = (
        _of_estimates(case, quick),
        _of_observations(case, by, arms, quick),
        _of_extensions(case),
        _of_refits(case, quick),
    )
    for entry in chain(*parts):
        lowered = {"min_subjects": few} if few < _LEAST_TO_JUDGE and not entry.left_out else {}
        yield Entry(entry.kind, entry.keys | lowered, entry.left_out)


def further_entries() -> Iterator[Entry]:
    second = "it needs a second model, under [models.base]"
    yield Entry("model_comparison", {"against": "base"}, second)
    yield Entry("covariate_influence", {"base": "base"}, f"{second}, without the covariate")
    for kind in "population_comparison", "prediction_error":
        yield Entry(kind, {"data": "external"}, "it needs other data, under [data.external]")
    for kind in "likelihood_profile", "sir":
        yield Entry(kind, {}, "it is an alternative to the bootstrap, useful with few subjects")


def _unestimated(case: Case) -> str | None:
    model = case.model
    if model.estimation is None:
        return "the model names no estimation method"
    if not model.estimated:
        return "the model estimates no parameter"
    if len(np.unique(case.observations.subject)) < _LEAST_TO_JUDGE:
        return f"fewer than {_LEAST_TO_JUDGE} subjects cannot determine a population's parameters"
    return None


def _of_estimates(case: Case, quick: bool) -> Iterator[Entry]:
    yield Entry("convergence", {"starts": 1} if quick else {}, _unestimated(case))
    for kind in "conditioning", "precision":
        yield Entry(kind, {}, _unestimated(case))
    no_etas = None if case.model.estimates.omega.any() else "the model has no variability between subjects"
    yield Entry("shrinkage", {}, _unestimated(case) or no_etas)
    unnamed = (
        None if default_parameters(case.fits.stated) else "no variable of the model joins a fixed effect and an eta"
    )
    forms = [analyte.endpoint.form for analyte in case.observations.analytes]
    timed = None if all(isinstance(form, Continuous | Discrete) for form in forms) else "it cannot use times to events"
    unmeasured = None if any(isinstance(form, Continuous) for form in forms) else "no observation is a measured value"
    obstacle = _unestimated(case) or no_etas or unnamed or unmeasured or timed or _unsimulable(case)
    yield Entry("parameter_error", {"simulations": 100} if quick else {}, obstacle)


def _of_observations(case: Case, by: list[str], arms: list[str], quick: bool) -> Iterator[Entry]:
    """Every endpoint is judged. One whose kind cannot be told then gives an error that says what to declare."""
    analytes, dv = case.observations.analytes, case.column("DV")
    measured = [each.name for each in analytes if each.is_continuous]
    others = [each.name for each in analytes if not each.is_continuous]
    positive = [a.name for a in analytes if a.is_continuous and np.median(a.scale.natural(dv[a.rows])) > 0]
    fixed, simulations = _unsimulable(case), {"simulations": 200 if quick else 1000}
    unfitted = None if case.model.estimation else "the model names no estimation method"

    def keys(names: list[str | None], strata: list[str], **more: str) -> dict[str, Any]:
        only = {"analyte": names} if 0 < len(names) < len(analytes) else {}
        return {**more, **simulations, **({"by": strata} if strata else {}), **only}

    # A response hides a missing effect of the drug unless it is seen by treatment.
    by_arm = list(dict.fromkeys([*arms, *by]))
    yield Entry("goodness_of_fit", keys([], []), unfitted or fixed)
    yield Entry("npde", keys([], by_arm if others else by), fixed)
    if measured:
        yield Entry("vpc", keys(measured, []) | ({"x": "TAD"} if _is_dosed_repeatedly(case) else {}), fixed)
    if measured and _is_dosed_repeatedly(case):
        yield Entry("vpc", keys(measured, [], name="vpc by time"), fixed)
    if others:
        yield Entry("vpc", keys(others, by_arm, **({"name": "vpc of responses"} if measured else {})), fixed)
    if measured:
        yield Entry(
            "prediction_error", keys(positive, by), fixed if positive else "the observations are not above zero"
        )
        if _applies(
            Exposure.model_construct(analyte=positive if len(positive) < len(analytes) else []), case.with_censored
        ):
            yield Entry("exposure", keys(positive, by), fixed if positive else "the observations are not above zero")
    if _applies(Forest.model_construct(), case):
        yield Entry("forest", {"samples": 200} if quick else {}, _unestimated(case))


def _applies(check: Check, case: Case) -> bool:
    try:
        return all(check.can_judge(cell) for cell in check.cells(case))
    except InputError:
        return False


def _of_extensions(case: Case) -> Iterator[Entry]:
    for kind in MissingCovariates, TimeDependence, MissingVariability, ResidualModel:
        check = kind.model_construct()
        nothing = None if any(check.extensions(case)) else "the model and its data offer no such extension"
        yield Entry(check.kind, {}, _unestimated(case) or nothing)


def _unsimulable(case: Case) -> str | None:
    forms = [analyte.endpoint.form for analyte in case.observations.analytes]
    if all(isinstance(form, Likelihood) for form in forms):
        return None
    has_error = leaves([case.model.y], "eps") and case.model.estimates.sigma.any()
    if not has_error and all(isinstance(form, Continuous) for form in forms):
        return "the model has no residual error to simulate"
    try:
        case.simulations.dv(_TRIAL_REPLICATES)
    except PkError as error:
        cause = error.cause if isinstance(error, InputError) else str(error)
        return f"the model cannot be simulated ({cause.rstrip('.')})"
    return None


def _is_dosed_repeatedly(case: Case) -> bool:
    data = case.data
    doses = np.isin(data.columns["EVID"], (1, 4)) * (1 + data.columns["ADDL"] + data.columns["SS"])
    return bool(np.median(np.bincount(data.subject, doses)) > 1)


def _of_refits(case: Case, quick: bool) -> Iterator[Entry]:
    subjects = len(np.unique(case.observations.subject))
    obstacle = _unestimated(case)
    if not obstacle and subjects < _LEAST_TO_RESAMPLE:
        obstacle = f"{subjects} subjects are too few to resample"
    yield Entry("bootstrap", {"samples": 10 if quick else 200}, obstacle)
    yield Entry("jackknife", {"groups": 4, "covariance_ratios": False} if quick else {}, obstacle)
    parameter = {"parameter": names[0]} if (names := default_parameters(case.fits.stated)) else {}
    yield Entry("cross_validation", {"folds": 2 if quick else 5, **parameter}, obstacle)
    unmeasured = "no observation is a measured value" if case.observations.likelihoods.all() else None
    yield Entry("sensitivity", {"column": "DV", "repeats": 2 if quick else 10}, obstacle or unmeasured)
