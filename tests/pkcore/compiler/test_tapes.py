"""The register machine against NumPy, wherever the compiler puts an expression."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import gammaln, ndtr

from pkcore import Model, predict, read_data
from pkcore.model import graph
from pkcore.model.graph import ZERO, apply, column, select
from pkcore.model.operations import OPERATIONS
from pkcore.model.parameters import Block, Theta

UNARY = {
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
    "normal_cdf": ndtr,
    "log_gamma": lambda x: np.where(x > 0, gammaln(x), np.nan),
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
}
NUMPY = UNARY | BINARY | {"select": lambda condition, a, b: np.where(condition != 0, a, b)}
VALUES = [0, 1, -1, 2, 3, 0.5, -0.3, -2.7, 1e-8, 1e-300, 25.5, -30, 650, 720, -800, 1e17, np.inf, -np.inf, np.nan]
MODEL = Model("tape", (Theta("t", 1.25),), (Block(("a", "b", "c"), tuple(map(tuple, np.eye(3)))),), (), ZERO)


@pytest.mark.parametrize("op", OPERATIONS)
def test_each_operation_in_the_kernel_and_on_the_data(op):
    count = 1 if op in UNARY else 2 if op in BINARY else 3
    a, b = (grid.ravel() for grid in np.meshgrid(VALUES, VALUES))
    operands = [a, b, b[::-1]]
    data = read_data(MODEL, pd.DataFrame({"ID": np.arange(len(a)), "DV": 0}))
    data = data.with_columns(**dict(zip("ABC", operands, strict=True)))
    outputs = {"kernel": apply(op, *map(graph.eta, range(count))), "data": apply(op, *map(column, "ABC"[:count]))}
    found = predict(MODEL, data, outputs, etas=np.column_stack(operands))
    with np.errstate(all="ignore"):
        expected = NUMPY[op](*operands[:count]).astype(float)
    for place in outputs:
        # Vector libraries are good to 4 units in the last place; a normal tail squares its argument's rounding.
        np.testing.assert_allclose(found[place], expected, 1e-12 if op == "normal_cdf" else 2e-15, err_msg=place)


RANDOM = np.random.default_rng(0)
SUBJECT = np.repeat(np.arange(3), 4)
FRAME = pd.DataFrame(
    {
        "ID": SUBJECT,
        "DV": 0,
        "MDV": np.tile([1, 0, 0, 1], 3),
        "SAME": 3,
        "OWN": SUBJECT,
        "FLAG": RANDOM.integers(0, 2, 12),
        "EACH": RANDOM.integers(-8, 8, 12) / 4,
    }
)
ETAS = RANDOM.integers(-8, 8, (3, 3)) / 4
LEAVES = [
    *((graph.eta(k), ETAS[SUBJECT, k]) for k in range(3)),
    *((column(name), FRAME[name].to_numpy(float)) for name in ("SAME", "OWN", "FLAG", "EACH")),
    *((graph.constant(value), np.full(12, float(value))) for value in (0, 1, 2, -0.5)),
    (graph.theta(0), np.full(12, 1.25)),
]
STEPS = st.tuples(
    st.sampled_from(["add", "add", "mul", "mul", "sub", "neg", "min", "max", "lt", "eq", "select", "select", "abs"]),
    st.lists(st.integers(0, 1000), min_size=3, max_size=3),
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(STEPS, min_size=8, max_size=25))
def test_random_graphs_survive_folding_hoisting_and_the_reuse_of_registers(steps):
    nodes = list(LEAVES)
    for op, picks in steps:
        picks = picks[: 1 if op in UNARY else 2 if op in BINARY else 3]
        expressions, values = zip(*(nodes[-1 - pick % len(nodes)] for pick in picks), strict=True)
        value = NUMPY[op](*values).astype(float)
        if (abs(value) < 2**12).all() and not (value * 2**12 % 1).any():  # so that nothing is ever rounded
            nodes.append((apply(op, *expressions), value))
    wanted = {str(i): node for i, node in enumerate(nodes[::-3])}
    found = predict(MODEL, FRAME, {name: expression for name, (expression, _) in wanted.items()}, etas=ETAS)
    for name, (expression, value) in wanted.items():
        np.testing.assert_array_equal(found[name], value, repr(expression))


def test_a_branch_that_is_not_taken_may_be_nan():
    guarded = select(apply("lt", 0, graph.eta(0) * column("EACH")), apply("log", graph.eta(0) * column("EACH")), 7)
    product = ETAS[SUBJECT, 0] * FRAME["EACH"].to_numpy()
    expected = np.log(product, out=np.full(12, 7.0), where=product > 0)
    np.testing.assert_allclose(predict(MODEL, FRAME, {"y": guarded}, etas=ETAS)["y"], expected, 2e-15)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(*[st.integers(0, 1000)] * 4), min_size=2, max_size=8))
def test_a_function_is_left_out_only_where_no_branch_needs_it(steps):
    conditions = [(apply("lt", 0, leaf), value > 0) for leaf, value in LEAVES[:7]]
    nodes = [(leaf + graph.eta(0), value + ETAS[SUBJECT, 0]) for leaf, value in LEAVES[:7]]
    for which, *picks in steps:
        condition, holds = conditions[which % len(conditions)]
        (a, of_a), (b, of_b), (c, of_c) = (nodes[-1 - pick % len(nodes)] for pick in picks)
        nodes.append((apply("sin", a), np.sin(of_a)))
        nodes.append(
            (select(condition, nodes[-1][0] + b, apply("cos", c)), np.where(holds, np.sin(of_a) + of_b, np.cos(of_c)))
        )
        conditions.append((apply("lt", 0.123, nodes[-1][0]), nodes[-1][1] > 0.123))
    found = predict(MODEL, FRAME, {"last": nodes[-1][0], "earlier": nodes[-3][0]}, etas=ETAS)
    np.testing.assert_allclose([found["last"], found["earlier"]], [nodes[-1][1], nodes[-3][1]], atol=1e-13)


def test_carried_variables_all_move_at_once_and_start_at_zero():
    first, second = graph.previous("first"), graph.previous("second")
    carried = {"first": second, "second": first + second + column("SAME"), "third": first}
    model = Model("carry", (), (), (), graph.previous("third") + 100 * second, carried=carried)
    assert predict(model, FRAME)["PRED"].tolist() == [0, 300, 600, 1203] * 3
