"""Turns the replicated metrics of a family of measurements into expected ranges and p-values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from validate.checks import Measurement, Metric
from validate.results.record import Expected
from validate.statistics.calibration import calibrate


@dataclass
class Reference:
    """How one measurement compares with the model's simulations."""

    expected: dict[str, Expected] = field(default_factory=dict)
    p_values: dict[str, float] = field(default_factory=dict)  # by the names of their metrics
    departure: str | None = None  # the metric that p_global comes from


def calibrate_together(family: Sequence[tuple[Measurement, Mapping[str, Metric]]]) -> list[Reference]:
    """The measurements must come from the same replicates. Each one's p_global is adjusted for all of them."""
    references = [Reference() for _ in family]
    series = [
        (reference, name, metrics[name], values)
        for reference, (measurement, metrics) in zip(references, family, strict=True)
        for name, values in measurement.replicated.items()
        if np.isfinite(values[0]) and np.isfinite(values[1:]).any()
    ]
    if not series:
        return references
    calibration = calibrate(
        np.array([values for *_, values in series]),
        two_sided=np.array([metric.two_sided for _, _, metric, _ in series]),
        tested=np.array([metric.p_value is not None for _, _, metric, _ in series]),
    )
    for index in np.lexsort([calibration.p, calibration.p_adjusted]):
        reference, name, metric, _ = series[index]
        low, median, high = calibration.expected[index]
        adjusted = calibration.p_adjusted[index] if metric.p_value else None
        reference.expected[name] = Expected(low=low, median=median, high=high, p_adjusted=adjusted)
        if metric.p_value:
            reference.p_values[metric.p_value] = calibration.p[index]
            reference.p_values.setdefault("p_global", calibration.p_adjusted[index])
            reference.departure = reference.departure or name
    return references
