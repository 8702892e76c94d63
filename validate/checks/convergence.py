"""Whether the estimates are the best that a search can find."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import special

import pkcore
from pkcore.arrays import Floats
from pkcore.errors import PkError
from pkcore.limits import MOST_REFITS
from pkcore.model.parameters import Block, Theta
from validate.checks import EstimationCheck, Measurement, Metric, default, register
from validate.results.tables import Table
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.estimates import bounds_reached, fixed_and_variances, names_of
from validate.study.fits import for_refits, to_estimate
from validate.suite.schema import INTERNAL
from validate.wording import listed, sentence

SAME = 0.1  # objectives this close are one optimum: the estimates then differ by a third of a standard error at most
SAMPLING_LEEWAY = 4  # Monte Carlo standard errors
SAMPLED_EXCESS, SAMPLED_EXCESS_EACH = (
    1,
    0.25,
)  # what a stochastic search leaves; for each parameter, half a standard error
STATED_LEVEL = 0.01  # of the likelihood-ratio test of values that no search gave
WORTH_A_FIT = 0.8  # standard errors
_ONE_ERROR = "A change of 1 in the objective is a move of one standard error."


@register
class Convergence(EstimationCheck):
    kind: str = "convergence"
    starts: Annotated[int, Field(ge=1, le=MOST_REFITS)] = 5
    perturbation: Annotated[float, Field(gt=0, lt=100)] = 20
    exact_fit: bool = True  # False: even a large move under the exact likelihood is only that of one Newton step

    title = "Convergence"
    question = "Are the estimates the best that a search can find?"
    metrics = {
        "remaining_gain": Metric("fall in the objective that a Newton step would still give"),
        "n_at_bounds": Metric("number of parameters at a bound"),
        "n_undetermined": Metric("number of parameters that the data do not determine"),
        "lower_optimum": Metric("fall in the objective from the best perturbed start"),
        "same_optimum": Metric("share of perturbed starts that reach the same objective", "%"),
        "exact_shift": Metric(
            "largest move of an estimate under the exact likelihood, beyond its error", "%", optional=True
        ),
        "exact_shift_se": Metric(
            "largest move of an estimate under the exact likelihood, in standard errors", optional=True
        ),
    }
    defaults = (
        default("fail", "lower_optimum", max=1, reason=_ONE_ERROR),
        default("fail", "n_undetermined", max=0, reason="Otherwise other values would fit as well."),
        default("warn", "remaining_gain", max=SAME, reason="Otherwise the estimates are not quite at a minimum."),
        default("warn", "n_at_bounds", max=0, reason="Otherwise a bound, and not the data, sets the value."),
        default("warn", "same_optimum", min=50, reason="Otherwise the result depends on where the search starts."),
        default("warn", "exact_shift", max=10, reason="Otherwise the approximation matters."),
    )

    def method(self) -> str:
        return (
            "The gradient and curvature of the objective at the estimates show whether they are a minimum, and which "
            f"parameters are at a bound or not determined. The model was then fitted from {self.starts} starts, each "
            f"with every estimate moved at random by up to {self.perturbation:g}%. Objectives within {SAME} of each "
            "other count as the same, and Monte Carlo error is allowed for. If the objective is an approximation, "
            "the move of the estimates under the exact likelihood was found by importance sampling."
        )

    def measure(self, case: Case, cell: Cell) -> Measurement:
        fit = self.fit(case, cell)
        generator = case.generator(self.name, cell.stratum)
        starts = [perturbed(for_refits(fit.model), self.perturbation / 100, generator) for _ in range(self.starts)]
        ends = case.fits.refit_each(partial(_fit_from, fit.data, fit.ofv), starts, "Perturbed starts")
        status, changes = [str(pkcore.Status.from_code(code)) for code in ends[:, 0]], ends[:, 1] - fit.ofv
        status = ["same objective" if each == pkcore.Status.EVALUATED else each for each in status]
        columns = {"start number": range(1, self.starts + 1), "status": status, "change in objective": changes}
        estimates = case.fits.scales.columns(ends[:, 3:])
        leeway = SAMPLING_LEEWAY * np.hypot(fit.ofv_standard_error or 0, np.nan_to_num(ends[:, 2]))
        lower, notes = float(np.maximum(0, -np.fmin.reduce(changes + leeway))), list(fit.notes)
        excess, remarks = _given_excess(case, cell, fit)
        moved = _under_exact(case, fit, self.exact_fit)
        named = {"Held": bounds_reached(fit), "Not determined": listed(fit.uninformed)}
        return Measurement(
            metrics={
                "remaining_gain": fit.remaining_gain,
                "n_at_bounds": len(fit.at_bounds),
                "n_undetermined": len(fit.uninformed),
                "lower_optimum": lower + excess,
                "same_optimum": 100 * np.mean(np.abs(changes) <= SAME + leeway),
                **moved.metrics,
            },
            tables=[
                Table.of("starts", "Where each search ended, against the estimates under validation.", columns),
                Table.of("estimates", "The estimates from each start.", columns | estimates, listing=True),
                *moved.tables,
            ],
            notes=[*notes, *remarks, *moved.notes],
            cause=" ".join(f"{what}: {names}." for what, names in named.items() if names) or moved.cause,
        )


def _given_excess(case: Case, cell: Cell, optimum: pkcore.Fit) -> tuple[float, list[str]]:
    """How far values from another method lie above our optimum, beyond what that method leaves undone."""
    own = case.model.estimation
    if not (own and case.fits.are_from_elsewhere and case.data_name == INTERNAL and cell.stratum is None):
        return 0, []
    if not own.stands_in_for:
        excess, allowance = case.fit().ofv - optimum.ofv, float(special.chdtri(len(optimum.values), STATED_LEVEL))
        remark = (
            f"The model states its values and runs no search, so a fit from them is judged. They lie {excess:.3g} "
            f"above its minimum, and true values may lie {allowance:.3g} above."
        )
        return max(0, excess - allowance), [remark]
    if not own.shares_maximum or optimum.method != case.fit().method:
        return 0, [
            f"Values from {own.stands_in_for} need not be at this objective's minimum, so a fit from them is judged."
        ]
    excess, errors = case.fit().ofv - optimum.ofv, (fit.ofv_standard_error or 0 for fit in (optimum, case.fit()))
    allowance = SAMPLED_EXCESS + SAMPLED_EXCESS_EACH * len(optimum.values) + SAMPLING_LEEWAY * math.hypot(*errors)
    remark = (
        f"The given values lie {max(excess, 0):.2g} above the minimum; Monte Carlo error, ours and "
        f"{own.stands_in_for}'s, allows {allowance:.2g}."
    )
    return max(0, excess - allowance), [remark]


def _under_exact(case: Case, fit: pkcore.Fit, may_fit: bool) -> Measurement:
    """One Newton step tells a small move. A larger one takes a fit."""
    try:
        if not (found := fit.exact_shift()):
            return Measurement({})
        values, errors = fit.values + found[0], np.where(found[1] > 0, found[1], np.inf)
        is_far = may_fit and (abs(found[0]) > WORTH_A_FIT * errors).any()
        if is_far and (exact := case.fits.exact(fit)).minimization_successful:
            values = exact.values
    except PkError as error:
        return Measurement({}, notes=[f"The approximation's effect is unknown. {sentence(error)}"])
    (fixed, variances), scores = fixed_and_variances(fit.model), (values - fit.values) / errors
    scales = case.fits.scales
    shifts = np.where(variances, 100 * (np.sqrt(abs(values / fit.values)) - 1), scales.shifts(values, fit.values))
    material = np.where((fixed | variances) & (abs(scores) > 1), abs(shifts), 0)
    columns = {"parameter": scales.names, "estimate": scales.natural(fit.values), "exact": scales.natural(values)}
    columns["move (SE)"] = scores
    return Measurement(
        {"exact_shift": material.max(), "exact_shift_se": abs(scores).max()},
        tables=[Table.of("exact", "The estimates, and about where the exact likelihood would put them.", columns)],
        cause=f"Under the exact likelihood {names_of(fit)[material.argmax()]} moves most." if material.any() else None,
    )


def _fit_from(data: pkcore.Dataset, ofv: float, start: pkcore.Model) -> Floats:
    """The status, the objective and its Monte Carlo error, and the estimates. At this `ofv` it takes no Hessian."""
    try:
        fit = pkcore.fit(start, data, threads=1)
    except PkError:
        return np.array([pkcore.Status.FAILED.code, np.nan, np.nan, *(np.nan for _ in start.estimated)])
    status = pkcore.Status.EVALUATED if abs(fit.ofv - ofv) < SAME else fit.status
    return np.array([status.code, fit.ofv, fit.ofv_standard_error or 0, *fit.values])


def perturbed(model: pkcore.Model, share: float, generator: np.random.Generator) -> pkcore.Model:
    """Ready to be fitted, with each estimated value moved by up to this share of itself."""
    return replace(
        to_estimate(model),
        thetas=tuple(_moved(theta, 1 + generator.uniform(-share, share)) for theta in model.thetas),
        omega=tuple(_moved_blocks(model.omega, share, generator)),
        sigma=tuple(_moved_blocks(model.sigma, share, generator)),
    )


def _moved(theta: Theta, factor: float) -> Theta:
    """No more than halfway to a bound."""
    value = min(max(theta.value * factor, (theta.value + theta.lower) / 2), (theta.value + theta.upper) / 2)
    return theta if theta.fixed else replace(theta, value=value)


def _moved_blocks(blocks: Sequence[Block], share: float, generator: np.random.Generator) -> Iterator[Block]:
    """Covariances all fall by the whole share, which keeps a block positive definite."""
    values: tuple[tuple[float, ...], ...] = ()
    for block in blocks:
        if not block.same:
            factors = 1 - share + np.diag(generator.uniform(0, 2 * share, len(block.names)))
            values = block.values if block.fixed else tuple(map(tuple, (factors * block.values).tolist()))
        yield replace(block, values=values)
