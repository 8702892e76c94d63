"""How well the data determine each estimate."""

from collections import defaultdict
from typing import Literal

import numpy as np

import pkcore
from pkcore.arrays import Floats, Mask
from pkcore.model import graph
from validate.checks import Check, Measurement, Metric, default, register
from validate.results.tables import Table
from validate.study.case import Case
from validate.study.cell import Cell


@register
class Precision(Check):
    kind: str = "precision"
    scale: Literal["variance", "sd"] = "variance"

    title = "Precision"
    question = "How well do the data determine each estimate?"
    metrics = {
        "max_rse_fixed": Metric("largest relative standard error of a fixed effect", "%", optional=True),
        "max_rse_random": Metric("largest relative standard error of a random effect", "%", optional=True),
    }
    defaults = (
        default("warn", "max_rse_fixed", max=30, reason="The customary limit."),
        default("warn", "max_rse_random", max=50, reason="The customary limit."),
    )

    def method(self) -> str:
        scale = "variance" if self.scale == "variance" else "standard deviation, which is half that of the variance"
        return (
            "The relative standard error (RSE) is 100 SE / |estimate|, from the covariance step. For a random effect "
            f"it is that of the {scale}. For a theta that the model only exponentiates it is that of exp(theta), "
            "100 SE, which does not depend on the units. Covariances are shown but not judged."
        )

    def measure(self, case: Case, cell: Cell) -> Measurement:
        fit = case.fit_to(cell)
        covariance, (fixed, variances) = case.covariance(fit), fixed_and_variances(fit.model)
        logged, errors = _logarithms(fit.model), covariance.standard_errors
        rse = 100 * errors / np.where(logged, 1, np.abs(fit.values)) / np.where(variances & (self.scale == "sd"), 2, 1)
        columns = {
            "parameter": covariance.names,
            "estimate": fit.values,
            "SE": errors,
            "RSE (%)": rse,
            "RSE of": np.select([logged, fixed, variances], ["exp(theta)", "theta", self.scale], "covariance"),
        }
        least_precise = covariance.names[np.where(fixed | variances, rse, 0).argmax()]
        return Measurement(
            metrics={"max_rse_fixed": largest_of(rse, fixed), "max_rse_random": largest_of(rse, variances)},
            tables=[Table.of("errors", f"Standard errors ({covariance.form} estimator).", columns)],
            cause=f"The least precise is {least_precise}.",
        )


def fixed_and_variances(model: pkcore.Model) -> tuple[Mask, Mask]:
    """Which estimated parameters are thetas, and which are variances. The rest are covariances."""
    fixed = np.array([parameter.kind == "theta" for parameter in model.estimated], bool)
    return fixed, ~fixed & np.array([len(set(parameter.index)) == 1 for parameter in model.estimated], bool)


def largest_of(values: Floats, chosen: Mask) -> float:
    """In size; NaN if none is chosen."""
    return float(np.abs(values[chosen]).max()) if chosen.any() else np.nan


def _logarithms(model: pkcore.Model) -> Mask:
    """Which estimated parameters are thetas that reach the results only as a term of an exponent."""
    nodes, users = graph.topological(model.results), defaultdict[graph.Expr, list[graph.Expr]](list)
    for node in nodes:
        for argument in node.args:
            users[argument].append(node)
    is_term: dict[graph.Expr, bool] = {}
    for node in reversed(nodes):
        is_term[node] = bool(users[node]) and all(
            user.op == "exp" or (user.op in ("add", "sub", "select") and is_term[user]) for user in users[node]
        )
    return np.array([p.kind == "theta" and is_term.get(graph.theta(p.index[0]), False) for p in model.estimated], bool)
