"""Trend lines through scattered points."""

import numpy as np

from pkcore.arrays import Floats


def loess(x: Floats, y: Floats, span: float = 2 / 3, points: int = 40) -> tuple[Floats, Floats]:
    """Local straight lines with tricube weights (Cleveland, JASA 1979;74:829-36), at quantiles of x.

    Each line rests on the nearest `span` of the points. Points that are not finite are passed over.
    """
    finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[finite], y[finite]
    if len(x) < 5:
        return np.empty(0), np.empty(0)
    grid = np.unique(np.quantile(x, np.linspace(0, 1, points), method="nearest"))
    offsets = x - grid[:, None]
    nearest = max(int(span * len(x)), 2) - 1
    distances = np.abs(offsets)
    reach = np.partition(distances, nearest, axis=1)[:, nearest, None]
    weights = _cubed(1 - _cubed(np.minimum(distances / np.maximum(reach, 1e-100), 1)))
    weights /= weights.sum(axis=1, keepdims=True)
    centre = (weights * offsets).sum(axis=1)
    offsets -= centre[:, None]
    spread = (weights * offsets**2).sum(axis=1)
    slope = np.divide((weights * offsets) @ y, spread, out=np.zeros_like(spread), where=spread > 0)
    return grid, weights @ y - slope * centre


def _cubed(values: Floats) -> Floats:
    return values * values * values  # many times as fast as a power
