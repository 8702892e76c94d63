"""Minimises the objective, and checks the point where that ends."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from pkcore.arrays import Floats, Mask
from pkcore.estimation.curvature import LEAST_EIGENVALUE, Curvature, made_positive, measure_curvature, scaled_spectrum
from pkcore.estimation.problem import Problem
from pkcore.estimation.status import Status, flat_coordinates, judge
from pkcore.kernel import core
from pkcore.simulation.failures import explain_failure
from pkcore.threads import thread_count

TOLERANCE = 1e-5  # in the objective: where one descent stops
ROUGHLY = 0.1
STATIONARY = 5e-3  # the most that a Newton step may still gain: a move of 0.07 standard errors
SADDLE = -1e-2  # a scaled curvature below this is no noise
ITERATIONS, ROUNDS, OTHER_STARTS = 1000, 8, 2
WORTH_THREADS = 4000  # records x parameters, below which waking a thread costs more than it saves


@dataclass(frozen=True, eq=False)
class Inspection:
    """What the true curvature says about a point."""

    curvature: Curvature | None
    at_bound: Mask
    uninformed: Mask  # alone, or only in combination with others
    gain: float  # of a Newton step
    way_down: Floats | None  # from a saddle
    pinned_by: int | None  # a subject whose objective is far steeper or more sharply bent than all others together

    @property
    def status(self) -> Status:
        return judge(self.gain < STATIONARY and self.way_down is None, not self.uninformed.any(), self.at_bound)


@contextmanager
def threaded(problem: Problem, threads: int | None) -> Iterator[core.Objective]:
    small = problem.program.dynamics.is_exact and problem.data.n_records * problem.coordinates.size < WORTH_THREADS
    helpers = 0 if small else min(thread_count(threads), problem.data.n_subjects) - 1
    with ThreadPoolExecutor(helpers or 1) as pool:
        yield core.Objective(problem.likelihood, pool, helpers)


def first_point(problem: Problem, threads: int | None) -> core.Evaluation:
    """At the model's own values, with the coordinates scaled to suit the data."""

    def at_start(source: core.Evaluation | None) -> core.Evaluation:
        with threaded(problem, threads) as objective:
            point = objective.evaluate(np.zeros(problem.coordinates.size), source)
        if not np.isfinite(point.value):
            explain_failure(problem.model, problem.data, int(np.isinf(point.objectives[:-1]).argmax()), fitting=True)
        return point

    point = at_start(None)
    return at_start(point) if problem.rescale(point.gradients[:-1]) else point


def with_deepest_modes(problem: Problem, objective: core.Objective, point: core.Evaluation) -> core.Evaluation:
    """A warm start follows one mode of each subject's etas; this looks for a deeper one from zero and from afar."""
    etas = len(problem.model.eta_names)
    afar = np.random.default_rng(0).standard_normal((OTHER_STARTS // 2, etas))
    found = objective.evaluate(point.x, point, other_starts=np.concatenate([np.zeros((1, etas)), afar, -afar]))
    return found if np.isfinite(found.value) else point


def inspect(
    problem: Problem, objective: core.Objective, point: core.Evaluation, weights: Floats | None = None
) -> Inspection:
    counts = np.ones(len(point.gradients)) if weights is None else np.append(weights, 1)
    outer_product = 0.5 * (point.gradients.T * counts) @ point.gradients
    curvature = measure_curvature(problem, objective, point, weights)
    hessian = np.tensordot(counts, curvature.by_subject, 1) if curvature else outer_product
    # Where one subject alone informs a parameter its gradient is zero, so the Hessian has a say in what is flat.
    information = np.maximum(abs(hessian), outer_product)
    at_bound, flat = (mask[0] for mask in flat_coordinates(problem, point.x[None], information[None]))
    free = ~(at_bound | flat)
    values, vectors, scales = scaled_spectrum(hessian, free)
    along = vectors.T @ (free * (counts @ point.gradients) / scales)
    gain = 0.5 * np.sum(along**2 / abs(values).clip(100 * LEAST_EIGENVALUE))
    tangled = (abs(vectors[:, values < LEAST_EIGENVALUE]) > 0.2).any(axis=1)
    way_down = vectors[:, 0] / scales if len(values) and values[0] < SADDLE else None
    bends = abs(curvature.by_subject[:-1]).max(axis=(1, 2), initial=0) if curvature else 0
    sharpness = counts[:-1] * (bends + (point.gradients[:-1] ** 2).sum(axis=1))
    pinned_by = int(sharpness.argmax()) if len(sharpness) > 2 and sharpness.max() > 0.9 * sharpness.sum() else None
    return Inspection(curvature, at_bound, flat | tangled, float(gain), way_down, pinned_by)


def minimise(
    problem: Problem, objective: core.Objective, point: core.Evaluation, report: Callable[[float], None]
) -> tuple[core.Evaluation, Inspection]:
    """Descends, and starts again for as long as a saddle or the true curvature shows a way on."""
    hessian, tolerance = None, max(TOLERANCE, problem.noise)
    ends: list[tuple[core.Evaluation, Inspection]] = []
    for _ in range(ROUNDS):
        point = _descend(problem, objective, point, hessian, tolerance, report)
        found = inspect(problem, objective, point)
        gained = point.value < min((end.value for end, _ in ends), default=np.inf) - tolerance
        ends.append((point, found))
        if not gained or (found.gain < 20 * tolerance and found.way_down is None):
            break
        hessian = made_positive(found.curvature.hessian) if found.curvature else None
        if found.pinned_by is not None:
            point, hessian = _without_subject(objective, point, found.pinned_by, report), None
        elif found.way_down is not None:
            point = _off_the_saddle(objective, point, found.way_down)
    return min(ends, key=lambda end: end[0].value + STATIONARY * (end[1].status is Status.STALLED))


def _descend(
    problem: Problem,
    objective: core.Objective,
    point: core.Evaluation,
    hessian: Floats | None,
    tolerance: float,
    report: Callable[[float], None],
) -> core.Evaluation:
    """Roughly at first, since a deeper mode of some subject's etas would waste the fine work."""
    descent, finely, several_modes = core.Descent(objective), False, False
    for _ in range(2 * ROUNDS):
        descent.run(point, None, hessian, tolerance if finely else ROUGHLY, ITERATIONS, report)
        if finely and not several_modes and descent.point.value > point.value - 10 * ROUGHLY:
            return objective.evaluate(descent.point.x, descent.point)
        point, hessian = with_deepest_modes(problem, objective, descent.point), descent.hessian.copy()
        change = abs(point.value - descent.point.value)
        if finely and change < STATIONARY:
            break
        finely, several_modes = change < 10 * ROUGHLY, several_modes or change > STATIONARY
    return point


def _without_subject(
    objective: core.Objective, point: core.Evaluation, subject: int, report: Callable[[float], None]
) -> core.Evaluation:
    """A fresh start, where the others would be without the subject whose objective has a spike or a cliff."""
    descent = core.Descent(objective)
    descent.run(point, 1.0 * (np.arange(len(point.etas)) != subject), None, STATIONARY, ITERATIONS, report)
    moved = objective.evaluate(descent.point.x)
    return moved if np.isfinite(moved.value) else point


def _off_the_saddle(objective: core.Objective, point: core.Evaluation, direction: Floats) -> core.Evaluation:
    direction = direction / max(1, abs(direction).max())
    tried = [objective.evaluate(point.x + length * direction, point) for length in (1, -1, 0.2, -0.2)]
    return min([point, *tried], key=lambda candidate: candidate.value)
