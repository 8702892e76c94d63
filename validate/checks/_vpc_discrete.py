"""The predictive check of categories and counts: the shares and the mean of each bin, and the transitions."""

from functools import partial
from itertools import product

import numpy as np

from pkcore.arrays import Floats, Mask
from pkcore.model.endpoints import Discrete
from validate.checks._bands import Bins, Findings, against_band
from validate.checks._frequencies import Outcome, bin_means, has_few_values, outcomes
from validate.checks._panels import columns_for
from validate.checks.base import Measurement
from validate.results.figures import Axis, Figure, Panel
from validate.results.tables import Table
from validate.statistics import vpc
from validate.study.case import Case
from validate.study.cell import Cell

MOST_STATES = 3  # whose transitions are taken one by one


def measure_discrete(case: Case, cell: Cell, form: Discrete, bins: Bins, axis: Axis, simulations: int) -> Measurement:
    sample = case.simulations.data_sets(simulations, cell.rows, case.column("DV"))
    wanted, found, weights = outcomes(form, sample), Findings({}, {}), bins.sizes / bins.sizes.sum()
    courses = dict(zip(wanted, 100 * bin_means(sample, bins, wanted), strict=True))
    found.replicated["share_bias"] = vpc.furthest(vpc.excesses(weights @ np.array(list(courses.values()))))
    found.add_worst("share_error", "share_departure", np.vstack(list(courses.values())))
    panels = _panels(bins, courses, axis, "Share (%)", "share", series=0)
    if not has_few_values(form):
        means = courses["mean"] = bin_means(sample, bins, {"mean": np.asarray})[0]
        means = np.where(means == 0, 0.5 / bins.sizes[:, None], means)  # half a count, for a ratio
        found.replicated["mean_bias"] = vpc.relative_errors(weights[None] @ means)[0]
        found.add_worst("mean_error", "mean_departure", means, relative=True)
        layers = bins.course(courses["mean"], "mean", series=1)
        panels.insert(0, Panel(x=axis, y=Axis(label=cell.analyte.labelled("Mean")), layers=layers))
    bands = "in each bin, with bands for 95% of the simulations."
    figures = [
        Figure(
            name="frequencies",
            caption=f"The observations {bands}",
            panels=panels,
            key=True,
            columns=columns_for(len(panels)),
        )
    ]
    follows = np.diff(case.observations.subject[cell.rows], prepend=-1) == 0
    if (pairs := np.array([follows[rows].sum() for rows in bins.members])).any():
        steps = _transitions(form)
        shares = 100 * bin_means(sample, bins, steps, follows)
        errors = vpc.excesses(pairs / pairs.sum() @ np.nan_to_num(shares))
        found.replicated["transition_error"] = vpc.furthest(errors)
        courses |= (moves := dict(zip(steps, shares, strict=True)))
        if form.is_markov or cell.stratum is None:
            caption = f"The steps from a subject's last observation to its next, {bands}"
            panels = _panels(bins, moves, axis, "Share of steps (%)", "share", series=2)
            figures.append(Figure(name="transitions", caption=caption, panels=panels, columns=columns_for(len(panels))))
    return Measurement(found.metrics, found.replicated, [_table(bins, courses)], figures, bins.notes)


def _transitions(form: Discrete) -> dict[str, Outcome]:
    def is_pair(earlier: float, later: float, values: Floats) -> Mask:
        return np.asarray((np.roll(values, 1, axis=-1) == earlier) & (values == later))

    def compared(how: np.ufunc, values: Floats) -> Mask:
        return np.asarray(how(values, np.roll(values, 1, axis=-1)))

    if form.is_markov and form.values and len(form.values) <= MOST_STATES:
        return {f"From {a:g} to {b:g}": partial(is_pair, a, b) for a, b in product(form.values, repeat=2)}
    ways: dict[str, np.ufunc] = {"Down": np.less, "No change": np.equal, "Up": np.greater}
    return {name: partial(compared, how) for name, how in ways.items()}


def _panels(bins: Bins, courses: dict[str, Floats], axis: Axis, label: str, name: str, series: int) -> list[Panel]:
    return [
        Panel(title=title, x=axis, y=Axis(label=label), layers=bins.course(values, name, series))
        for title, values in courses.items()
    ]


def _table(bins: Bins, courses: dict[str, Floats]) -> Table:
    columns = bins.columns(len(courses)) | {"outcome": np.tile(list(courses), len(bins.members))}
    columns |= against_band(np.concatenate(np.stack(list(courses.values()), axis=1)))
    return Table.of("frequencies", "The percentage with each outcome, or the mean, in each bin.", columns, listing=True)
