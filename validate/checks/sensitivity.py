"""Whether small errors in the data move the estimates."""

from contextlib import suppress
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import special

import pkcore
from pkcore.arrays import Floats, Mask
from pkcore.errors import ComputationError, InputError, PkError
from pkcore.limits import MOST_REFITS
from pkcore.spelling import choices
from validate.checks import Check, Measurement, Metric, default, register
from validate.checks._panels import ranges
from validate.checks._references import RALPH
from validate.results.figures import Figure
from validate.results.tables import Table
from validate.statistics.calibration import SIGNIFICANCE
from validate.statistics.influence import jackknife_errors
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.conditions import column_named
from validate.study.estimates import largest, standard_errors
from validate.study.fits import for_refits


@register
class Sensitivity(Check):
    kind: str = "sensitivity"
    column: str = "DV"  # or a covariate of the model
    percent: Annotated[float, Field(gt=0, lt=100)] = 10
    repeats: Annotated[int, Field(ge=1, le=MOST_REFITS)] = 10

    title = "Sensitivity"
    question = "Do small errors in the data move the estimates?"
    references = (RALPH,)
    metrics = {
        "significant_shift": Metric("largest shift of a structural parameter that is beyond chance", "%"),
        "p_shift": Metric("adjusted p-value of the largest shift in standard errors"),
        "max_shift": Metric("largest shift of a structural parameter", "%"),
        "max_shift_se": Metric("largest shift of a structural parameter, in standard errors"),
        "max_variance_shift": Metric("largest shift of a parameter of variability", "%"),
        "max_rse_change": Metric("largest change in the RSE of a structural parameter", " points"),
        "success_rate": Metric("share of successful refits", "%"),
    }
    defaults = (
        default("fail", "significant_shift", max=20, reason="Otherwise errors of measurement would change the dose."),
        default(
            "warn",
            "p_shift",
            min=SIGNIFICANCE,
            reason="Otherwise an estimate moves by more than its uncertainty allows.",
        ),
        default("warn", "success_rate", min=80, reason="Otherwise small errors often upset the fit."),
    )

    def method(self) -> str:
        return (
            f"Each measurement of {self.column} was raised or lowered by {self.percent:g}% at random, and the model "
            f"was fitted again; this was done {self.repeats} times. A covariate's value that a subject's next records "
            "repeat is one measurement. The estimates and their relative standard errors (RSE) are compared with "
            "those from the unaltered data. A shift is beyond chance if it is significant at 5% in units of the "
            "standard error, after Bonferroni's adjustment for the repeats and the structural parameters."
        )

    def cells(self, case: Case) -> list[Cell]:
        name, covariates = column_named(case.data, self.column), case.observations.covariates
        if not _is_observation(case, name):
            if name not in covariates:
                raise InputError(f"The model has no covariate {name}. {choices(name, ['DV', *covariates])}")
            if set(case.column(name)) <= {0, 1, *case.observations.codes(name)}:
                raise InputError(f"{name} holds categories, which cannot be changed by a percentage.")
        return super().cells(case)

    def measure(self, case: Case, cell: Cell) -> Measurement:
        fit = case.fits.baseline(cell)
        refits = self._refits(case, cell, fit)
        if not (good := {number: refit for number, refit in enumerate(refits, 1) if refit}):
            raise ComputationError(f"No fit was successful with {self.column} changed by {self.percent:g}%.")
        values, errors = (np.array(part) for part in zip(*good.values(), strict=True))
        scales, fixed, own_errors = case.fits.scales, case.fits.structural(fit), standard_errors(fit)
        rse, own_rse = scales.relative_errors(errors, values), scales.relative_errors(own_errors, fit.values)
        names, shifts = scales.names, scales.shifts(values, fit.values)
        scale, notes = _uncertainty(case, fit, own_errors)
        scores = (np.abs(values - fit.values) / np.fmax(scale, errors))[:, fixed]
        p = np.minimum(1, scores.size * 2 * special.ndtr(-scores))
        listing = {"repeat": list(good), **scales.columns(values)}
        return Measurement(
            metrics={
                "significant_shift": largest(shifts[:, fixed][p < SIGNIFICANCE]),
                "p_shift": np.fmin.reduce(p, axis=None) if p.size else 1,
                "max_shift": largest(shifts[:, fixed]),
                "max_shift_se": largest(scores),
                "max_variance_shift": largest(shifts[:, ~fixed]),
                "max_rse_change": largest((rse - own_rse)[:, fixed]),
                "success_rate": 100 * len(good) / self.repeats,
            },
            tables=[
                _table(names, scales.natural(fit.values), own_rse, scales.natural(values), rse, shifts),
                Table.of("repeats", "The estimates of every successful repeat.", listing, listing=True),
            ],
            figures=[_figure(names, {"Shift of the estimate (%)": shifts, "Change in RSE (points)": rse - own_rse})],
            notes=notes,
        )

    def _refits(self, case: Case, cell: Cell, fit: pkcore.Fit) -> list[tuple[Floats, Floats] | None]:
        """Each repeat's estimates and standard errors, if its fit is successful."""
        name = column_named(case.data, self.column)
        if _is_observation(case, name) and case.observations.likelihoods[cell.rows].all():
            raise ComputationError("No observation is a measured value: all are censored or categorical.")
        alter = _altered_observations if _is_observation(case, name) else _altered_covariate

        def altered(repeat: int) -> dict[str, Floats]:
            generator = case.generator(self.name, cell.stratum, str(repeat))
            factors = 1 + self.percent / 100 * generator.choice([-1, 1], fit.data.n_records)
            return {name: alter(case, cell, fit.data, name, factors)}

        columns = [altered(repeat) for repeat in range(self.repeats)]
        found = case.fits.refit_each(partial(_fit_with, for_refits(fit.model), fit.data), columns, "Sensitivity")
        return [None if np.isnan(values).any() else (values, errors) for values, errors in found]


def _fit_with(model: pkcore.Model, data: pkcore.Dataset, columns: dict[str, Floats]) -> Floats:
    """The estimates above their standard errors; NaN if the fit is not successful."""
    with suppress(PkError):
        if (found := pkcore.fit(model, data.with_columns(**columns), threads=1)).minimization_successful:
            return np.array([found.values, standard_errors(found)])
    return np.full((2, len(model.estimated)), np.nan)


def _is_observation(case: Case, name: str) -> bool:
    return name == "DV" or not case.data.synonyms.isdisjoint({(name, "DV"), ("DV", name)})


def _altered_observations(case: Case, cell: Cell, data: pkcore.Dataset, name: str, factors: Floats) -> Floats:
    """Censored and categorical observations stay as they are."""
    values, rows = data.columns[name].copy(), data.observed
    found = case.observations
    for analyte in found.analytes:
        own = np.flatnonzero(rows)[(analyte.rows & ~found.likelihoods & ~found.censoring.censored)[cell.rows]]
        values[own] = analyte.scale.times(values[own], factors[own])
    return values


def _altered_covariate(case: Case, cell: Cell, data: pkcore.Dataset, name: str, factors: Floats) -> Floats:
    values = data.columns[name]
    measured: Mask = (np.diff(values, prepend=np.nan) != 0) | (data.columns["NEWIND"] < 2)
    return np.where(np.isin(values, case.observations.codes(name)), values, values * factors[np.cumsum(measured) - 1])


def _uncertainty(case: Case, fit: pkcore.Fit, errors: Floats) -> tuple[Floats, list[str]]:
    if np.isfinite(errors).all():
        return errors, []
    refits = case.fits.deletions(fit)
    return jackknife_errors(refits.values), ["The covariance step failed, so shifts are in jackknife standard errors."]


def _table(names: list[str], own: Floats, own_rse: Floats, values: Floats, rse: Floats, shifts: Floats) -> Table:
    columns = {
        "parameter": names,
        "estimate": own,
        "RSE (%)": own_rse,
        "altered: estimate": values.mean(axis=0),
        "altered: RSE (%)": np.nansum(rse, axis=0) / np.isfinite(rse).sum(axis=0),
        "largest shift (%)": np.take_along_axis(shifts, np.abs(shifts).argmax(axis=0)[None], 0)[0],
    }
    return Table.of("estimates", "Estimates from the data, and their means over the altered data sets.", columns)


def _figure(names: list[str], changes: dict[str, Floats]) -> Figure:
    panels = [ranges(label, names, values) for label, values in changes.items() if np.isfinite(values).any()]
    return Figure(name="shifts", caption="The median and the range over the repeats.", panels=panels)
