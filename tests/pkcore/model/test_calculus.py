import numpy as np
import pytest

from pkcore.model import graph
from pkcore.model.calculus import differentiate, is_linear
from pkcore.model.graph import SOLVER_TIME, ZERO, apply, select
from pkcore.model.operations import OPERATIONS

X, K, A, B = graph.eta(0), graph.theta(0), graph.amount(0), graph.amount(1)
BINARY = ("add", "sub", "mul", "div", "pow", "min", "max", "lt", "le", "eq")


def value(expression, x):
    return graph.evaluate(expression, lambda _: x)


@pytest.mark.parametrize("op", OPERATIONS)
def test_each_slope_against_differences(op):
    first, second, x = 0.9 * X * X + 0.05, 1.1 - X, np.array([-0.8, -0.3, 0.2, 0.55, 0.9])
    if op == "select":
        expressions = [select(apply("lt", X, 0), first, second)]
    elif op in BINARY:
        expressions = [apply(op, first, second), apply(op, 0.7, second), apply(op, first, 0.7)]
    else:
        expressions = [apply(op, first), *([apply(op, X)] if op not in ("sqrt", "log", "log_gamma") else [])]
    for expression, slope in zip(expressions, differentiate(expressions, X), strict=True):
        expected = (value(expression, x + 1e-6) - value(expression, x - 1e-6)) / 2e-6
        np.testing.assert_allclose(value(slope, x), expected, 1e-7, 1e-9)  # rounding over the step is 1e-10


@pytest.mark.parametrize(
    ("expression", "x", "expected"),
    [
        (X**3, -2.0, 12),
        (X**3, 0.0, 0),
        (X**2, 0.0, 0),
        (X ** (X + 1), 0.0, 1),
        (apply("pow", 0 * X + 2, X), 0.0, np.log(2)),
    ],
    ids=["negative base", "cube at 0", "square at 0", "first power at 0", "constant base"],
)
def test_powers_at_awkward_points(expression, x, expected):
    assert value(differentiate([expression], X)[0], x) == pytest.approx(expected)


def test_what_does_not_depend_on_a_leaf_has_a_slope_of_exactly_zero():
    assert differentiate([apply("exp", K) / A, select(apply("lt", X, 0), K, A)], X) == [ZERO, ZERO]


@pytest.mark.parametrize(
    ("derivative", "linear"),
    [
        (K - apply("exp", X) * (A - B) / K, True),
        (select(K, A, -B), True),
        (A * B, False),
        (A**2, False),
        (K * A / (K + A), False),
        (K / A, False),
        (apply("max", A, 0), False),
        (apply("abs", A), False),
        (select(apply("lt", A, 1), K, 0), False),
        (select(A, K, 0), False),
        (SOLVER_TIME, False),
        (select(apply("lt", SOLVER_TIME, 1), A, B), False),
    ],
    ids=repr,
)
def test_linearity(derivative, linear):
    assert is_linear([-A, derivative]) is linear
