"""How far the individual estimates are drawn towards the population's."""

import numpy as np

import pkcore
from pkcore.arrays import Ints
from pkcore.errors import ComputationError
from validate.checks import Check, Measurement, Metric, default, register
from validate.checks._panels import normal_density
from validate.checks._references import KREKELS
from validate.results.figures import Axis, Figure, Panel, histogram
from validate.results.tables import Table
from validate.statistics.shrinkage import HIGH_SHRINKAGE
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.quantities import occasion_etas


@register
class Shrinkage(Check):
    kind: str = "shrinkage"

    title = "Shrinkage"
    question = "Do the data say enough about each subject for individual estimates to be trusted?"
    references = (KREKELS,)
    metrics = {
        "max_eta_shrinkage": Metric("largest eta shrinkage", "%", optional=True),
        "max_occasion_shrinkage": Metric("largest shrinkage of an occasion's eta", "%", optional=True),
        "max_eps_shrinkage": Metric("largest epsilon shrinkage", "%", optional=True),
    }
    defaults = tuple(
        default("warn", name, max=HIGH_SHRINKAGE, reason="Beyond this, plots of individual estimates can mislead.")
        for name in ("max_eta_shrinkage", "max_eps_shrinkage")
    )

    def method(self) -> str:
        return (
            "Eta shrinkage is 100 (1 - SD of the subjects' estimates / SD in the model), and epsilon shrinkage is "
            "100 (1 - root mean square of IWRES), as in NONMEM. High shrinkage is no fault of the model: it means "
            "that the data say little about each subject. The etas of occasions are not judged: however many samples "
            "there are, a few occasions cannot be told from the subject's own eta."
        )

    def measure(self, case: Case, cell: Cell) -> Measurement:
        fit, whole = case.fit(), cell.stratum is None
        if not whole:
            fit = pkcore.evaluate(case.model, case.data.take(cell.subjects), threads=case.workers.threads)
        names = [f"eta({name})" for name in fit.model.eta_names] + [f"eps({name})" for name in fit.model.eps_names]
        values, of_occasions = np.append(fit.eta_shrinkage, fit.eps_shrinkage), list(occasion_etas(fit.model))
        judged = np.where(np.isin(np.arange(len(values)), of_occasions), np.nan, values)
        kinds = {
            "max_eta_shrinkage": judged[: len(fit.eta_shrinkage)],
            "max_occasion_shrinkage": values[of_occasions],
            "max_eps_shrinkage": fit.eps_shrinkage,
        }
        if np.isnan(values).all():
            raise ComputationError("No random effect of this model varies, so nothing can shrink. Remove this check.")
        known = np.flatnonzero(np.isfinite(values))
        columns = {
            "random effect": [names[k] for k in known],
            "shrinkage, SD scale (%)": values[known],
            "shrinkage, variance scale (%)": 100 * (1 - (1 - values[known] / 100) ** 2),
        }
        varying = np.flatnonzero(np.isfinite(fit.eta_shrinkage) & whole).tolist()
        panels = [_distribution(fit, k, cell.subjects) for k in varying]
        caption = "The subjects' estimates of each eta. Shrinkage makes them narrower than the model's distribution."
        return Measurement(
            metrics={name: np.nanmax(each) for name, each in kinds.items() if np.isfinite(each).any()},
            tables=[Table.of("shrinkage", "Shrinkage of each random effect.", columns)],
            figures=[Figure(name="etas", caption=caption, panels=panels, columns=3)] if panels else [],
            cause=f"The highest is that of {names[np.nan_to_num(judged, nan=-np.inf).argmax()]}.",
        )


def _distribution(fit: pkcore.Fit, eta: int, subjects: Ints) -> Panel:
    density = normal_density(np.sqrt(fit.estimates.omega[eta, eta]), "Model")
    return Panel(
        x=Axis(label=f"eta({fit.model.eta_names[eta]})"),
        y=Axis(label="Density"),
        note=f"shrinkage {fit.eta_shrinkage[eta]:.0f}%",
        layers=[histogram(fit.etas[subjects, eta], density=True), density],
    )
