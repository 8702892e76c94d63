import math

import pytest

from pkcore.model import graph
from pkcore.model.graph import ONE, ZERO, apply, constant, select

X, Y = graph.eta(0), graph.theta(0)


def test_equal_expressions_are_one_object_and_others_are_not():
    assert X * Y + 2 is graph.eta(0) * graph.theta(0) + 2.0
    assert graph.omega(0, 1) is graph.omega(1, 0)
    assert X - Y is not Y - X
    assert constant(0.1 + 0.2) is not constant(0.3)


def test_constants_fold_and_a_branch_not_taken_may_be_invalid():
    assert apply("exp", 0) is ONE
    assert constant(-0.0) is ZERO
    assert math.isnan(apply("log", -1).key)
    assert select(apply("lt", 1, 2), X, apply("log", -1)) is X


def test_substitution_is_simultaneous():
    assert graph.substitute(X - 2 * Y, {X: Y, Y: X}) is Y - 2 * X


def test_a_graph_may_be_deeper_than_the_stack():
    deep = X
    for _ in range(5000):
        deep = deep + Y
    assert graph.evaluate(graph.substitute(deep, {Y: ONE}), lambda _: 0.5) == pytest.approx(5000.5)
