"""The predictive check of times to events: the Kaplan-Meier curve, the rate, and the mean number of repeated ones."""

from collections.abc import Sequence

import numpy as np

from pkcore.arrays import Floats
from validate.checks._bands import Findings, against_band, course
from validate.checks.base import Measurement
from validate.results.figures import Axis, Figure, Panel
from validate.results.tables import Table
from validate.statistics import vpc
from validate.statistics.binning import MOST_BINS
from validate.statistics.survival import kaplan_meier, mean_cumulative_count
from validate.study.case import Case
from validate.study.cell import Cell

STEPS = 120  # of a curve as it is drawn
LEAST_WATCHED = 5  # subjects: beyond the time for which so many are watched, a curve is drawn but not judged


def measure_events(case: Case, cell: Cell, bins: int | Sequence[float] | None, simulations: int) -> Measurement:
    events = case.simulations.events(cell.analyte, simulations)
    own = events.among(cell.subjects)
    listed, ends, times = own[events.subject], events.ends[own], events.until_first[own]
    judged = _judged_times(events.time[listed], ends, bins)
    grid = np.union1d(np.linspace(0, ends.max(), STEPS), judged)
    at, found = np.searchsorted(grid, judged), Findings({}, {})
    survival = 100 * kaplan_meier(times, events.happened[own], grid)
    found.add_worst("survival_error", "survival_departure", survival[at])
    exposure = (ends if events.is_repeated else times).sum(axis=0)
    rates = np.maximum(events.numbers[own].sum(axis=0), 0.5) / exposure  # half an event, for a ratio
    found.replicated["rate_bias"] = vpc.relative_errors(rates[None])[0]
    curves = {"Without an event (%)": survival}
    if events.is_repeated:
        counts = curves["Events per subject"] = mean_cumulative_count(
            events.time[listed], events.data_set[listed], ends, grid
        )
        found.add_worst("mean_error", "mean_departure", np.maximum(counts[at], 0.5 / len(ends)), relative=True)
    columns = {"curve": np.repeat(list(curves), len(at)), "time": np.tile(judged, len(curves))}
    columns |= against_band(np.vstack([values[at] for values in curves.values()]))
    caption = "The Kaplan-Meier curve of the first event" + ", and the mean number of events" * events.is_repeated
    panels = [_steps(grid, values, label) for label, values in curves.items()]
    imputed = "Each event, known only to lie in an interval, was put at one of its subject's simulated times in it."
    return Measurement(
        found.metrics,
        found.replicated,
        [Table.of("survival", "The curves at the times that are judged.", columns, listing=True)],
        [
            Figure(
                name="survival", caption=f"{caption}, with bands for 95% of the simulations.", panels=panels, key=True
            )
        ],
        [imputed] if events.simulated.form.timing == "interval" else [],
    )


def _judged_times(event_times: Floats, ends: Floats, bins: int | Sequence[float] | None) -> Floats:
    """Evenly among the events of all data sets."""
    if isinstance(bins, Sequence):
        return np.array([time for time in bins if time > 0] or bins, float)
    last = np.median(np.sort(ends, axis=0)[-min(LEAST_WATCHED, len(ends))])
    shares, early = np.linspace(0, 1, (bins or MOST_BINS) + 1)[1:], event_times[event_times <= last]
    return np.unique(np.quantile(early, shares, method="higher") if len(early) else last)


def _steps(grid: Floats, values: Floats, label: str) -> Panel:
    x, heights = np.repeat(grid, 2)[1:], np.repeat(values, 2, axis=0)[:-1]
    return Panel(x=Axis(label="Time"), y=Axis(label=label), layers=course(x, heights, "curve", series=0))
