"""Turns the replicated metrics of a family of measurements into expected ranges and p-values."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pkcore.arrays import Floats
from validate.checks import Measurement, Metric
from validate.results.record import Expected
from validate.statistics.calibration import SIGNIFICANCE, calibrate


@dataclass
class Reference:
    """How one measurement compares with the model's simulations."""

    expected: dict[str, Expected] = field(default_factory=dict)
    p_values: dict[str, float] = field(default_factory=dict)  # by the names of their metrics
    departure: str | None = None  # the metric that p_global comes from


class _Series(NamedTuple):
    reference: Reference
    name: str
    metric: Metric
    values: Floats


def calibrate_together(family: Sequence[tuple[Measurement, Mapping[str, Metric]]]) -> list[Reference]:
    """Each measurement's p_global is adjusted for all of them.

    Those with as many replicates as each other are compared replicate by replicate. Between such groups nothing can be
    paired, so they share the significance level equally.
    """
    references = [Reference() for _ in family]
    groups: defaultdict[int, list[_Series]] = defaultdict(list)
    for reference, (measurement, metrics) in zip(references, family, strict=True):
        for name, values in measurement.replicated.items():
            if np.isfinite(values[0]) and np.isfinite(values[1:]).any():
                groups[len(values)].append(_Series(reference, name, metrics[name], values))
    shares = max(1, sum(any(series.metric.p_value for series in group) for group in groups.values()))
    for group in groups.values():
        _calibrate_group(group, shares)
    return references


def _calibrate_group(group: Sequence[_Series], shares: int) -> None:
    calibration = calibrate(
        np.array([series.values for series in group], float),
        two_sided=np.array([series.metric.two_sided for series in group]),
        tested=np.array([series.metric.p_value is not None for series in group]),
        level=SIGNIFICANCE / shares,
    )
    for index in np.lexsort([-np.abs(calibration.score), calibration.p_adjusted]):
        reference, name, metric, _ = group[index]
        found = dict(zip(("low", "median", "high"), calibration.expected[index], strict=True))
        if metric.p_value:
            adjusted = found["p_adjusted"] = min(1.0, shares * calibration.p_adjusted[index])
            ends = zip(("chance_low", "chance_high"), calibration.chance[index], strict=True)
            found |= {end: value for end, value in ends if math.isfinite(value)}
            reference.p_values[metric.p_value] = calibration.p[index]
            if adjusted < reference.p_values.get("p_global", math.inf):
                reference.p_values["p_global"], reference.departure = adjusted, name
        reference.expected[name] = Expected(**found)
