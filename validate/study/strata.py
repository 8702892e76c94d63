"""Divides the observations of a data set into the strata that a suite defines."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise, product

import numpy as np

import pkcore
from pkcore.arrays import Floats, Mask
from validate.study.conditions import categories, observed_values
from validate.suite.schema import StrataSettings
from validate.suite.source import Source

MOST_VALUES = 20  # a column with more distinct values than this needs breaks

Strata = dict[str, Mask]  # by label; over the observations


def divide(
    name: str, settings: StrataSettings, data: pkcore.Dataset, source: Source, labels: Mapping[str, str]
) -> Strata:
    """`labels` are those of the column's categories."""
    strata: Strata
    if settings.column is None:
        strata = {
            label: observed_values(condition, data, source, "strata", name, "groups", label) != 0
            for label, condition in (settings.groups or {}).items()
        }
    else:
        if (other := data.others.get(settings.column.upper())) is not None:
            values = other[data.observed]
        else:
            values = observed_values(settings.column, data, source, "strata", name, "column")
        if settings.breaks and values.dtype == object:
            raise source.error(
                f"{settings.column} is text, so it takes no breaks. Remove them.", "strata", name, "breaks"
            )
        if settings.breaks:
            strata = dict(_intervals(values, settings.breaks))
            strata = dict(zip(settings.labels or strata, strata.values(), strict=True))
        elif len(distinct := np.unique(values)) <= MOST_VALUES:
            strata = categories(values, labels)
        else:
            cause = f"{settings.column} has {len(distinct)} distinct values in {data.source}. Give breaks."
            raise source.error(cause, "strata", name, "column")
    return {f"{name}={label}": mask for label, mask in strata.items()}


def _intervals(values: Floats, breaks: Sequence[float]) -> Iterator[tuple[str, Mask]]:
    """Each includes its lower break; the last includes its upper one too."""
    for low, high in pairwise(breaks):
        if high == breaks[-1]:
            yield f"{low:.15g} to {high:.15g}", (low <= values) & (values <= high)
        else:
            yield f"{low:.15g} to <{high:.15g}", (low <= values) & (values < high)


def cross(factors: Sequence[Strata]) -> Strata:
    return {
        crossed_label(label for label, _ in chosen): np.logical_and.reduce([mask for _, mask in chosen])
        for chosen in product(*(factor.items() for factor in factors))
    }


def crossed_label(labels: Iterable[str]) -> str:
    return ", ".join(labels)
