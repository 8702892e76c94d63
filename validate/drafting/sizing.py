"""Cuts a draft's counts down to a time that a user will wait, from one quick measurement."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

import pkcore
from pkcore.errors import PkError
from pkcore.threads import thread_count
from validate.checks.jackknife import ALL_EXACT
from validate.drafting.plan import Entry
from validate.study.case import Case
from validate.wording import count

BUDGET = 400  # seconds on two cores, however many there are, so that more of them only make a draft run sooner
EXACT_FIT = 100  # evaluations
TIMED_SUBJECTS = 16
AROUND = 10  # seconds for starting, for the quick checks, and for the report
_CUTS: tuple[tuple[str, dict[str, Any]], ...] = (  # in the order in which they are made: what is lost least comes first
    ("convergence", {"exact_fit": False}),
    ("sensitivity", {"repeats": 4}),
    ("parameter_error", {"simulations": 100}),
    ("jackknife", {"covariance_ratios": False}),
    ("convergence", {"starts": 2}),
    ("sensitivity", {"repeats": 2}),
    ("jackknife", {"groups": 20}),
    ("bootstrap", {"samples": 1000, "exact_samples": 40}),
    ("cross_validation", {"standard_errors": False}),
    ("bootstrap", {"samples": 1000, "exact_samples": 10}),
    ("jackknife", {"groups": 8}),
    ("sensitivity", {"repeats": 1}),
    ("convergence", {"starts": 1}),
    ("bootstrap", {"samples": 1000, "exact_samples": 5}),
)


@dataclass(frozen=True)
class Costs:
    """In seconds of one core. Each is a multiple of an evaluation, as on the public runs, and may be off threefold."""

    evaluation: float
    subjects: int
    parameters: int
    is_sampled: bool

    @classmethod
    def of(cls, case: Case) -> Self:
        subjects = np.flatnonzero(case.data.has_observations)
        timed = subjects[np.unique(np.linspace(0, len(subjects) - 1, TIMED_SUBJECTS).astype(int))]

        def seconds(some: Sequence[int]) -> float:
            data, began = case.data.take(some), time.process_time()
            pkcore.evaluate(case.model, data, threads=1)
            return time.process_time() - began

        try:
            seconds(timed[:1].tolist())  # for the imports
            # Compiling the model costs the same for any number of subjects.
            each = (seconds(timed.tolist()) - seconds(timed[:1].tolist())) / max(len(timed) - 1, 1)
        except PkError:
            each = 0
        is_sampled = bool(case.model.estimation and case.model.estimation.method == "exact")
        return cls(max(each, 0) * len(subjects), len(subjects), len(case.model.estimated), is_sampled)

    def of_entry(self, entry: Entry) -> float:
        keys, hessian = entry.keys, self.parameters / 6
        refit, fit = 0.3 + 0.7 * self.parameters / self.subjects, (1 + self.parameters / 8) * (1 + self.is_sampled)
        deletions, folds = keys.get("groups", self.subjects), keys.get("folds", 0)
        evaluations = {
            "convergence": keys.get("starts", 5) * fit + 2 * (fit + hessian) + keys.get("exact_fit", True) * EXACT_FIT,
            "parameter_error": keys.get("simulations", 200) * (0.5 if self.is_sampled else 0.05),
            "bootstrap": keys.get("exact_samples", keys.get("samples", 0)) * refit,
            "jackknife": deletions * refit / 2
            + keys.get("covariance_ratios", True) * hessian * (deletions if deletions <= ALL_EXACT else 6),
            "cross_validation": folds * (refit + keys.get("standard_errors", True) * (1 + hessian)),
            "sensitivity": keys.get("repeats", 0) * (fit + hessian),
            **dict.fromkeys(
                ("missing_covariates", "time_dependence", "missing_variability", "residual_model"), 2 * fit
            ),
        }
        return 0 if entry.left_out else float(self.evaluation * evaluations.get(entry.kind, 0.5))


def sized(entries: Sequence[Entry], costs: Costs) -> tuple[list[Entry], float]:
    """With the seconds that they should take on this machine."""
    kept = list(entries)
    for kind, keys in _CUTS:
        if sum(map(costs.of_entry, kept)) <= 2 * BUDGET:
            break
        cuts = [replace(each, keys=each.keys | keys) if each.kind == kind else each for each in kept]
        kept = [min(pair, key=costs.of_entry) for pair in zip(kept, cuts, strict=True)]
    return kept, AROUND + sum(map(costs.of_entry, kept)) / thread_count(None)


def duration(seconds: float) -> str:
    if seconds < 45:
        return "under a minute"
    return (
        f"about {count(max(1, round(seconds / 60)), 'minute')}"
        if seconds < 5400
        else f"about {seconds / 3600:.0f} hours"
    )
