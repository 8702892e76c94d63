"""Whether the observations look like the model's own simulations."""

import numpy as np

from pkcore.arrays import Floats, Ints, Mask
from pkcore.errors import ComputationError
from pkcore.model.endpoints import Continuous, Discrete, TimeToEvent
from validate.checks import Measurement, Metric, default, register
from validate.checks._panels import normal_density, trend
from validate.checks._references import KREKELS
from validate.checks.base import P_GLOBAL, PredictiveCheck
from validate.results.figures import Axis, Band, Figure, Guide, Panel, Points, histogram
from validate.results.tables import Table
from validate.statistics import classic
from validate.statistics.blocks import over_data_sets
from validate.statistics.calibration import SIGNIFICANCE
from validate.statistics.npde import Decorrelation, Ranks, scores_of_ranks
from validate.statistics.scores import normal_scores
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.discrepancies import Discrepancies
from validate.wording import count


@register
class Npde(PredictiveCheck):
    kind: str = "npde"
    decorrelation: Decorrelation = "cholesky"

    title = "Normalised prediction distribution errors"
    question = "Do the observations look like data simulated from the model?"
    references = (KREKELS,)
    is_sequential = True
    metrics = {
        "mean": Metric("mean NPDE", p_value="p_mean"),
        "variance": Metric("variance of the NPDE", p_value="p_variance"),
        "non_normality": Metric("departure from normality, 1 - W", p_value="p_normality", two_sided=False),
        "npd_mean": Metric("mean NPD, which are not decorrelated"),
        "npd_variance": Metric("variance of the NPD"),
        "n_censored": Metric("number of censored observations, imputed"),
        "p_mean": Metric("calibrated p-value of the mean", explained_by="mean"),
        "p_variance": Metric("calibrated p-value of the variance", explained_by="variance"),
        "p_normality": Metric("calibrated p-value of normality", explained_by="non_normality"),
        **P_GLOBAL,
        "p_mean_classic": Metric("classic p-value of the mean, by t-test"),
        "p_wilcoxon_classic": Metric("classic p-value of the mean, by Wilcoxon test"),
        "p_variance_classic": Metric("classic p-value of the variance"),
        "p_normality_classic": Metric("classic p-value of normality"),
        "p_global_classic": Metric("classic global p-value"),
    }
    defaults = (
        default(
            "fail",
            "mean",
            min=-0.2,
            max=0.2,
            significance=SIGNIFICANCE,
            reason="A bias of over 0.2 SD is no longer a small one.",
        ),
        default(
            "fail",
            "variance",
            min=0.8,
            max=1.25,
            significance=SIGNIFICANCE,
            reason="Otherwise the SD is over 10% from 1.",
        ),
        default("warn", "p_global", min=SIGNIFICANCE, reason="Any departure beyond chance is worth a look."),
    )
    further_methods = {
        Continuous: "Any value beyond a limit of quantification, observed or simulated, was replaced by a random draw "
        "from the simulations beyond that limit.",
        Discrete: (
            "Categories and counts were first spread evenly up to the next value, which gives randomised quantile "
            "residuals."
        ),
        TimeToEvent: "A time to an event gives one score a subject: of its quantile among the simulated times, drawn "
        "evenly from those that a censored time allows. For recurring events it is the quantile of their number.",
    }

    def method(self) -> str:
        root = "Cholesky" if self.decorrelation == "cholesky" else "symmetric"
        return (
            f"The data were simulated {self.simulations} times. Each subject's observations of an analyte were "
            f"decorrelated ({root} root of the simulated covariance) and turned into normal "
            "scores of their ranks among the simulations. Under the model these have mean 0 and variance 1, and are "
            "normal (W is the Shapiro-Wilk statistic). The classic tests take them to be independent, which they are "
            "not, and so reject true models too often. The calibrated p-values compare each statistic with its "
            "values in the simulated data sets; the global one is adjusted for all the calibrated checks of this "
            "model."
        )

    def measure(self, case: Case, cell: Cell) -> Measurement:
        errors = case.simulations.discrepancies(cell.analyte, self.simulations, self.decorrelation)
        chosen = cell.rows[errors.rows]
        sample = errors.npde[chosen]
        if len(sample) < 3:
            raise ComputationError("NPDE need at least 3 observations whose simulations vary.")
        replicated = _in_each_data_set(errors.ranks, chosen, case.workers.threads)
        ordered = replicated.pop("ordered")
        constant = cell.n_observations - len(sample) if cell.analyte.is_continuous else 0
        whole, tests = cell.stratum is None, classic_tests(sample)
        return Measurement(
            metrics={
                "mean": sample.mean(),
                "variance": sample.var(ddof=1),
                "non_normality": 1 - float(classic.shapiro_wilk(sample)),
                "npd_mean": errors.npd[chosen].mean(),
                "npd_variance": errors.npd[chosen].var(ddof=1),
                "n_censored": int(errors.censored[chosen].sum()),
                **tests,
            },
            replicated=replicated,
            tables=[_listing(case, errors)] if whole else [],
            figures=[_figure(case, cell, errors, chosen, ordered, tests)],
            notes=[f"Left out: {count(constant, 'observation')} whose simulations do not vary."] if constant else [],
            key_panel=_histogram(sample, tests),
        )


def _in_each_data_set(ranks: Ranks, chosen: Mask, threads: int | None) -> dict[str, Floats]:
    """The statistics of the chosen scores, and as "ordered" those of their order statistics that the figure shows."""
    size = int(chosen.sum())
    by_rank, shown = scores_of_ranks(len(ranks)), _normal_quantiles(size)[1]

    def statistics(data_sets: slice) -> dict[str, Floats]:
        scores = by_rank.take(ranks[data_sets].compress(chosen, axis=1))
        scores.sort()
        variances = scores.var(axis=1, ddof=1)
        w = np.nan_to_num(classic.shapiro_wilk_of_sorted(scores, variances), posinf=0)  # equal scores have no W
        return {"mean": scores.mean(axis=1), "variance": variances, "non_normality": 1 - w, "ordered": scores.T[shown]}

    return over_data_sets(statistics, len(ranks), size, threads)


def _normal_quantiles(size: int) -> tuple[Floats, Ints]:
    """With the positions of some 50 that are evenly spaced."""
    quantiles = normal_scores(size)
    return quantiles, np.unique(np.searchsorted(quantiles, np.linspace(quantiles[0], quantiles[-1], 50)))


def classic_tests(sample: Floats) -> dict[str, float]:
    p = {
        "p_mean_classic": classic.t_test(sample),
        "p_variance_classic": classic.variance_test(sample),
        "p_normality_classic": classic.shapiro_wilk_test(sample),
    }
    bonferroni = min(1.0, 3 * float(np.nanmin(list(p.values()))))
    return p | {"p_global_classic": bonferroni, "p_wilcoxon_classic": classic.wilcoxon_test(sample)}


def _listing(case: Case, errors: Discrepancies) -> Table:
    results = {"censored": errors.censored, "EPRED": errors.mean, "NPD": errors.npd, "NPDE": errors.npde}
    caption = "Each observation, with the mean of its simulations (EPRED)."
    return Table.of("observations", caption, case.observations.identify(errors.rows) | results, listing=True)


def _figure(
    case: Case, cell: Cell, errors: Discrepancies, chosen: Mask, ordered: Floats, tests: dict[str, float]
) -> Figure:
    sample, censored = errors.npde[chosen], errors.censored[chosen]
    times = case.column("TIME")[errors.rows][chosen]

    def course(x: Axis, at: Floats, name: str = "NPDE", scores: Floats = sample) -> Panel:
        imputed = [Points(x=at[censored], y=scores[censored], series=1, label="Censored")] if censored.any() else []
        guides = [Guide(y=0), Guide(y=-1.96, dashed=True), Guide(y=1.96, dashed=True)]
        measured = Points(x=at[~censored], y=scores[~censored])
        return Panel(x=x, y=Axis(label=name), layers=[measured, *imputed, trend(at, scores, x.log, series=2), *guides])

    def by_value(label: str, values: Floats) -> Panel:
        natural = case.observations.concentrations(values, errors.rows)[chosen]
        return course(Axis.spanning(cell.analyte.labelled(label), natural), natural)

    if isinstance(cell.analyte.form, TimeToEvent):  # its time is the outcome, and no part of the design
        panels = [_histogram(sample, tests), _quantile_panel(sample, ordered[:, 1:])]
        panels.append(by_value("Expected number of events", errors.mean))
        caption = "The distribution of the subjects' NPDE (* classic p below 0.05), and their course with the risk."
        return Figure(name="diagnostics", caption=caption, panels=panels, columns=3, key=cell.stratum is None)
    panels = [_histogram(sample, tests), course(Axis(label="Time"), times), by_value("Simulated mean", errors.mean)]
    caption = (
        "The distribution of the NPDE (* classic p below 0.05), and their course. About 95% should lie between the "
        "dashed lines."
    )
    if cell.stratum is None:
        panels += [
            _quantile_panel(sample, ordered[:, 1:]),
            course(Axis(label="Time"), times, "NPD", errors.npd[chosen]),
        ]
    if cell.stratum is None and cell.analyte.is_continuous:
        panels.append(by_value("Observation", errors.observed))
        caption += " They rise with the observation even under a true model."
    return Figure(name="diagnostics", caption=caption, panels=panels, columns=3, key=cell.stratum is None)


def _histogram(sample: Floats, tests: dict[str, float]) -> Panel:
    normal, moments = normal_density(1, "Standard normal"), {"mean": sample.mean(), "variance": sample.var(ddof=1)}
    note = ", ".join(f"{name} {v:z.2f}{'*' * (tests[f'p_{name}_classic'] < 0.05)}" for name, v in moments.items())
    bars = histogram(sample, density=True)
    return Panel(x=Axis(label="NPDE"), y=Axis(label="Density"), layers=[bars, normal], note=note)


def _quantile_panel(sample: Floats, ordered: Floats) -> Panel:
    """`ordered` has a row of the replicates' NPDE at each quantile that is shown."""
    quantiles, shown = _normal_quantiles(len(sample))
    low, high = np.quantile(ordered, [0.025, 0.975], axis=1)
    band = Band(x=quantiles[shown], low=low, high=high, label="95% of simulations")
    points = Points(x=quantiles, y=np.sort(sample))
    return Panel(x=Axis(label="Normal quantile"), y=Axis(label="NPDE"), layers=[band, points, Guide()])
