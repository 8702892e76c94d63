"""Whether the residual error has the size, the tails and the independence that the model gives it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pkcore.model import graph, observation
from pkcore.model.endpoints import Continuous
from validate.checks import Measurement, Metric, default, register
from validate.checks._extension import ExtensionCheck
from validate.checks._references import IBRAHIM
from validate.statistics.residuals import autocorrelation, heavy_tails
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.extensions.rewriting import Extension
from validate.study.extensions.trial import LEVEL

LOW = 0.1  # the quantile of the observations that counts as a low one


@register
class ResidualModel(ExtensionCheck):
    kind: str = "residual_model"

    title = "Residual model"
    question = "Would the model fit materially better with another residual error?"
    references = (IBRAHIM,)
    tried = (
        "The tails and the autocorrelation of CWRES were tested. The residual error was let go with a power of the "
        "prediction, and differ at low predictions."
    )
    metrics = {
        **ExtensionCheck.metrics,
        "kurtosis": Metric("excess kurtosis of CWRES", optional=True),
        "p_tails": Metric("p-value of heavy tails", optional=True),
        "autocorrelation": Metric("correlation between a subject's successive CWRES", optional=True),
        "p_autocorrelation": Metric("p-value of the autocorrelation", optional=True),
    }
    defaults = (
        *ExtensionCheck.defaults,
        *(
            default("warn", name, min=LEVEL, reason="The level of the extensions.")
            for name in ("p_tails", "p_autocorrelation")
        ),
    )

    def extensions(self, case: Case) -> Iterator[Extension]:
        for analyte in case.observations.analytes:
            if not isinstance(form := analyte.endpoint.form, Continuous) or not graph.leaves([form.value], "eps"):
                continue
            own, target = np.zeros(case.data.n_records), f"the error of {analyte.name}" if analyte.name else "the error"
            own[np.flatnonzero(case.data.observed)[analyte.rows]] = 1
            sizes = abs(form.scale.natural(case.column("DV")[analyte.rows]))
            if len(np.unique(sizes := sizes[sizes > 0])) < 3:
                continue
            low, middle, high = np.quantile(sizes, [LOW, 0.5, 1 - LOW])
            amount = observation.without_error([form.value if form.scale.kind == "identity" else form.amount])[0]
            if not amount.is_constant:
                square = amount * amount + (low / 10) ** 2
                power, remedy = (
                    graph.apply("log", square / middle**2) / 2,
                    "Try a proportional, combined or power error.",
                )
                yield Extension("error", target, "a power of the prediction", remedy, own, power, np.log(high / low))
                name, remedy = "another size at low predictions", "Try a combined error, and check for censored values."
                yield Extension("error", target, name, remedy, own, low**2 / (square + low**2), 0.5)

    def measure(self, case: Case, cell: Cell) -> Measurement:
        found, fit = super().measure(case, cell), case.fits.to_extend(case.simulations.near_a_limit())
        used = fit.data.observed[case.data.observed]
        series = sum(k * analyte.rows for k, analyte in enumerate(case.observations.analytes))
        series = (series * case.data.n_subjects + case.observations.subject)[used]
        tails, lagged = heavy_tails(fit.residuals["CWRES"]), autocorrelation(fit.residuals["CWRES"], series)
        metrics = dict(found.metrics)
        causes = [found.cause] if metrics["p_extension"] < LEVEL else []
        for test, names, cause in (
            (
                tails,
                ("kurtosis", "p_tails"),
                "The residuals have heavy tails: check the outliers, or try a t distribution.",
            ),
            (
                lagged,
                ("autocorrelation", "p_autocorrelation"),
                "Successive residuals are alike: look for a structural fault.",
            ),
        ):
            if test:
                metrics |= zip(names, test, strict=True)
                causes += [cause] * (test[1] < LEVEL)
        return replace(found, metrics=metrics, cause=" ".join(filter(None, causes)) or found.cause)
