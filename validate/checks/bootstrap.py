"""Whether the estimates survive resampling the subjects."""

from collections import Counter
from typing import Annotated

import numpy as np
from pydantic import Field

import pkcore
from pkcore.arrays import Floats
from validate.checks import Check, Measurement, Metric, default, register
from validate.results.figures import Axis, Figure, Guide, Panel, histogram
from validate.results.tables import Table
from validate.statistics.resampling import Summary, bootstrap_weights, summarise
from validate.study.case import Case
from validate.study.cell import Cell


@register
class Bootstrap(Check):
    kind: str = "bootstrap"
    samples: Annotated[int, Field(ge=2)] = 200

    title = "Bootstrap"
    question = "Would other subjects like these give the same estimates?"
    metrics = {
        "success_rate": Metric("share of successful refits", "%"),
        "max_bias": Metric("largest absolute bias of a fixed effect", "%"),
        "max_rse": Metric("largest relative standard error of a fixed effect", "%"),
    }
    defaults = (default("fail", "success_rate", min=80, reason="A model that often fails to refit is unstable."),)

    def method(self) -> str:
        return (
            f"Subjects were drawn with replacement to make {self.samples} data sets of the original size, and the "
            "model was fitted to each, starting from its estimates. A refit is successful if it ends at a stationary "
            "point with identifiable parameters. The summary is of the successful refits; bias is their mean less "
            "the estimate. For a stratum or for external data, the model is first fitted to those subjects."
        )

    def measure(self, case: Case, cell: Cell) -> Measurement:
        fit = case.fit_to(cell)
        weights = bootstrap_weights(fit.data.n_subjects, self.samples, case.generator(self.name, cell.stratum))
        refits = case.refit(fit, weights, "Bootstrap")
        values = refits.values[refits.successful]
        summary = summarise(values)
        bias = 100 * (summary.mean - fit.values) / np.abs(fit.values)
        rse = 100 * summary.standard_error / np.abs(summary.mean)
        fixed = np.array([parameter.kind == "theta" for parameter in fit.model.estimated])
        return Measurement(
            metrics={
                "success_rate": 100 * len(values) / self.samples,
                "max_bias": np.abs(bias[fixed]).max() if fixed.any() else np.nan,
                "max_rse": rse[fixed].max() if fixed.any() else np.nan,
            },
            tables=[_summary_table(fit, summary, bias, rse), _endings_table(refits), _samples_table(fit, refits)],
            figures=[_distributions(fit, values, summary)] if len(values) > 1 else [],
        )


def _summary_table(fit: pkcore.Fit, summary: Summary, bias: Floats, rse: Floats) -> Table:
    columns = {
        "parameter": [parameter.name for parameter in fit.model.estimated],
        "estimate": fit.values,
        "mean": summary.mean,
        "median": summary.median,
        "bias (%)": bias,
        "SE": summary.standard_error,
        "RSE (%)": rse,
        "2.5%": summary.low,
        "97.5%": summary.high,
    }
    return Table.of("summary", "The successful refits. Omega and sigma are on the variance scale.", columns)


def _endings_table(refits: pkcore.Refits) -> Table:
    endings = Counter(map(str, refits.status))
    return Table.of("endings", "How the refits ended.", {"status": list(endings), "refits": list(endings.values())})


def _samples_table(fit: pkcore.Fit, refits: pkcore.Refits) -> Table:
    columns = {
        "sample number": range(1, len(refits.ofv) + 1),
        "refit status": list(map(str, refits.status)),
        "objective function": refits.ofv,
    }
    estimates = {parameter.name: refits.values[:, i] for i, parameter in enumerate(fit.model.estimated)}
    return Table.of("samples", "Every refit.", columns | estimates, listing=True)


def _distributions(fit: pkcore.Fit, values: Floats, summary: Summary) -> Figure:
    panels = [
        Panel(
            x=Axis(label=parameter.name),
            y=Axis(label="Refits"),
            layers=[
                histogram(values[:, i]),
                Guide(x=fit.values[i], label="Estimate"),
                *(
                    Guide(x=end, dashed=True, label="95% interval")
                    for end in (summary.low[i], summary.high[i])
                    if np.isfinite(end)
                ),
            ],
        )
        for i, parameter in enumerate(fit.model.estimated)
    ]
    return Figure(name="distributions", caption="Estimates from the successful refits.", panels=panels, columns=3)
