"""Bayesian forecasts of each subject's later observations from the earlier ones."""

import numpy as np

import pkcore
from pkcore.arrays import Floats
from validate.study.case import Case
from validate.study.memo import once


@once
def forecasts(case: Case, known: int, /) -> Floats:
    """On the scale of DV, from all analytes at each subject's first `known` sampling times. NaN at those times."""
    data, threads = case.data, case.study.threads
    visit = np.cumsum(np.diff(case.column("TIME"), prepend=np.nan) != 0)
    later = visit - visit[np.searchsorted(case.subject, case.subject)] >= known
    missing = data.columns["MDV"].copy()
    missing[np.flatnonzero(data.observed)[later]] = 1
    with case.track("Forecasting"):
        earlier = pkcore.evaluate(case.model, data.with_columns(MDV=missing), threads=threads)
    predicted = pkcore.predict(
        case.model, data, etas=earlier.etas, subpopulation=earlier.subpopulation, threads=threads
    )
    return np.where(later, predicted["PRED"][data.observed], np.nan)
