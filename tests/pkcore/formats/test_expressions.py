import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pkcore.errors import InputError
from pkcore.formats.expressions import parse_expression
from pkcore.model import graph


def value(text, **values):
    expression = parse_expression(text, lambda name: graph.column(name) if name in values else None, known=values)
    return float(graph.evaluate(expression, lambda leaf: values[leaf.key]))


FORMS = [
    *("({} + {})", "({} - {})", "({} * {})", "(-{} ** 2 + {})", "({} // 3 + {} % -4)", "min({}, {}, 1)"),
    *("({} < {} <= 2)", "({} >= {} != 1)", "({} in [1, {}])", "({} not in (2, {}))", "({} if a > b else {})"),
    *("({} > 0 and not {})", "({} == 1 or {} > a)"),
]
TEXTS = st.recursive(
    st.sampled_from(["a", "b", "1", "2"]),
    lambda parts: st.builds(str.format, st.sampled_from(FORMS), parts, parts),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(TEXTS, st.integers(-3, 3), st.integers(-3, 3))
def test_agrees_with_python(text, a, b):
    assert value(text, a=a, b=b) == eval(text, {"a": a, "b": b})


NAMES = "sqrt exp log log10 log2 floor ceil trunc sin cos tan asin acos atan tanh erf lgamma"


@pytest.mark.parametrize("name", NAMES.split())
def test_functions_agree_with_math(name):
    assert value(f"{name}(x)", x=0.3) == pytest.approx(getattr(math, name)(0.3), rel=1e-14)


def test_other_functions():
    assert value("expit(logit(x)) + normal_cdf(0) + abs(-pi())", x=0.3) == pytest.approx(0.8 + math.pi)


def test_conditions_are_one_or_zero():
    assert (value("a and b", a=2, b=-3), value("a or b", a=-2, b=0)) == (1, 1)


def test_lines_and_comments():
    assert value("\n  a  # first\n  + 1\n", a=2) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("wt", 'Did you mean "WT"'),
        ("WT ^ 2", r"Write \*\*"),
        ("WT = 2", "=="),
        ("WT > 1 & WT < 2", '"and"'),
        ("EXP(WT)", 'Did you mean "exp"'),
        ("log(WT, 2)", "one argument"),
        ("WT in (1)", "a list"),
        ("WT.real", "cannot be used"),
        ("open('file')", "cannot be used"),
        ("1e999", "cannot be used"),
        ("1,5", "cannot be used"),
        ("", "not an expression"),
        ("-" * 5000 + "1", "nested too deeply"),
        ("1+" * 20000 + "1", "characters"),
    ],
    ids=lambda text: text[:15],
)
def test_refusals(text, cause):
    with pytest.raises(InputError, match=cause):
        value(text, WT=1)
