"""The uncertainty of the estimates by sampling importance resampling, which needs no refit."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import special

import pkcore
from pkcore.arrays import Floats
from pkcore.errors import ComputationError
from pkcore.limits import MOST_ROUNDS, MOST_SAMPLES
from validate.checks import EstimationCheck, Measurement, Metric, default, register
from validate.checks._references import DOSNE
from validate.results.figures import Axis, Figure, Guide, Line, Panel, histogram
from validate.results.tables import Table
from validate.statistics.importance import WeightedSample, sample_likelihood
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.estimates import fixed_and_variances, largest_of_each, standard_errors
from validate.study.scales import Scales

GUESSED_RSE = 0.2  # of the first proposal, where the covariance step fails


@register
class Sir(EstimationCheck):
    kind: str = "sir"
    samples: Annotated[int, Field(ge=100, le=MOST_SAMPLES)] = 1000  # in each round; twice as many in the last
    rounds: Annotated[int, Field(ge=1, le=MOST_ROUNDS)] = 4

    title = "Sampling importance resampling"
    question = "How uncertain are the estimates, without assuming that they are normal?"
    references = (DOSNE,)
    metrics = {
        "effective_samples": Metric("effective number of samples"),
        "objective_drop": Metric("largest fall of the objective in any sample"),
        "max_rse": Metric("largest relative standard error of a fixed effect", "%", optional=True),
        "max_rse_random": Metric("largest relative standard error of a variance", "%", optional=True),
        "mean_rise": Metric("mean rise of the objective for each parameter"),
    }
    defaults = (
        default("fail", "effective_samples", min=100, reason="Fewer give no intervals: the sampling has not settled."),
        default("fail", "objective_drop", max=1, reason="Otherwise the estimates are not the best ones."),
        default("warn", "max_rse", max=50, reason="Otherwise the interval is about as wide as twice the estimate."),
    )

    def method(self) -> str:
        return (
            f"In each of {self.rounds} rounds, {self.samples} sets of values (twice as many in the last) were drawn "
            "from a multivariate t distribution, and weighted by their likelihood over its density. The first "
            "distribution came from the covariance step, and each later one from the round before. The summary is of "
            "the weighted last round. For a stratum or for external data, the model is first fitted to those subjects."
        )

    def measure(self, case: Case, cell: Cell) -> Measurement:
        fit, generator = case.fits.refittable(self.fit(case, cell)), case.generator(self.name, cell.stratum)

        def rise(values: Floats) -> Floats:
            with case.workers.track("Sampling") as progress:
                return fit.objective_at(values, executor=case.workers.executor, progress=progress) - fit.ofv

        fixed, variance = fixed_and_variances(fit.model)
        lower = np.where(variance, 0, -np.inf)
        lower[fixed] = [theta.lower for theta in fit.model.thetas if not theta.fixed]
        sizes = [self.samples] * (self.rounds - 1) + [2 * self.samples]
        rounds = sample_likelihood(rise, fit.values, _first_proposal(fit), lower, sizes, generator)
        scales = case.fits.scales
        last, estimates = replace(rounds[-1], values=scales.natural(rounds[-1].values)), scales.natural(fit.values)
        rse = 100 * last.deviations / np.abs(estimates)
        drawn = generator.choice(len(last.weights), self.samples, p=last.weights)
        metrics = {
            "effective_samples": last.effective_size,
            "objective_drop": max(0, -min(sample.objectives.min() for sample in rounds)),
            "mean_rise": last.weights @ last.objectives / len(fit.values),
            **largest_of_each(rse, {"max_rse": fixed, "max_rse_random": variance}),
        }
        vaguest = scales.names[np.argmax(rse * fixed)]
        return Measurement(
            metrics,
            tables=[_summary(fit, scales, last, rse), _rounds(rounds), _resamples(scales.names, last.values[drawn])],
            figures=[
                _distributions(scales.names, estimates, last.values[drawn]),
                _convergence(rounds, len(fit.values)),
            ],
            cause=f"The least certain fixed effect is {vaguest}." if fixed.any() else None,
        )


def _first_proposal(fit: pkcore.Fit) -> Floats:
    """The R matrix describes the likelihood's own curvature."""
    for form in "R", "S":
        with suppress(ComputationError):
            return fit.covariance(form).matrix
    sizes = [
        abs(value) if p.kind == "theta" else np.sqrt(getattr(fit.estimates, p.kind).diagonal()[list(p.index)].prod())
        for p, value in zip(fit.model.estimated, fit.values, strict=True)
    ]
    return np.diag((GUESSED_RSE * np.clip(sizes, 1e-6, None)) ** 2)


def _summary(fit: pkcore.Fit, scales: Scales, sample: WeightedSample, rse: Floats) -> Table:
    low, median, high = sample.quantiles([0.025, 0.5, 0.975])
    columns = {"parameter": scales.names, "estimate": scales.natural(fit.values)}
    columns |= {"median": median, "SE": sample.deviations, "RSE (%)": rse, "2.5%": low, "97.5%": high}
    columns |= {"asymptotic SE": scales.errors(standard_errors(fit), fit.values)}
    return Table.of("summary", "The last round. Omega and sigma are on the variance scale.", columns)


def _rounds(rounds: list[WeightedSample]) -> Table:
    columns = {
        "round": range(1, len(rounds) + 1),
        "valid samples": [len(sample.weights) for sample in rounds],
        "effective samples": [sample.effective_size for sample in rounds],
        "mean rise of the objective": [sample.weights @ sample.objectives for sample in rounds],
    }
    return Table.of("rounds", "The last rounds should agree.", columns)


def _resamples(names: list[str], values: Floats) -> Table:
    columns = dict(zip(names, values.T, strict=True))
    return Table.of("resamples", "Drawn from the last round by weight, with replacement.", columns, listing=True)


def _distributions(names: list[str], estimates: Floats, values: Floats) -> Figure:
    panels = [
        Panel(
            x=Axis(label=f"Value of {name}"),
            y=Axis(label="Resamples"),
            layers=[histogram(column), Guide(x=x, label="Estimate")],
        )
        for name, x, column in zip(names, estimates, values.T, strict=True)
    ]
    return Figure(name="distributions", caption="The resampled values.", panels=panels, columns=3)


def _convergence(rounds: list[WeightedSample], freedom: int) -> Figure:
    shares = np.linspace(0.01, 0.97, 49)
    lines = [
        Line(
            x=shares,
            y=np.quantile(sample.objectives, shares, weights=sample.weights, method="inverted_cdf"),
            series=number,
            label=f"Round {number}",
        )
        for number, sample in enumerate(rounds, 1)
    ]
    reference = Line(x=shares, y=special.chdtri(freedom, 1 - shares), dashed=True, label="Chi-squared")
    panel = Panel(x=Axis(label="Quantile"), y=Axis(label="Rise of the objective"), layers=[reference, *lines])
    caption = "The weighted rise of the objective. If the estimates were normal, it would follow the dashed line."
    return Figure(name="convergence", caption=caption, panels=[panel])
