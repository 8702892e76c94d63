"""Refits that start from the full fit's modes, with a true Newton step: the subjects' Hessians there are known."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from pkcore.arrays import Floats, Mask
from pkcore.estimation.approximations.optimiser import ROUNDS, with_deepest_modes
from pkcore.estimation.approximations.rough import Correction
from pkcore.estimation.diagnosis import STATIONARY, Diagnosis, diagnose
from pkcore.estimation.hessian import Hessians, made_positive, scaled_spectrum
from pkcore.estimation.problem import Problem
from pkcore.estimation.refits import ITERATIONS, TOLERANCE, Refitter, end_of, refit_row
from pkcore.estimation.status import flat_coordinates, judge
from pkcore.kernel import core

CLEARLY_IDENTIFIED = 1e-4  # the smallest scaled eigenvalue of the gradients' outer product; below it, measure
STILL_INFORMED = 0.05  # the least share of the full data's information that a refit keeps, in any direction
NEARBY = 1.5  # in a theta's coordinate: how far the full fit's Hessians are taken to speak for a refit
BESIDE = 0.2  # squared standard errors from a bound
QUICK_RECORDS = 20_000


class WarmRefitter(Refitter):
    def __init__(
        self,
        problem: Problem,
        start: core.Evaluation,
        hessians: Hessians | None,
        unidentifiable: Mask,
        correction: Correction | None,
    ) -> None:
        """`hessians` and `unidentifiable` are the full fit's."""
        self.problem, self.start, self.hessians = problem, start, hessians
        self.unidentifiable, self.correction = unidentifiable, correction
        self.batch = 8 if problem.program.dynamics.is_exact and problem.data.n_records < QUICK_RECORDS else 1

    @classmethod
    def of(cls, problem: Problem, objective: core.Objective, start: core.Evaluation, found: Diagnosis) -> Self:
        correction = Correction.at(problem, objective, start, found.hessians.total) if found.hessians else None
        return cls(problem, start, found.hessians, found.unidentifiable, correction)

    def __reduce__(self) -> tuple[Any, ...]:
        others = self.hessians, self.unidentifiable, self.correction
        return _restored, (self.problem, self.problem.stored(self.start), *others)

    def refit(self, weights: Floats) -> Floats:
        objective = core.Objective(self.problem.likelihood)
        bfgs, rows = core.Bfgs(objective), []
        counts = np.column_stack([weights, np.ones(len(weights))])
        hessians = (
            None if self.hessians is None else made_positive(np.einsum("rs,sab->rab", counts, self.hessians.by_subject))
        )
        for i, row in enumerate(counts):
            before = objective.evaluations
            x, ofv, judged = self._descend(objective, bfgs, row, None if hessians is None else hessians[i])
            evaluations = objective.evaluations - before
            if judged:
                status = judge(True, not judged[1].any(), judged[0])
            else:
                found = diagnose(self.problem, objective, bfgs.point, weights[i])
                status, judged = found.status, (found.at_bound, found.unidentifiable)
            rows.append(refit_row(ofv, status, evaluations, x, *judged))
        return np.array(rows)

    def _descend(
        self, objective: core.Objective, bfgs: core.Bfgs, counts: Floats, hessian: Floats | None
    ) -> tuple[Floats, float, tuple[Mask, Mask] | None]:
        """On rough evaluations if those settle it, and otherwise on from there with accurate ones."""
        start = self.start
        if end := self.correction and self.correction.descend(objective, bfgs, start, counts, hessian):
            x, ofv = end
            is_settled = not self._may_reach_bound(x, bfgs.outer_product)
            if is_settled and (judged := self._judged(x, bfgs.outer_product, counts)):
                return x, ofv, judged
            start = objective.evaluate(bfgs.point.x, bfgs.point, counts[:-1], core.Accuracy.SEARCH)
            hessian = bfgs.hessian.copy()
        stationary = bfgs.run(start, counts[:-1], hessian, TOLERANCE, ITERATIONS)
        if self.problem.timing_etas:
            stationary = self._with_deepest_modes(objective, bfgs, counts, stationary)
        x, ofv = end_of(bfgs, counts, stationary)
        return x, ofv, self._judged(x, bfgs.outer_product, counts) if stationary else None

    def _may_reach_bound(self, x: Floats, outer_product: Floats) -> bool:
        """A rough descent stops too early to tell a value at its bound from one beside it."""
        products = np.array([outer_product, outer_product * self.problem.flat / BESIDE])
        at_bound, beside = flat_coordinates(self.problem, np.array([x, x]), products)[0]
        return bool((beside & ~at_bound).any())

    def _judged(self, x: Floats, outer_product: Floats, counts: Floats) -> tuple[Mask, Mask] | None:
        """What is at a bound and what is not determined, at a stationary point. None if that takes a new Hessian."""
        known = self.unidentifiable
        at_bound, flat = (mask[0] for mask in flat_coordinates(self.problem, x[None], outer_product[None]))

        def are_seen(free: Mask) -> bool:
            return bool(scaled_spectrum(outer_product, free)[0].min(initial=1) > CLEARLY_IDENTIFIED)

        if not flat.any() and are_seen(~at_bound):
            return at_bound, flat
        if (flat & ~known).any():
            return None
        # What all the subjects do not determine, some of them do not either.
        judged = at_bound & ~known, known
        if known.any() and are_seen(~(at_bound | known)):
            return judged
        # Fewer subjects than parameters never give an outer product of full rank.
        is_few = np.count_nonzero(counts[:-1]) < 2 * len(x)
        thetas = np.array([each.kind == "theta" for each in self.problem.model.estimated])
        is_near = (abs(x - self.start.x)[thetas & ~(at_bound | known)] < NEARBY).all()
        return judged if is_few and is_near and self._least_share(counts) > STILL_INFORMED else None

    def _least_share(self, counts: Floats) -> float:
        if self._shares is None:
            return 0
        return float(np.linalg.eigvalsh(np.einsum("s,sab->ab", counts, self._shares)).min(initial=1))

    @cached_property
    def _shares(self) -> Floats | None:
        """Each subject's part of the information, such that they add up to the identity."""
        if self.hessians is None:
            return None
        hessians = self.hessians.by_subject[:, ~self.unidentifiable][:, :, ~self.unidentifiable]
        scales = scaled_spectrum(hessians.sum(axis=0))[2]
        values, vectors = np.linalg.eigh(hessians / np.outer(scales, scales))
        sizes = vectors * abs(values)[:, None] @ vectors.mT
        values, vectors = np.linalg.eigh(sizes.sum(axis=0))
        root = vectors / np.sqrt(values.clip(1e-12))
        return np.asarray(root.T @ sizes @ root)

    def near(self, x: Floats, weights: Floats) -> tuple[core.Objective, core.Evaluation]:
        objective = core.Objective(self.problem.likelihood)
        return objective, objective.evaluate(x, self.start, weights)

    def _with_deepest_modes(self, objective: core.Objective, bfgs: core.Bfgs, counts: Floats, stationary: bool) -> bool:
        for _ in range(ROUNDS):
            deeper = with_deepest_modes(self.problem, objective, bfgs.point, counts[:-1])
            if deeper.value > (counts * bfgs.point.objectives).sum() - STATIONARY:
                break
            stationary = bfgs.run(deeper, counts[:-1], None, TOLERANCE, ITERATIONS)
        return stationary


def _restored(problem: Problem, point: dict[str, Floats], *others: Any) -> WarmRefitter:
    return WarmRefitter(problem, problem.restored(point), *others)
