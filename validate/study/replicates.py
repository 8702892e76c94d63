"""Empirical Bayes estimates in simulated data, to set beside those in the real data."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import pkcore
from pkcore.arrays import Floats
from validate.study.case import Case
from validate.study.censoring import recorded

RECORDS_AT_ONCE = 50_000


def evaluate_replicates(case: Case, values: Floats) -> Iterator[pkcore.Fit]:
    """`values` has a column of DV for each replicate. Each fit holds several replicates, one after another."""
    model = case.model
    frozen = replace(  # with nothing to estimate, no gradient is worked out
        model,
        thetas=tuple(replace(theta, fixed=True) for theta in model.thetas),
        omega=tuple(replace(block, fixed=True) for block in model.omega),
        sigma=tuple(replace(block, fixed=True) for block in model.sigma),
    )
    size = max(1, RECORDS_AT_ONCE // case.data.n_records)
    with case.track("Estimating etas in simulated data") as progress:
        for first in range(0, values.shape[1], size):
            data = pkcore.concatenate(recorded(case, dv) for dv in np.transpose(values)[first : first + size])
            yield pkcore.evaluate(frozen, data, threads=case.study.threads)
            if progress:
                progress(min(first + size, values.shape[1]), values.shape[1])
