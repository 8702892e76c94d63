"""Whether one subject decides the estimates."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field
from scipy import special

import pkcore
from pkcore.arrays import Floats, Mask
from pkcore.errors import ComputationError
from validate.checks import Check, Measurement, Metric, default, register
from validate.checks._panels import ranges
from validate.checks._references import RALPH
from validate.results.figures import Axis, Figure, Labels, Panel, Points
from validate.results.tables import Table
from validate.statistics.calibration import SIGNIFICANCE
from validate.statistics.influence import cook_scores, covariance_ratio, jackknife_bias, jackknife_errors
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.estimates import largest
from validate.study.folds import without_each
from validate.study.scales import Scales
from validate.wording import sentence

ALL_EXACT = 20  # of more deletions, only those that are shown get a covariance step of their own
SHOWN = 5  # the most influential deletions are printed, and named in figures


@register
class Jackknife(Check):
    kind: str = "jackknife"
    groups: Annotated[int, Field(ge=2)] | None = None  # runs of subjects to delete; by default each subject
    covariance_ratios: bool = True  # they take some more covariance steps

    title = "Jackknife"
    question = "Does any one subject decide the estimates?"
    references = (RALPH,)
    metrics = {
        "influential_shift": Metric("largest shift of a structural parameter by a subject beyond chance", "%"),
        "p_influence": Metric("p-value of the most influential subject"),
        "max_shift": Metric("largest shift of a structural parameter", "%"),
        "max_variance_shift": Metric("largest shift of a parameter of variability", "%"),
        "max_cook": Metric("largest Cook score"),
        "min_covariance_ratio": Metric("smallest covariance ratio"),
        "max_dofv": Metric("largest dOFV"),
        "success_rate": Metric("share of successful refits", "%"),
    }
    defaults = (
        default("fail", "influential_shift", max=20, reason="Otherwise one subject would change the dose."),
        default("warn", "p_influence", min=SIGNIFICANCE, reason="Otherwise the other subjects reject the estimates."),
        default("warn", "success_rate", min=100, reason="Otherwise the model cannot be fitted without some subject."),
    )

    def method(self) -> str:
        unit = f"each of {self.groups} runs of consecutive subjects" if self.groups else "each subject"
        return (
            f"The model was fitted to all subjects, and again without {unit} in turn. A shift is the change of an "
            "estimate, in percent of the estimate from all subjects; a logarithm or a logit is first transformed "
            "back. The Cook score is the length of the shifts in "
            "standard errors, and the covariance ratio the root of the ratio of the determinants of the covariance "
            f"matrices; of over {ALL_EXACT} deletions, all but the {SHOWN} with the highest Cook scores have it "
            "to first order. dOFV is how far the remaining subjects' objective falls in the refit. A deletion is "
            "beyond chance if its dOFV exceeds the 95th percentile of chi-squared for the number of parameters."
        )

    def measure(self, case: Case, cell: Cell) -> Measurement:
        fit = case.fits.baseline(cell)
        found = _Deletions.of(case, fit, self.groups, self.covariance_ratios)
        good, fixed = found.refits.successful, case.fits.structural(fit)
        p = special.chdtrc(len(fit.values), found.dofv.clip(0))
        ratios = found.ratios[good]
        return Measurement(
            metrics={
                "influential_shift": largest(found.shifts[p < SIGNIFICANCE][:, fixed]),
                "p_influence": p[good].min(),
                "max_shift": largest(found.shifts[:, fixed]),
                "max_variance_shift": largest(found.shifts[:, ~fixed]),
                "max_cook": found.cook[good].max(),
                "min_covariance_ratio": float(np.fmin.reduce(ratios)),
                "max_dofv": found.dofv[good].max(),
                "success_rate": 100 * good.mean(),
            },
            tables=[_shift_table(fit, found), *_deletion_tables(found)],
            figures=[_figure(found)],
            notes=[*_culprits(found, p < SIGNIFICANCE), *found.notes],
        )


@dataclass(frozen=True, eq=False)
class _Deletions:
    """Each field has an entry for each deletion. Its figures are NaN if the refit was not successful."""

    names: list[str]
    scales: Scales
    refits: pkcore.Refits
    shifts: Floats
    dofv: Floats
    cook: Floats
    ratios: Floats
    notes: list[str]

    @classmethod
    def of(cls, case: Case, fit: pkcore.Fit, groups: int | None, with_ratios: bool) -> Self:
        data, notes = fit.data, []
        if data.n_subjects < (groups or 2):
            raise ComputationError(f"Too few subjects ({data.n_subjects}) to delete {groups or 2} groups in turn.")
        runs = np.array_split(np.arange(data.n_subjects), groups or data.n_subjects)
        weights = without_each(np.repeat(np.arange(len(runs)), list(map(len, runs))))
        refits = case.fits.refit(fit, weights, "Jackknife")
        if not refits.successful.any():
            raise ComputationError("No refit was successful: the model needs every one of these subjects.")
        values = np.where(refits.successful[:, None], refits.values, np.nan)
        dofv = np.where(refits.successful, fit.ofv - (1 - weights) @ fit.individual_ofv - refits.ofv, np.nan)
        cook = ratios = np.full(len(runs), np.nan)
        try:
            full = fit.covariance(case.fits.covariance(fit).form)
            cook = cook_scores(values - fit.values, full.matrix)
            ratios = _covariance_ratios(case, fit, full, refits, cook) if with_ratios else ratios
        except ComputationError as error:
            notes.append(f"Cook scores and covariance ratios need the covariance step. {sentence(error)}")
        names = [" to ".join(map(data.label, np.unique(run[[0, -1]]))) for run in runs]
        scales = case.fits.scales
        return cls(names, scales, refits, scales.shifts(values, fit.values), dofv, cook, ratios, notes)

    @property
    def most_influential(self) -> list[int]:
        return [i for i in np.argsort(-self.dofv)[:SHOWN].tolist() if self.refits.successful[i]]


def _covariance_ratios(
    case: Case, fit: pkcore.Fit, full: pkcore.Covariance, refits: pkcore.Refits, cook: Floats
) -> Floats:
    """0 where the covariance step fails without the subject, as in PsN."""
    ratios = np.full(len(cook), np.nan)
    with case.workers.track("Jackknife covariance steps") as progress:
        if len(cook) > ALL_EXACT:
            expanded = fit.covariance_log_determinants(refits, full.form, case.workers.executor)
            ratios = np.exp((expanded - np.linalg.slogdet(full.matrix)[1]) / 2)
            ratios[[each is not pkcore.Status.CONVERGED for each in refits.status]] = np.nan
            ratios[np.argsort(-cook)[:SHOWN]] = np.nan
        matrices = refits.covariances(full.form, case.workers.refitter, progress, only=np.isnan(ratios))
    for k in np.flatnonzero(np.isnan(ratios)):
        ratios[k] = covariance_ratio(matrices[k], full.matrix) if np.isfinite(matrices[k]).all() else 0
    return np.where(refits.successful, ratios, np.nan)


def _culprits(found: _Deletions, beyond_chance: Mask) -> list[str]:
    groups = {"Beyond chance": beyond_chance, "No successful refit without": ~found.refits.successful}
    return [f"{what}: ID {', '.join(np.array(found.names)[which])}." for what, which in groups.items() if which.any()]


def _shift_table(fit: pkcore.Fit, found: _Deletions) -> Table:
    culprits = np.nanargmax(np.abs(found.shifts), axis=0)
    estimates, values = map(found.scales.natural, (fit.values, found.refits.values))
    values = np.where(found.refits.successful.all(), values, np.nan)  # the formulas need every deletion
    columns = {
        "parameter": found.scales.names,
        "estimate": estimates,
        "largest shift (%)": found.shifts[culprits, np.arange(len(culprits))],
        "without ID": [found.names[i] for i in culprits],
        "jackknife SE": jackknife_errors(values),
        "jackknife bias": jackknife_bias(values, estimates),
    }
    return Table.of("shifts", "Each parameter's largest shift, and whose deletion causes it.", columns)


def _deletion_tables(found: _Deletions) -> list[Table]:
    scores = {
        "without ID": found.names,
        "dOFV": found.dofv,
        "Cook score": found.cook,
        "covariance ratio": found.ratios,
    }
    top = {name: np.asarray(column)[found.most_influential] for name, column in scores.items()}
    ends = {"refit status": list(map(str, found.refits.status)), "objective function": found.refits.ofv}
    estimates = found.scales.columns(found.refits.values)
    return [
        Table.of("influential", "The deletions with the highest dOFV.", top),
        Table.of("deletions", "Every deletion.", scores | ends | estimates, listing=True),
    ]


def _figure(found: _Deletions) -> Figure:
    def scatter(x_label: str, x: Floats, y_label: str, y: Floats) -> Panel:
        top = found.most_influential
        labels = Labels(x=x[top], y=y[top], texts=[found.names[i] for i in top])
        return Panel(x=Axis(label=x_label), y=Axis(label=y_label), layers=[Points(x=x, y=y), labels])

    panels = [
        ranges("Shift (%): median and range", found.scales.names, found.shifts),
        scatter("Deletion, in the order of the data", np.arange(1.0, len(found.names) + 1), "dOFV", found.dofv),
    ]
    if np.isfinite(found.ratios).any():
        panels.append(scatter("Cook score", found.cook, "Covariance ratio", found.ratios))
    return Figure(name="influence", caption="The deletions. Those with the highest dOFV are named.", panels=panels)
