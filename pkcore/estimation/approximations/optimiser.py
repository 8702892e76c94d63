"""The outer optimiser: BFGS, restarted for as long as a deeper mode or the true Hessian shows a way on."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pkcore.arrays import Floats
from pkcore.estimation.approximations.rough import Correction
from pkcore.estimation.diagnosis import STATIONARY, Diagnosis, diagnose
from pkcore.estimation.hessian import made_positive
from pkcore.estimation.problem import Problem
from pkcore.estimation.status import Status
from pkcore.kernel import core
from pkcore.simulation.failures import explain_failure
from pkcore.threads import interruptibly

TOLERANCE = 1e-5  # in the objective: where one run of BFGS stops
ROUGHLY = 0.1  # where a rough one does
SLIGHT = 1.0  # a change in the objective so small that no subject is likely to have gained or lost a mode
SETTLED = 20  # times the tolerance: the Newton gain below which a restart is not worth making
WORTH_A_ROUND = 0.1  # the share of its promised gain that a restart must deliver, if there is to be another
TIMING_STARTS = (0.5, 1.2, 2.2)  # standard deviations, on either side, of an eta that moves an event
PLAINLY = 10  # a mode this much shallower than another holds under 1% of its probability
ITERATIONS, ROUNDS, OTHER_STARTS, MOST_TIMING_ETAS = 1000, 8, 2, 3


def first_point(problem: Problem, threads: int | None, *, final: bool = True) -> core.Evaluation:
    """At the model's own values, with the coordinates scaled to suit the data.

    Each subject takes the mode that is reached from zero, as in NONMEM, unless that one is plainly the wrong one.
    """
    is_quick = problem.estimation.is_quick

    def at_start(source: core.Evaluation | None) -> core.Evaluation:
        with problem.objective(threads) as objective:
            afar = far_starts(problem) if final and not source and (problem.timing_etas or not is_quick) else None
            accuracy = core.Accuracy.ROUGH if is_quick and not problem.coordinates.size else core.Accuracy.FINAL
            origin = np.zeros(problem.coordinates.size)
            point = interruptibly(
                problem.likelihood, lambda: objective.evaluate(origin, source, None, accuracy, afar, PLAINLY)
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
    afar = far_starts(problem)
    found = objective.evaluate(point.x, point, weights, other_starts=np.concatenate([0 * afar[:1], afar]))
    return found if np.isfinite(found.value) else point


def far_starts(problem: Problem) -> Floats:
    half = np.random.default_rng(0).standard_normal((OTHER_STARTS // 2, len(problem.model.eta_names)))
    # The likelihood bends sharply wherever an event passes a sample, and may have a mode between each two bends.
    earlier_or_later = np.kron(
        np.eye(half.shape[1])[problem.timing_etas[:MOST_TIMING_ETAS]], np.c_[list(TIMING_STARTS)]
    )
    return np.concatenate([half, -half, earlier_or_later, -earlier_or_later])


def minimise(
    problem: Problem, objective: core.Objective, point: core.Evaluation, report: Callable[[float], None]
) -> tuple[core.Evaluation, Diagnosis]:
    """Descends, and starts again for as long as a saddle or the true Hessian shows a way on."""
    hessian, tolerance = None, max(TOLERANCE, problem.likelihood.noise)
    ends: list[tuple[core.Evaluation, Diagnosis]] = []
    for _ in range(ROUNDS):
        point = _descend(problem, objective, point, hessian, tolerance, report, first=not ends)
        found = diagnose(problem, objective, point)
        gained = all(
            end.value - point.value > np.clip(WORTH_A_ROUND * seen.gain, tolerance, ROUGHLY) for end, seen in ends
        )
        ends.append((point, found))
        second_chance = found.pinned_by is not None and len(ends) == 2  # the way off one spike may lead onto another
        settled = found.gain < SETTLED * tolerance
        if not (gained or second_chance) or (settled and found.way_down is None):
            break
        hessian = made_positive(found.hessians.total) if found.hessians else None
        if found.pinned_by is not None:
            point, hessian = _without_subject(objective, point, found.pinned_by, report), None
        elif found.way_down is not None:
            point = _off_the_saddle(objective, point, found.way_down)
            if point.value > ends[-1][0].value - tolerance:  # level, in truth: a ridge
                ends[-1] = ends[-1][0], replace(found, way_down=None)
                if settled:
                    break
    return min(ends, key=lambda end: end[0].value + STATIONARY * (end[1].status is Status.STALLED))


def minimise_quickly(
    problem: Problem, objective: core.Objective, point: core.Evaluation, report: Callable[[float], None]
) -> core.Evaluation | None:
    """With no Hessian, and no search for other modes. None where rough evaluations will not do."""
    bfgs = core.Bfgs(objective)
    if problem.timing_etas or not bfgs.run(point, None, None, ROUGHLY, ITERATIONS, report, core.Accuracy.ROUGH):
        return None
    point, hessian = objective.evaluate(bfgs.point.x, bfgs.point, None, core.Accuracy.SEARCH), bfgs.hessian.copy()
    correction = Correction.at(problem, objective, point, hessian) if np.isfinite(point.value) else None
    end = correction and correction.descend(objective, bfgs, point, np.ones(len(point.objectives)), hessian)
    found = end and objective.evaluate(end[0], bfgs.point, None, core.Accuracy.SEARCH)
    return found if found and found.value < point.value + STATIONARY else None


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
    bfgs, finely, several_modes = core.Bfgs(objective), False, False
    for attempt in range(2 * ROUNDS):
        goal, rough = tolerance if finely else ROUGHLY, first and not attempt
        accuracy, before = core.Accuracy.ROUGH if rough else core.Accuracy.SEARCH, point
        stationary = bfgs.run(point, None, hessian, goal, ITERATIONS, report, accuracy)
        if rough and not stationary:  # very precise data can lead it astray
            continue
        if finely and not several_modes and bfgs.point.value > point.value - SLIGHT:
            return objective.evaluate(bfgs.point.x, bfgs.point)
        point, hessian = with_deepest_modes(problem, objective, bfgs.point), bfgs.hessian.copy()
        changes = abs(point.objectives - bfgs.point.objectives)
        change = float(changes[changes > STATIONARY].sum())  # the rest is roughness
        if not stationary and point.value > max(before.value - ROUGHLY, bfgs.point.value + ROUGHLY):
            return min(before, point, key=lambda end: end.value)  # it fell into a spike, and would again
        if finely and change < STATIONARY:
            break
        finely, several_modes = change < SLIGHT, several_modes or change > STATIONARY
    return point


def _without_subject(
    objective: core.Objective, point: core.Evaluation, subject: int, report: Callable[[float], None]
) -> core.Evaluation:
    """A fresh start, where the others would be without the subject whose objective has a spike or a cliff."""
    bfgs = core.Bfgs(objective)
    bfgs.run(point, 1.0 * (np.arange(len(point.etas)) != subject), None, STATIONARY, ITERATIONS, report)
    moved = objective.evaluate(bfgs.point.x)
    return moved if np.isfinite(moved.value) else point


def _off_the_saddle(objective: core.Objective, point: core.Evaluation, direction: Floats) -> core.Evaluation:
    direction = direction / max(1, abs(direction).max())
    tried = [objective.evaluate(point.x + length * direction, point) for length in (1, -1, 0.2, -0.2)]
    return min([point, *tried], key=lambda candidate: candidate.value)
