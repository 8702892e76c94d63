import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from pkcore.model.graph import eta, theta

# FORTRAN and Python agree on the precedence of these operators, so Python is the independent answer.
ARITHMETIC = st.recursive(
    st.sampled_from(["WT", "TIME", "OCC", "AMT"]),
    lambda inner: (
        st.builds("{}{}{}".format, inner, st.sampled_from(["+", "-", "*", "/", "**", "*-"]), inner)
        | st.builds(str.format, st.sampled_from(["({})", "(-{})"]), inner)
    ),
    max_leaves=7,
)
COMPARISONS = {".EQ.": "==", ".NE.": "!=", "/=": "!=", ".LT.": "<", ".LE.": "<=", ".GT.": ">", ">=": ">="}
OPERANDS = st.sampled_from(["1", "2.", "WT", "TIME+1"])
TESTS = st.tuples(st.sampled_from(["", ".NOT."]), OPERANDS, st.sampled_from(list(COMPARISONS)), OPERANDS)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(ARITHMETIC)
def test_arithmetic_precedence(pred, walk, text):
    with np.errstate(all="ignore"):
        values = {"WT": 1.25, "TIME": 0.75, "OCC": 2.0, "AMT": 3.0}
        expected = eval(text, {name: np.float64(value) for name, value in values.items()})
    assert walk(pred(f"X = {text}"), "X", **values) == [pytest.approx(expected, nan_ok=True)]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(TESTS, st.lists(st.tuples(st.sampled_from([".AND.", ".OR."]), TESTS), max_size=3))
def test_logical_precedence(pred, walk, first, rest):
    tokens = [*first, *(token for link, test in rest for token in (link, *test))]
    words = {**COMPARISONS, ".AND.": "and", ".OR.": "or", ".NOT.": "not"}
    expected = eval(" ".join(words.get(token, token) for token in tokens), {"WT": 2, "TIME": 0})
    assert walk(pred(f"X = 0\nIF ({''.join(tokens)}) X = 1"), "X", WT=2) == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-WT**2", -0.16),
        ("(-WT)**3", -0.064),
        ("2**3**2 + 1/2 + 1.D-1", 512.6),
        ("DEXP(WT) + DLOG(WT) + SQRT(WT)", math.exp(0.4) + math.log(0.4) + 0.4**0.5),
        ("LOG10(WT) + ABS(-WT)", math.log10(0.4) + 0.4),
        ("SIN(WT) + 2*COS(WT) + 3*TAN(WT)", math.sin(0.4) + 2 * math.cos(0.4) + 3 * math.tan(0.4)),
        ("ASIN(WT) + 2*ACOS(WT) + 3*ATAN(WT)", math.asin(0.4) + 2 * math.acos(0.4) + 3 * math.atan(0.4)),
        ("ASIN(-2.5*WT)", -math.pi / 2),
        ("INT(-9*WT) + MOD(-9*WT, 1)", -3.6),
        ("MOD(-9*WT, 1)", math.fmod(-3.6, 1)),
        ("MIN(3, WT, 1) + MAX(WT, 2)", 2.4),
        ("PHI(WT) + GAMLN(WT)", stats.norm.cdf(0.4) + special.gammaln(0.4)),
        ("PLOG(-WT) + PSQRT(-WT) + PNG(-WT) + PHE(999*WT)", math.log(2.8e-103) + 100),
        ("PEXP(999*WT)*PZR(0*WT)*PDZ(WT)", math.exp(100) * 2.8e-103 / 0.4),
        ("OMEGA(2) + OMEGA(1,2) + 10*SIGMA(1,1)", 3.2),
        ("THETA(INT(5*WT))", 3),
    ],
)
def test_functions(pred, walk, text, expected):
    assert walk(pred(f"X = {text}"), "X", WT=0.4) == [pytest.approx(expected, rel=1e-12, abs=0)]


def test_protect_guards_the_plain_functions(pred, walk):
    model = pred("X = LOG(WT) + 1/WT*1E-103", "$ABBR PROTECT")
    assert walk(model, "X", WT=0) == [pytest.approx(math.log(2.8e-103) + 1 / 2.8)]


def test_a_long_or_deep_expression_needs_no_recursion(pred, walk):
    assert walk(pred("X = " + "(1+" * 2000 + "WT" + ")" * 2000), "X", WT=1) == [2001]


def test_keywords_can_name_variables(pred, walk):
    assert walk(pred("IFX = 1\nPHI = 2\nDO = 3\nPRINT = 4\nEXIT1 = IFX + PHI + DO + PRINT"), "EXIT1") == [10]


def test_replace_text_and_lists(pred):
    replacements = '$ABBR REPLACE PI=3 REPLACE K12="1,2"\n$ABBR REPLACE THETA(CL,V)=THETA(3 TO 1 BY 2) DERIV2=NO'
    model = pred("PIE = PI*THETA(CL)/THETA( V )\nX = ETA_V\nZ = OMEGA(K12)", replacements + "\nREPLACE ETA_V=ETA(2)")
    assert model.variables["PIE"] is 3 * theta(2) / theta(0)
    assert (model.variables["X"], model.variables["Z"].key) == (eta(1), (1, 0))


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("THETA(OCC)", "THETA(3,1)", [5, 2, 0]),
        ("THETA(OCC_CL)", "THETA(0,2,3)", [0, 3, 5]),
        ("THETA(CL_OCC)", "THETA(,1 to 3)", [2, 3, 5]),
        ("THETA(OCC)", "THETA(1:3 by -1)", [5, 3, 2]),
    ],
)
def test_replace_selects_by_a_data_item(pred, walk, left, right, expected):
    model = pred(f"X = {left}", f"$ABBR REPLACE {left}={right}")
    assert walk(model, "X", {"OCC": 1}, {"OCC": 2}, {"OCC": 3}) == expected
