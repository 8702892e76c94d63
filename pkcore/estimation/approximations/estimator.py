"""The approximations as an estimator. The kernel tells them apart, by the problem's method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from pkcore.arrays import Floats
from pkcore.estimation.approximations.optimiser import first_point, minimise, minimise_quickly
from pkcore.estimation.approximations.refitter import WarmRefitter
from pkcore.estimation.diagnosis import Diagnosis, diagnose
from pkcore.estimation.estimator import Estimator
from pkcore.estimation.problem import Problem
from pkcore.kernel import core
from pkcore.threads import Progress, interruptibly


@dataclass(eq=False)
class Approximation(Estimator):
    problem: Problem
    point: core.Evaluation
    threads: int | None
    evaluations: int = 1

    @classmethod
    def evaluate(cls, problem: Problem, threads: int | None) -> Self:
        return cls(problem, first_point(problem, threads), threads)

    @classmethod
    def estimate(cls, problem: Problem, threads: int | None, progress: Progress | None) -> Self:
        start = first_point(problem, threads, final=False)
        with problem.objective(threads) as objective:

            def report(_: float) -> None:
                if progress:
                    progress(objective.evaluations, objective.evaluations + 3 * len(start.x))

            if problem.estimation.is_quick and not problem.program.dynamics.is_exact:
                found = interruptibly(problem.likelihood, lambda: minimise_quickly(problem, objective, start, report))
                if found:
                    return cls(problem, found, threads, objective.evaluations + 1)
            point, diagnosis = interruptibly(problem.likelihood, lambda: minimise(problem, objective, start, report))
        estimator = cls(problem, point, threads, objective.evaluations + 1)
        estimator.diagnosis = diagnosis
        return estimator

    @cached_property
    def diagnosis(self) -> Diagnosis:
        with self.problem.objective(self.threads) as objective:
            return interruptibly(self.problem.likelihood, lambda: diagnose(self.problem, objective, self.point))

    @cached_property
    def etas(self) -> Floats:
        """The conditional modes. FO has none of its own, so they are found afterwards, as POSTHOC does."""
        problem = self.problem
        if problem.estimation.method != "FO":
            return self.point.etas
        model = problem.model.with_estimates(problem.estimates(self.point.x))
        return first_point(Problem(model, problem.data, replace(problem.estimation, method="FOCE")), self.threads).etas

    def objective_function(self) -> Callable[[Floats], float]:
        objective = core.Objective(self.problem.likelihood)
        return lambda x: objective.evaluate(x, self.point, with_gradient=False).value

    def refitter(self) -> WarmRefitter:
        return self._refitter

    @cached_property
    def _refitter(self) -> WarmRefitter:
        problem, found = self.problem, self.diagnosis
        with problem.objective(self.threads) as objective:
            return interruptibly(problem.likelihood, lambda: WarmRefitter.of(problem, objective, self.point, found))
