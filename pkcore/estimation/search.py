"""Minimises the objective, with restarts."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from pkcore.arrays import Floats
from pkcore.estimation.curvature import made_positive
from pkcore.estimation.inspection import STATIONARY, Inspection, inspect
from pkcore.estimation.problem import Problem
from pkcore.estimation.status import Status
from pkcore.kernel import core
from pkcore.simulation.failures import explain_failure
from pkcore.threads import interruptibly, thread_count

TOLERANCE = 1e-5  # in the objective: where one descent stops
ROUGHLY = 0.1
PLAINLY = 10  # a mode this much shallower than another holds under 1% of its probability
ITERATIONS, ROUNDS, OTHER_STARTS, MOST_TIMING_ETAS = 1000, 8, 2, 3
WORTH_THREADS = 4000  # records x parameters, below which waking a thread costs more than it saves


@contextmanager
def threaded(problem: Problem, threads: int | None) -> Iterator[core.Objective]:
    small = problem.program.dynamics.is_exact and problem.data.n_records * problem.coordinates.size < WORTH_THREADS
    helpers = 0 if small else min(thread_count(threads), problem.data.n_subjects) - 1
    with ThreadPoolExecutor(helpers or 1) as pool:
        yield core.Objective(problem.likelihood, pool, helpers)


def first_point(problem: Problem, threads: int | None, *, final: bool = True) -> core.Evaluation:
    """At the model's own values, with the coordinates scaled to suit the data.

    Each subject takes the mode that is reached from zero, as in NONMEM, unless that one is plainly the wrong one.
    """

    def at_start(source: core.Evaluation | None) -> core.Evaluation:
        with threaded(problem, threads) as objective:
            afar = _far_starts(problem) if final and not source else None
            origin = np.zeros(problem.coordinates.size)
            point = interruptibly(
                problem.likelihood, lambda: objective.evaluate(origin, source, other_starts=afar, margin=PLAINLY)
            )
        if not np.isfinite(point.value):
            explain_failure(problem.model, problem.data, int(np.isinf(point.objectives[:-1]).argmax()), fitting=True)
        return point

    point = at_start(None)
    return at_start(point) if problem.rescale(point.gradients[:-1]) else point


def with_deepest_modes(
    problem: Problem, objective: core.Objective, point: core.Evaluation, weights: Floats | None = None
) -> core.Evaluation:
    """A warm start follows one mode of each subject's etas; this looks for a deeper one from zero and from afar."""
    afar = _far_starts(problem)
    found = objective.evaluate(point.x, point, weights, other_starts=np.concatenate([0 * afar[:1], afar]))
    return found if np.isfinite(found.value) else point


def _far_starts(problem: Problem) -> Floats:
    half = np.random.default_rng(0).standard_normal((OTHER_STARTS // 2, len(problem.model.eta_names)))
    # The likelihood bends sharply wherever an event passes a sample, and may have a mode between each two bends.
    earlier_or_later = np.kron(np.eye(half.shape[1])[problem.timing_etas[:MOST_TIMING_ETAS]], [[0.5], [1.2], [2.2]])
    return np.concatenate([half, -half, earlier_or_later, -earlier_or_later])


def minimise(
    problem: Problem, objective: core.Objective, point: core.Evaluation, report: Callable[[float], None]
) -> tuple[core.Evaluation, Inspection]:
    """Descends, and starts again for as long as a saddle or the true curvature shows a way on."""
    hessian, tolerance = None, max(TOLERANCE, problem.noise)
    ends: list[tuple[core.Evaluation, Inspection]] = []
    for _ in range(ROUNDS):
        point = _descend(problem, objective, point, hessian, tolerance, report, first=not ends)
        found = inspect(problem, objective, point)
        gained = all(end.value - point.value > np.clip(0.1 * seen.gain, tolerance, ROUGHLY) for end, seen in ends)
        ends.append((point, found))
        second_chance = found.pinned_by is not None and len(ends) == 2  # the way off one spike may lead onto another
        settled = found.gain < 20 * tolerance
        if not (gained or second_chance) or (settled and found.way_down is None):
            break
        hessian = made_positive(found.curvature.hessian) if found.curvature else None
        if found.pinned_by is not None:
            point, hessian = _without_subject(objective, point, found.pinned_by, report), None
        elif found.way_down is not None:
            point = _off_the_saddle(objective, point, found.way_down)
            if point.value > ends[-1][0].value - tolerance:  # level, in truth: a ridge
                ends[-1] = ends[-1][0], replace(found, way_down=None)
                if settled:
                    break
    return min(ends, key=lambda end: end[0].value + STATIONARY * (end[1].status is Status.STALLED))


def _descend(
    problem: Problem,
    objective: core.Objective,
    point: core.Evaluation,
    hessian: Floats | None,
    tolerance: float,
    report: Callable[[float], None],
    *,
    first: bool,
) -> core.Evaluation:
    """Roughly at first, since a deeper mode of some subject's etas would waste the fine work."""
    descent, finely, several_modes = core.Descent(objective), False, False
    for attempt in range(2 * ROUNDS):
        goal, rough = tolerance if finely else ROUGHLY, first and not attempt
        accuracy, before = core.Accuracy.ROUGH if rough else core.Accuracy.SEARCH, point
        stationary = descent.run(point, None, hessian, goal, ITERATIONS, report, accuracy)
        if rough and not stationary:  # very precise data can lead it astray
            continue
        if finely and not several_modes and descent.point.value > point.value - 10 * ROUGHLY:
            return objective.evaluate(descent.point.x, descent.point)
        point, hessian = with_deepest_modes(problem, objective, descent.point), descent.hessian.copy()
        changes = abs(point.objectives - descent.point.objectives)
        change = changes[changes > STATIONARY].sum()  # the rest is roughness
        if not stationary and point.value > max(before.value - ROUGHLY, descent.point.value + ROUGHLY):
            return min(before, point, key=lambda end: end.value)  # it fell into a spike, and would again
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
