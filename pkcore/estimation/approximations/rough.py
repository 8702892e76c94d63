"""Descents on rough evaluations of an ODE model, which have a loose tolerance and half the stencil.

What those get wrong changes slowly with the parameters. So it is measured at one point, and added back everywhere.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pkcore.arrays import Floats
from pkcore.estimation.problem import Problem
from pkcore.kernel import core

MOST_BIAS = 0.1  # the gain that the uncorrected gradients would promise; beyond it, they are not to be trusted
ITERATIONS, ITERATIONS_EACH = 20, 1  # and for each coordinate: a descent that needs longer is lost in noise
TOLERANCE, TOLERANCE_EACH = 3e-3, 3e-4  # the gain of the last step, which is taken on trust; or for each coordinate
LONGEST_STEP = 0.3  # of that step, in any theta's coordinate. A variance may be on its way to zero


@dataclass(frozen=True, eq=False)
class Correction:
    terms: Floats  # for each subject and the prior: an accurate evaluation less a rough one, as a constant and slopes
    n_thetas: int  # that are estimated

    @classmethod
    def at(cls, problem: Problem, objective: core.Objective, point: core.Evaluation, hessian: Floats) -> Self | None:
        """None if rough evaluations will not do, or save nothing."""
        if problem.timing_etas or problem.program.dynamics.is_exact:
            return None
        objective.correction[:] = 0
        rough = objective.evaluate(point.x, point, None, core.Accuracy.CORRECTED)
        slopes = point.gradients - rough.gradients
        if not (np.isfinite(rough.value) and (slopes**2 / abs(hessian.diagonal()).clip(1)).sum() / 2 < MOST_BIAS):
            return None
        terms = np.column_stack([point.objectives - rough.objectives - (slopes * point.x).sum(axis=1), slopes])
        return cls(terms, sum(each.kind == "theta" for each in problem.model.estimated))

    def descend(
        self, objective: core.Objective, bfgs: core.Bfgs, start: core.Evaluation, counts: Floats, hessian: Floats | None
    ) -> tuple[Floats, float] | None:
        """The minimum and its objective, if it finds one. `counts` are the subjects' weights, and last the prior's."""
        objective.correction[:] = np.einsum("s,sa->a", counts, self.terms)
        iterations = ITERATIONS + ITERATIONS_EACH * len(start.x)
        tolerance = max(TOLERANCE, TOLERANCE_EACH * len(start.x))
        if not bfgs.run(start, counts[:-1], hessian, tolerance, iterations, None, core.Accuracy.CORRECTED):
            return None
        share = LONGEST_STEP / abs(bfgs.step[: self.n_thetas]).max(initial=LONGEST_STEP)
        return bfgs.point.x + share * bfgs.step, (counts * bfgs.point.objectives).sum() - share * bfgs.gain
