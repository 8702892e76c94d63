"""Whether the estimates survive resampling the subjects."""

from collections import Counter
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

import pkcore
from pkcore.arrays import Floats, Ints
from pkcore.errors import ComputationError
from pkcore.limits import MOST_REFITS
from validate.checks import EstimationCheck, Measurement, Metric, default, register
from validate.checks._references import KREKELS
from validate.results.figures import Axis, Figure, Guide, Panel, histogram
from validate.results.tables import Table
from validate.statistics.intervals import bca, of_variance
from validate.statistics.resampling import LEAST_FOR_INTERVAL, Summary, stratified_weights, summarise
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.estimates import NO_VARIANCE, fixed_and_variances, largest, largest_of_each, n_subjects, names_of
from validate.study.scales import Scales
from validate.suite.schema import Distinct, OneOrMore, StrataName
from validate.wording import count

ENOUGH_FOR_INTERVALS = 50  # subjects
ENDINGS = {
    "converged": "Successful: at a minimum",
    "boundary": "Successful: at a minimum, with a parameter at a bound",
    "unidentifiable": "Failed: the sample does not determine some parameter",
    "stalled": "Failed: the search stopped short of a minimum",
}


@register
class Bootstrap(EstimationCheck):
    kind: str = "bootstrap"
    samples: Annotated[int, Field(ge=2, le=MOST_REFITS)] = 200
    exact_samples: Annotated[int, Field(ge=5)] | None = None  # only so many are refitted, to check an approximation
    stratify: Annotated[list[StrataName], OneOrMore, Distinct] = []

    title = "Bootstrap"
    question = "Would other subjects like these give the same estimates?"
    references = (KREKELS,)
    metrics = {
        "success_rate": Metric("share of successful refits", "%"),
        "boundary_rate": Metric("share of refits that end at a bound", "%"),
        "approximation_error": Metric("error of the approximate bootstrap", " SE", optional=True),
        "max_bias": Metric("largest absolute bias of a fixed effect", "%"),
        "max_rse": Metric("largest relative standard error of a fixed effect", "%"),
        "max_bias_random": Metric("largest absolute bias of a variance", "%"),
        "max_rse_random": Metric("largest relative standard error of a variance", "%"),
    }
    defaults = (
        default("fail", "success_rate", min=80, reason="A model that often fails to refit is unstable."),
        default("warn", "approximation_error", max=1, reason="Otherwise its intervals are only a rough guide."),
    )

    @property
    def _is_approximate(self) -> bool:
        return self.exact_samples is not None and self.exact_samples < self.samples

    @property
    def heading(self) -> str:
        return "Approximate bootstrap" if self._is_approximate else self.title

    def method(self) -> str:
        within = f", within the strata {' and '.join(self.stratify)}," if self.stratify else ""
        if self._is_approximate:
            return (
                f"Subjects were drawn with replacement{within} to make {self.samples} data sets. The estimates of each "
                "were approximated by one Newton step from the full fit, and the summary is of these. The model was "
                f"fitted to the first {self.exact_samples}. The rates of success are of those refits alone, and the "
                "error is the largest root mean square difference between them and their approximations, of a theta "
                "or a variance, in standard errors."
            )
        return (
            f"Subjects were drawn with replacement{within} to make {self.samples} data sets of the original size, and "
            "the model was fitted to each, starting from its estimates. A refit is successful if it ends at a "
            "stationary point with identifiable parameters. The metrics are of the successful refits; bias is their "
            "mean less the estimate. For a stratum or for external data, the model is first fitted to those subjects."
        )

    def weights(self, case: Case, cell: Cell) -> tuple[pkcore.Fit, Floats]:
        fit = case.fits.refittable(self.fit(case, cell))
        groups = _groups(case, self.stratify)
        groups = groups if len(groups) == fit.data.n_subjects else groups[cell.subjects]
        return fit, stratified_weights(groups, self.samples, case.generator("bootstrap", cell.stratum))

    def measure(self, case: Case, cell: Cell) -> Measurement:
        fit, weights = self.weights(case, cell)
        refits = case.fits.refit(fit, weights[: self.exact_samples], "Bootstrap")
        scales, endings, good = case.fits.scales, _endings(fit, refits), refits.successful
        estimated = fit.linearised_refits(weights) if self._is_approximate else refits.values[good]
        estimates, values, every = map(scales.natural, (fit.values, estimated, refits.values))
        summary, (fixed, variances) = summarise(values), fixed_and_variances(fit.model)
        bias, rse = _relative(estimates, summary)
        metrics = {
            "success_rate": 100 * good.mean(),
            "boundary_rate": 100 * refits.status.count(pkcore.Status.BOUNDARY) / len(good),
            **largest_of_each(bias, {"max_bias": fixed, "max_bias_random": variances}),
            **largest_of_each(rse, {"max_rse": fixed, "max_rse_random": variances}),
        }
        notes, which = list[str](), "The successful refits"
        if self._is_approximate:
            which, moving = "Approximations to the refits", summary.standard_error > 0
            errors = np.sqrt(((values[: len(good)] - every)[good] ** 2).sum(axis=0) / good.sum())
            errors = np.where(moving, errors / summary.standard_error, np.nan)
            metrics |= {"approximation_error": largest(errors[fixed | variances])} if good.any() else {}
            tables = [_summary_table("approximate", which, scales.names, estimates, summary, errors)]
            notes.append(f"This bootstrap is approximate. The rates of success are of {len(good)} exact refits.")
        else:
            tables = [_summary_table("summary", which, scales.names, estimates, summary)]
            tables += _bca_table(fit, scales, estimated)
            if not good.all():
                everything, caption = (
                    summarise(every[np.isfinite(every).all(axis=1)]),
                    "All refits, with the failed ones",
                )
                tables.append(_summary_table("summary-of-all", caption, scales.names, estimates, everything))
        if n_subjects(fit) < ENOUGH_FOR_INTERVALS:
            notes.append(
                "With so few subjects the percentile intervals are too narrow. Quote those of the parameter table."
            )
        tables += _endings_table(endings), _samples_table(scales, refits, endings)
        figures = [_distributions(which, scales.names, estimates, values, summary)] if len(values) > 1 else []
        return Measurement(metrics, {}, tables, figures, notes, _cause(endings))


def _groups(case: Case, names: list[str]) -> Ints:
    """A number for each subject, shared by those that are in just the same strata."""
    # The first cell, the whole, leaves out those never observed.
    strata = case.observations.subject_cells([[name] for name in names])
    members = np.zeros((case.data.n_subjects, len(strata)), bool)
    for k, cell in enumerate(strata):
        members[cell.subjects, k] = True
    return np.unique(members, axis=0, return_inverse=True)[1].ravel()


def _relative(estimates: Floats, summary: Summary) -> tuple[Floats, Floats]:
    """Bias and RSE."""
    return 100 * (summary.mean - estimates) / np.abs(estimates), 100 * summary.standard_error / np.abs(summary.mean)


def _summary_table(
    name: str, which: str, names: list[str], estimates: Floats, summary: Summary, errors: Floats | None = None
) -> Table:
    bias, rse = _relative(estimates, summary)
    columns = {
        "parameter": names,
        "estimate": estimates,
        "mean": summary.mean,
        "median": summary.median,
        "bias (%)": bias,
        "SE": summary.standard_error,
        "RSE (%)": rse,
        "2.5%": summary.low,
        "97.5%": summary.high,
        **({} if errors is None else {"error (SE)": errors}),
    }
    return Table.of(name, f"{which}. Omega and sigma are on the variance scale.", columns)


def _bca_table(fit: pkcore.Fit, scales: Scales, values: Floats) -> list[Table]:
    """A subject's influence is the Newton step that its gradient asks for, which saves a jackknife."""
    try:
        influences = -fit.individual_gradients @ np.nan_to_num(fit.covariance("R", hold_bounds=True).matrix)
    except ComputationError:
        return []
    if len(values) < LEAST_FOR_INTERVAL:
        return []
    low, high = scales.natural(bca(values, fit.values, influences[influences.any(axis=1)]))
    # A few subjects seldom include the tails, so no resample of them reaches a variance's upper end.
    for k in np.flatnonzero(fixed_and_variances(fit.model)[1] & (fit.values > NO_VARIANCE)):
        high[k] = max(high[k], of_variance(fit.values[k], values[:, k].std(ddof=1))[1])
    columns = {"parameter": scales.names, "estimate": scales.natural(fit.values), "2.5%": low, "97.5%": high}
    caption = (
        "Bias-corrected and accelerated (BCa) intervals, widened for the number of subjects. A variance's upper end is "
        "at least that of the chi-square interval with the bootstrap's standard error."
    )
    return [Table.of("bca", caption, columns)]


class _Ending(NamedTuple):
    status: pkcore.Status
    parameters: str  # those at a bound or not determined, whichever the status is about


def _endings(fit: pkcore.Fit, refits: pkcore.Refits) -> list[_Ending]:
    names = np.array(names_of(fit))
    at_fault = np.where(refits.successful[:, None], refits.at_bound, refits.uninformed)
    return [_Ending(status, ", ".join(names[row])) for status, row in zip(refits.status, at_fault, strict=True)]


def _cause(endings: list[_Ending]) -> str | None:
    failed = [ending for ending in endings if not ending.status.is_successful]
    statuses = [f"{n} {status}" for status, n in Counter(ending.status for ending in failed).most_common()]
    commonest = Counter(ending.parameters for ending in failed if ending.parameters).most_common(1)
    named = "".join(f" Most often not determined: {names} ({count(n, 'refit')})." for names, n in commonest)
    return f"The refits that failed: {', '.join(statuses)}.{named}" if failed else None


def _endings_table(endings: list[_Ending]) -> Table:
    found, counts = zip(*Counter(endings).most_common(), strict=True)
    columns = {
        "status": [str(ending.status) for ending in found],
        "meaning": [ENDINGS[ending.status] for ending in found],
        "parameters": [ending.parameters for ending in found],
        "refits": counts,
    }
    return Table.of("endings", "How the refits ended.", columns, listing=len(found) > 40)


def _samples_table(scales: Scales, refits: pkcore.Refits, endings: list[_Ending]) -> Table:
    columns = {
        "sample number": range(1, len(refits.ofv) + 1),
        "refit status": list(map(str, refits.status)),
        "objective function": refits.ofv,
        **scales.columns(refits.values),
        "at a bound or not determined": [ending.parameters for ending in endings],
    }
    return Table.of("samples", "Every refit.", columns, listing=True)


def _distributions(which: str, names: list[str], estimates: Floats, values: Floats, summary: Summary) -> Figure:
    panels = [
        Panel(
            x=Axis(label=f"Value of {name}"),
            y=Axis(label="Refits"),
            layers=[
                histogram(values[:, i]),
                Guide(x=estimates[i], label="Estimate"),
                *(
                    Guide(x=end, dashed=True, label="95% interval")
                    for end in (summary.low[i], summary.high[i])
                    if np.isfinite(end)
                ),
            ],
        )
        for i, name in enumerate(names)
    ]
    return Figure(name="distributions", caption=f"{which}: their estimates.", panels=panels, columns=3)
