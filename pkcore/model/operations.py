"""The operations of the expression graph, and what each means for numbers and arrays.

A condition is the number 1 or 0.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np


def _log_gamma(x: float) -> float:
    return math.lgamma(x) if x > 0 else math.nan


def _normal_cdf(x: float) -> float:
    return 0.5 * math.erfc(-x / math.sqrt(2))


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "lt": lambda a, b: np.less(a, b) * 1.0,
    "le": lambda a, b: np.less_equal(a, b) * 1.0,
    "eq": lambda a, b: np.equal(a, b) * 1.0,
    "select": lambda condition, a, b: np.where(np.not_equal(condition, 0), a, b),
    "neg": np.negative,
    "abs": np.abs,
    "trunc": np.trunc,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "acos": np.arccos,
    "atan": np.arctan,
    "normal_cdf": np.vectorize(_normal_cdf, otypes=[float]),
    "log_gamma": np.vectorize(_log_gamma, otypes=[float]),
}


def compute(op: str, *operands: Any) -> Any:
    """Invalid operands give NaN without a warning: they may lie on a branch that is not taken."""
    with np.errstate(all="ignore"):
        return OPERATIONS[op](*operands)
