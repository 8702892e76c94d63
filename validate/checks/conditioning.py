"""Whether the data can tell the parameters apart."""

from contextlib import suppress

import numpy as np

from pkcore.errors import ComputationError
from validate.checks import EstimationCheck, Measurement, Metric, default, register
from validate.checks._references import KREKELS
from validate.results.figures import Axis, Correlations, Figure, Panel
from validate.results.record import Criterion
from validate.results.tables import Table
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.estimates import covariance_notes, in_singular_blocks


@register
class Conditioning(EstimationCheck):
    kind: str = "conditioning"

    title = "Conditioning"
    question = "Can the data tell the parameters apart?"
    references = (KREKELS,)
    metrics = {
        "n_parameters": Metric("number of estimated parameters"),
        "condition_number": Metric("condition number", optional=True),
        "judged_condition_number": Metric("judged condition number"),
        "max_correlation": Metric("largest absolute correlation between estimates"),
    }
    defaults = (
        default("fail", "judged_condition_number", max=1000, reason="The customary sign of too many parameters."),
    )

    def criteria(self) -> list[Criterion]:
        """A written limit on NONMEM's number takes the default's place."""
        return [each for each in super().criteria() if not (each.default and "condition_number" in self.fail)]

    def method(self) -> str:
        return (
            "The condition number is the ratio of the largest to the smallest eigenvalue of the correlation matrix "
            "of all estimated parameters, as in NONMEM. Krekels and others say covariance matrix, but that ratio "
            "would depend on the units. With fewer than five subjects for each parameter S is mostly noise, so the "
            "number of R alone is judged. A parameter at a bound is held there. That ties the elements of a singular "
            "block to each other, so they are left out of the number that is judged. "
            "For a stratum or for external data, the model is first fitted to those subjects."
        )

    def measure(self, case: Case, cell: Cell) -> Measurement:
        fit, own = self.fit(case, cell), {}
        covariance = case.fits.covariance(fit)
        with suppress(ComputationError):
            own["condition_number"] = fit.covariance().condition_number
        free = np.isfinite(covariance.standard_errors)
        names, matrix = np.array(covariance.names)[free], covariance.correlation[np.ix_(free, free)]
        first, second = np.triu_indices(len(names), 1)
        correlations = matrix[first, second]
        order = np.argsort(-np.abs(correlations), kind="stable")
        pairs = {"parameter": names[first[order]], "with": names[second[order]], "correlation": correlations[order]}
        lower = Correlations(names=names.tolist(), values=matrix[np.tril_indices(len(names), -1)])
        figure = Figure(
            name="correlations", caption="The correlations of the estimates.", panels=[Panel(x=Axis(), layers=[lower])]
        )
        strongest = " and ".join(names[[first[order[0]], second[order[0]]]]) if len(order) else None
        apart = ~in_singular_blocks(fit)[free] if not free.all() else np.ones(len(names), bool)
        return Measurement(
            metrics={
                "n_parameters": len(free),
                **own,
                "judged_condition_number": np.linalg.cond(matrix[np.ix_(apart, apart)]) if apart.any() else 1,
                "max_correlation": np.abs(correlations).max(initial=0),
            },
            tables=[
                Table.of("strongest", "The strongest correlations.", {key: pairs[key][:5] for key in pairs}),
                Table.of("correlations", "The correlation of each pair of estimates.", pairs, listing=True),
                Table.of(
                    "eigenvalues",
                    f"Eigenvalues of the correlation matrix ({covariance.form} estimator).",
                    {"eigenvalue": covariance.eigenvalues},
                    listing=True,
                ),
            ],
            figures=[figure] if strongest else [],
            notes=covariance_notes(fit)
            or [f"The covariance is from the {covariance.form} matrix alone."] * (covariance.form != "sandwich"),
            cause=strongest and f"The most strongly correlated are {strongest}.",
        )
