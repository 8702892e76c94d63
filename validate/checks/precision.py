"""How well the data determine each estimate."""

from typing import Literal

import numpy as np

from validate.checks import EstimationCheck, Measurement, Metric, default, register
from validate.results.tables import Table
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.estimates import (
    bounds_reached,
    covariance_notes,
    fixed_and_variances,
    largest_of_each,
)


@register
class Precision(EstimationCheck):
    kind: str = "precision"
    scale: Literal["variance", "sd"] = "variance"

    title = "Precision"
    question = "How well do the data determine each estimate?"
    metrics = {
        "max_rse_fixed": Metric("largest relative standard error of a fixed effect", "%", optional=True),
        "max_rse_random": Metric("largest relative standard error of a random effect", "%", optional=True),
        "n_at_bounds": Metric("number of parameters at a bound"),
    }
    defaults = (
        default("warn", "max_rse_fixed", max=30, reason="The customary limit."),
        default("warn", "max_rse_random", max=50, reason="The customary limit."),
        default("warn", "n_at_bounds", max=0, reason="A parameter at a bound has no standard error."),
    )

    def method(self) -> str:
        scale = "variance" if self.scale == "variance" else "standard deviation, which is half that of the variance"
        return (
            "The relative standard error (RSE) is 100 SE / |estimate|, from the covariance step. For a random effect "
            f"it is that of the {scale}. A theta that is a logarithm or a logit is first transformed back, as "
            "it is in every table. Covariances are shown but not judged."
        )

    def measure(self, case: Case, cell: Cell) -> Measurement:
        fit = self.fit(case, cell)
        covariance, (fixed, variances) = case.fits.covariance(fit), fixed_and_variances(fit.model)
        scales, errors = case.fits.scales, covariance.standard_errors
        rse = scales.relative_errors(errors, fit.values) / np.where(variances & (self.scale == "sd"), 2, 1)
        columns = {
            "parameter": scales.names,
            "estimate": scales.natural(fit.values),
            "SE": scales.errors(errors, fit.values),
            "RSE (%)": rse,
            "RSE of": np.select([fixed, variances], ["estimate", self.scale], "covariance"),
        }
        least_precise = covariance.names[np.nan_to_num(np.where(fixed | variances, rse, 0)).argmax()]
        free = np.isfinite(errors)
        return Measurement(
            metrics={
                **largest_of_each(rse, {"max_rse_fixed": fixed & free, "max_rse_random": variances & free}),
                "n_at_bounds": len(fit.at_bounds),
            },
            notes=covariance_notes(fit),
            tables=[Table.of("errors", f"Standard errors ({covariance.form} estimator).", columns)],
            cause=f"Held: {bounds_reached(fit)}." if fit.at_bounds else f"The least precise is {least_precise}.",
        )
