"""The area under the curve, and its highest point."""

import math
from itertools import pairwise

import numpy as np

from pkcore.arrays import Floats, Ints
from pkcore.errors import InputError
from pkcore.profiles.design import PERIPHERALS, ROUNDING, amount_name
from pkcore.profiles.subjects import Subjects

TIME_CONSTANTS = 40  # after so many, what is left is lost in rounding
GRID, PEAK_TOLERANCE, SUBJECTS_PER_SEARCH = 129, 1e-5, 32_768


def area(subjects: Subjects, start: float, end: float) -> Floats:
    if end == math.inf:
        end = max(start, _all_gone(subjects))
    before, after = subjects.sample(np.array([start, end]), area=True)
    return np.maximum(after - before, 0)  # type: ignore[no-any-return]


def _all_gone(subjects: Subjects) -> float:
    """A time by which no subject has any drug left."""
    design, values = subjects.design, subjects.inputs
    if any(series.steady_state or series.doses == math.inf for series in design.series):
        raise InputError("the area under endless or steady-state doses is infinite: give start and end")
    sizes = (values.get(amount_name(i), amount or 0) for i, amount in enumerate(design.amounts))
    given = sum(size * series.doses for size, series in zip(sizes, design.series, strict=True))
    highest = given * np.maximum(values.get("f", 1), 1) / values["v"]
    least_clearance = values.get("cl", 0) + values.get("vmax", 0) / (values.get("km", 1) + highest)
    # The sum of a linear system's time constants, which is more than the longest.
    slowest = values["v"] / least_clearance + 1 / values.get("ka", math.inf)
    for flow, volume in PERIPHERALS:
        if flow in values:
            slowest = slowest + values[volume] / least_clearance + values[volume] / values[flow]
    washout = np.max(values.get("lag", 0) + TIME_CONSTANTS * slowest, initial=1e-300)
    # Rounded up, so that similar subjects share a compiled design.
    return max(series.last + series.duration for series in design.series) + 2.0 ** math.ceil(math.log2(washout))


def highest_point(subjects: Subjects, start: float, end: float) -> tuple[Floats, Floats]:
    """Each subject's peak, and its time.

    Between doses and ends of infusions the curve is continuous. A grid is laid there, and a finer one around each of
    its local maxima, until the neighbours of that are as high to within the tolerance.
    """
    peaks, peak_times = np.full(len(subjects), -np.inf), np.empty(len(subjects))

    def search(chosen: Ints, low: float, high: float) -> None:
        times = np.linspace(low, high, GRID)
        levels = subjects.take(chosen).sample(times, before=high)
        top, at = levels.max(axis=0), levels.argmax(axis=0)
        higher = top > peaks[chosen]
        peaks[chosen[higher]], peak_times[chosen[higher]] = top[higher], times[at[higher]]
        rising = levels[1:] > levels[:-1]
        edge = np.ones((1, len(chosen)), bool)
        point, subject = np.nonzero(np.concatenate([edge, rising]) & np.concatenate([~rising, edge]))
        left, right = np.maximum(point - 1, 0), np.minimum(point + 1, GRID - 1)
        drop = levels[point, subject] - np.minimum(levels[left, subject], levels[right, subject])
        unresolved = (drop > PEAK_TOLERANCE * peaks[chosen[subject]]) & (high - low > finest)
        for i in np.unique(point[unresolved]):
            search(chosen[subject[unresolved & (point == i)]], times[max(i - 1, 0)], times[min(i + 1, GRID - 1)])

    finest = 10 * GRID * ROUNDING * max(abs(start), abs(end))
    for first in range(0, len(subjects), SUBJECTS_PER_SEARCH):
        for low, high in pairwise(_stretches(subjects, start, end)):
            search(np.arange(first, min(first + SUBJECTS_PER_SEARCH, len(subjects))), low, high)
    return peaks, peak_times


def _stretches(subjects: Subjects, start: float, end: float) -> list[float]:
    events = [
        series.times(start - delay, end) + delay for series in subjects.design.series for delay in {0, series.duration}
    ]
    times, margin = np.unique(np.concatenate(events)), 2 * ROUNDING * max(abs(start), abs(end))
    return [start, *times[(times > start + margin) & (times < end - margin)].tolist(), end]
