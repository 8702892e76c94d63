"""The terms that stand for a covariate in an extension."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pkcore.arrays import Floats
from validate.study.covariates import Covariate
from validate.study.design import latest_dose
from validate.study.extensions.rewriting import centred
from validate.study.observations import Observations

LEAST_SUBJECTS = 3  # in a category


@dataclass(frozen=True, eq=False)
class Term:
    column: str
    name: str
    values: Floats  # on each record, centred
    span: float  # between the values whose difference gives the effect


def terms(covariate: Covariate, observations: Observations) -> Iterator[Term]:
    """One for each category. For a measure, its logarithm; and the square of that if the model reads it already."""
    data, name, values = observations.data, covariate.name, covariate.values
    if covariate.levels:
        yield from _categories(covariate, observations)
        return
    known = values[data.observed][~np.isnan(values[data.observed])]
    known = np.append(known, covariate.at_first[~np.isnan(covariate.at_first)])
    if known.min() >= 0 and known[known > 0].min() > 0.1 * np.median(known) > 0:  # so that a zero is a blank
        values, known = np.log(np.where(values > 0, values, np.nan)), np.log(known[known > 0])
    low, high = np.quantile(known, [0.05, 0.95])
    if high > low:
        scaled = centred(values.clip(2 * low - high, 2 * high - low), data) / (high - low)
        yield Term(name, name, scaled, 1)
        if name in observations.covariates:
            yield Term(name, f"the shape of {name}'s effect", centred(scaled**2, data), 0.25)


def _categories(covariate: Covariate, observations: Observations) -> Iterator[Term]:
    data, values = observations.data, covariate.values
    sizes = [len(np.unique(observations.subject[values[data.observed] == k])) for k in range(len(covariate.levels))]
    chosen = [k for k in np.argsort(sizes, kind="stable").tolist() if sizes[k] >= LEAST_SUBJECTS]
    for k in chosen if len(sizes) > 2 else chosen[:-1]:
        inside = centred(np.where(np.isnan(values), np.nan, values == k), data)
        yield Term(covariate.name, f"{covariate.name} = {covariate.levels[k]}", inside, 1)


def dose_terms(observations: Observations) -> Iterator[Term]:
    """The latest dose is known before the observations that follow it, so adapted doses do no harm."""
    data, doses = observations.data, latest_dose(observations.data)
    sizes = np.log(np.where(doses > 0, doses, np.nan))
    if np.isfinite(given := sizes[data.observed]).any() and (span := np.ptp(np.nanquantile(given, [0.05, 0.95]))) > 0.2:
        yield Term("dose", "the dose", centred(sizes, data) / span, 1)
