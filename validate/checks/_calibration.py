"""Goodness of fit without predictions of DV: whether outcomes are as frequent as the model's probabilities say."""

import numpy as np

from pkcore.arrays import Floats
from pkcore.model.endpoints import Discrete
from validate.checks._bands import Bins, Findings, against_band
from validate.checks._frequencies import Outcome, bin_means, outcomes
from validate.checks._panels import columns_for
from validate.checks.base import Measurement
from validate.results.figures import Axis, Band, Figure, Guide, Line, Panel, Points
from validate.results.tables import Table
from validate.statistics.binning import USUAL_SIZE
from validate.statistics.blocks import in_blocks
from validate.statistics.survival import kaplan_meier
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.data_sets import DataSets

MOST_GROUPS = 5
LANDMARK = 0.75  # the share of all data sets' subjects whose time to an event, or to their end, is over by then


def calibrate_discrete(case: Case, cell: Cell, form: Discrete, simulations: int) -> Measurement:
    sample, courses = case.simulations.data_sets(simulations, cell.rows, case.column("DV")), {}
    for name, outcome in outcomes(form, sample).items():
        groups = _groups(_probabilities(sample, outcome))
        courses[name] = groups, 100 * bin_means(sample, groups, {name: outcome})[0]
    return _measurement(courses)


def calibrate_events(case: Case, cell: Cell, simulations: int) -> Measurement:
    events = case.simulations.events(cell.analyte, simulations)
    own = events.among(cell.subjects)
    times, happened = events.until_first[own], events.happened[own]
    landmark = np.quantile(times, [LANDMARK], method="lower")
    groups = _groups(events.expected_by(landmark[0], first_only=True)[own])
    risks = np.array([1 - kaplan_meier(times[rows], happened[rows], landmark)[0] for rows in groups.members])
    return _measurement({f"An event by time {landmark[0]:.3g}": (groups, 100 * risks)})


def _probabilities(sample: DataSets, outcome: Outcome) -> Floats:
    """The data count as one more replicate, so that the groups treat all data sets alike."""

    def shares(part: slice) -> Floats:
        return np.asarray(outcome(sample.by_observation(part)).mean(axis=1))

    return np.concatenate(in_blocks(shares, sample.rows, sample.table.shape[1], sample.threads))


def _groups(probabilities: Floats) -> Bins:
    return Bins.of(100 * probabilities, int(np.clip(len(probabilities) // USUAL_SIZE, 1, MOST_GROUPS)))


def _measurement(courses: dict[str, tuple[Bins, Floats]]) -> Measurement:
    found, panels, rows = Findings({}, {}), [], []
    found.add_worst("calibration_error", "calibration_departure", np.vstack([shares for _, shares in courses.values()]))
    for name, (groups, shares) in courses.items():
        x, band = np.array([groups.x[members].mean() for members in groups.members]), against_band(shares)
        simulated = Band(x=x, low=band["95% from"], high=band["95% to"], label="95% of simulations")
        observed = Points(x=x, y=band["observed"], series=1, label="Observed")
        # A band has no width where all the probabilities are much the same.
        spans = Line(x=np.repeat(x, 3), y=np.c_[simulated.low, simulated.high, np.full(len(x), np.nan)].ravel())
        across, up = Axis(label="Predicted probability (%)"), Axis(label="Observed share (%)")
        panels.append(Panel(title=name, x=across, y=up, layers=[simulated, spans, observed, Guide()]))
        rows.append({"outcome": np.full(len(x), name), "size": groups.sizes, "predicted": x} | band)
    columns = {heading: np.concatenate([row[heading] for row in rows]) for heading in rows[0]}
    caption = "How often each outcome was observed, in groups of like predicted probability."
    figure = Figure(name="calibration", caption=caption, panels=panels, columns=columns_for(len(panels)), key=True)
    table = Table.of("calibration", f"{caption} In percent.", columns, listing=True)
    return Measurement(found.metrics, found.replicated, [table], [figure], key_panel=panels[0])
