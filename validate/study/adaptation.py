"""Designs that depend on what was observed. Replicates keep the design as it turned out, so they lack that."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

import pkcore
from pkcore.arrays import Floats, Ints, Mask
from validate.statistics.score_tests import self_normalised
from validate.statistics.scores import normal_scores
from validate.study.design import latest_dose, time_after_dose

ADAPTED_DOSES = "the doses were adapted to the observations"
EVIDENCE = 0.005  # a p-value
MOST_NUMBERS = 12  # later observations count as one
EARLIEST = 0.02  # the share of the subjects whose design may change before the observations that still count
LEAST_MISSING, RISK = 5, 0.02  # values that should lie below the lowest; an observation's chance to, if it is to count
EDGE_SIZE, EDGE = 40, 3  # values; how much wider they may spread than the next as many. In a tail that is about 5


@dataclass(frozen=True, eq=False)
class Adaptation:
    cause: str  # a clause
    unaffected: Mask  # over all observations
    is_selection: bool = False  # values decided whether they themselves were kept, and not only what came after


def adaptations(data: pkcore.Dataset, rows: Mask, errors: Floats) -> Iterator[Adaptation]:
    """`errors` say how far each of these observations lies above its population prediction."""
    records = np.flatnonzero(data.observed)[rows]
    subject = np.unique(data.subject[records], return_inverse=True)[1]
    number = np.arange(len(subject)) - np.searchsorted(subject, subject)
    is_last, scores = np.diff(subject, append=-1) != 0, np.empty(len(subject))
    scores[np.argsort(errors, kind="stable")] = normal_scores(len(subject))

    times = data.columns["TIME"][records], time_after_dose(data)[rows]
    schedule = np.column_stack([np.eye(MOST_NUMBERS)[number.clip(max=MOST_NUMBERS - 1)], *map(_smooth_basis, times)])

    def beyond_schedule(values: Floats) -> Floats:
        """A wrong model's errors go with time, and so do dose changes and last samples."""
        left = values - schedule @ np.linalg.lstsq(schedule, values)[0]
        return np.asarray(left.round(9))

    def first(counts: Ints) -> Mask:
        chosen = ~rows
        chosen[rows] = number < np.quantile(counts, EARLIEST, method="lower")
        return chosen

    def depends(outcome: Floats, on: Floats) -> bool:
        outcome, on = beyond_schedule(outcome), beyond_schedule(on)
        return self_normalised(np.bincount(subject, outcome * on), np.zeros((subject[-1] + 1, 0)))[2] < EVIDENCE

    doses = latest_dose(data)[records]
    changes = np.sign(np.diff(doses, append=0)) * ~is_last
    if changes.any() and depends(changes, scores):
        before = np.full(subject[-1] + 1, number.max() + 1)
        np.minimum.at(before, subject[changes != 0], number[changes != 0] + 1)
        yield Adaptation(ADAPTED_DOSES, first(before))
    if depends(1.0 * is_last, scores) or depends(1.0 * is_last, abs(beyond_schedule(scores))):
        yield Adaptation("sampling ended for some subjects because of what was observed", first(number[is_last] + 1))


def _smooth_basis(values: Floats) -> Floats:
    """Of the broken lines with a knot at each decile."""
    knots = np.unique(np.quantile(values, np.linspace(0, 1, 11), method="nearest"))
    return np.column_stack([np.interp(values, knots, unit) for unit in np.eye(len(knots))])


def truncation(subjects: Ints, rows: Mask, observed: Floats, simulated: Callable[[], Floats]) -> Iterator[Adaptation]:
    """The model alone is no evidence, as it may be wrong: the values must also end at an edge, and samples be missing.

    `observed` and `simulated` are amounts, with a row for each of these observations.
    """
    ordered, counts = np.sort(observed), np.unique(subjects[rows], return_counts=True)[1]
    if (size := min(EDGE_SIZE, len(observed) // 8)) < 3 or ordered[0] <= 0 or not np.ptp(counts):
        return
    lowest, following = np.diff(np.log(ordered[[0, size, 2 * size]]))
    if lowest <= EDGE * following and (risks := (simulated() < ordered[0]).mean(axis=1)).sum() >= LEAST_MISSING:
        unaffected = ~rows
        unaffected[rows] = risks <= RISK
        yield Adaptation(f"values below about {ordered[0]:.2g} are missing", unaffected, is_selection=True)
