"""Checks what a caller passes, and says what is wrong with it."""

import math
from collections.abc import Mapping
from enum import Enum

import numpy as np
from numpy.typing import ArrayLike

from pkcore.arrays import Floats, Mask
from pkcore.errors import InputError


class Range(Enum):
    FINITE = "finite"
    NOT_NEGATIVE = "finite and not negative"
    POSITIVE = "finite and positive"

    def holds(self, values: Floats) -> Mask:
        if self is Range.FINITE:
            return np.isfinite(values)
        return (values < math.inf) & (values > 0 if self is Range.POSITIVE else values >= 0)


def floats(name: str, value: ArrayLike) -> Floats:
    """What is masked becomes NaN. Text, truth values, dates and complex numbers are refused, not converted."""
    try:
        array = np.asanyarray(value)
    except ValueError:
        raise InputError(f"{name} must be numbers in a regular array, but its rows differ in length") from None
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name} must be a number or an array of numbers, not {value!r:.60}")
    if type(array) is not np.ndarray:
        array = np.ma.filled(array.astype(float), np.nan)
    return np.asarray(array, float)


def numbers(name: str, value: ArrayLike, allowed: Range) -> Floats:
    array = floats(name, value)
    holds = allowed.holds(array)
    if not holds.all():
        first = int(holds.argmin())
        raise InputError(f"{name} must be {allowed.value}, but is {array.flat[first]:g}{place(first, array.shape)}")
    return array


def number(name: str, value: float, allowed: Range) -> float:
    array = numbers(name, value, allowed)
    if array.ndim:
        raise InputError(f"{name} must be one number, not an array: only parameters and dose amounts broadcast")
    return float(array)


def common_shape(arrays: Mapping[str, Floats]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*{array.shape for array in arrays.values()})
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise InputError(f"these shapes do not broadcast: {shapes}. For every combination, add an axis.") from None


def place(flat_index: int, shape: tuple[int, ...]) -> str:
    return f" at index {[int(i) for i in np.unravel_index(flat_index, shape)]}" if shape else ""
