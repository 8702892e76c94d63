from math import inf

import numpy as np
import pytest

from pkcore.model.graph import eps, eta, theta


@pytest.fixture
def given(pred):
    return lambda values, code="": pred(code, values=values, y="Y = 1")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 -2.5D1", [(-inf, 1, inf, False), (-inf, -25, inf, False)]),
        ("(0,3) 2 FIXED (0 .6 1)", [(0, 3, inf, False), (-inf, 2, inf, True), (0, 0.6, 1, False)]),
        (
            "(-INF,-2,0) (-1000000,1,1000000) (0,1,inf)",
            [(-inf, -2, 0, False), (-inf, 1, inf, False), (0, 1, inf, False)],
        ),
        ("(FIX 1) (2, FIX) (0,3,9) FIX (4,4,4)", [(-inf, value, inf, True) for value in (1, 2, 3, 4)]),
        ("(0,1,)x2 (5 FIX) X 2 NOABORT NUMBERPOINTS=3", [(0, 1, inf, False)] * 2 + [(-inf, 5, inf, True)] * 2),
    ],
)
def test_thetas(given, text, expected):
    assert [(t.lower, t.value, t.upper, t.fixed) for t in given(f"$THETA {text}").thetas] == expected


@pytest.mark.parametrize(
    "text",
    [
        "BLOCK(2) 0.64 -0.24 0.58",
        f"STANDARD BLOCK(2) 0.8 -0.24 {0.58**0.5}",
        f"BLOCK (2) SD CORRELATION 0.8 {-0.3 / 0.58**0.5} {0.58**0.5}",
        f"BLOCK(2) 0.64 {-0.3 / 0.58**0.5} 0.58 VARIANCE CORR",
        "CHOLESKY BLOCK(2) 0.8,-0.3,0.7",
    ],
)
def test_each_form_of_a_block_gives_the_same_covariances(given, text):
    assert given(f"$OMEGA {text}").estimates.omega == pytest.approx(np.array([[0.64, -0.24], [-0.24, 0.58]]))


def test_options_of_a_diagonal_apply_to_one_value(given):
    model = given("$SIGMA DIAGONAL(6) 1 2 FIX (SD 3) 0 FIX (5)x2")
    assert np.diag(model.estimates.sigma).tolist() == [1, 2, 9, 0, 5, 5]
    assert [block.fixed for block in model.sigma] == [False, True, False, True, False, False]


def test_fix_anywhere_fixes_the_whole_block(given):
    assert given("$OMEGA BLOCK(2) 1 (0.1 FIX) 1").estimated == ()


def test_values_and_repeats(given):
    short = given("$OMEGA BLOCK(3) VALUES(0.1,0.01)").estimates.omega
    assert short == pytest.approx(0.09 * np.eye(3) + 0.01)
    assert given("$OMEGA BLOCK(3) 0.1 0.01 0.1 (0.01)x2 0.1").estimates.omega == pytest.approx(short)


def test_same_blocks_share_their_parameters(given):
    model = given("$OMEGA BLOCK(2) 1 0.5 2\n$OMEGA BLOCK(2) SAME(2)\n$OMEGA BLOCK SAME")
    assert model.estimates.omega == pytest.approx(np.kron(np.eye(4), [[1, 0.5], [0.5, 2]]))
    assert len(model.estimated) == 3


def test_zeros_outside_a_band_are_not_estimated(given):
    model = given("$OMEGA BLOCK(3) 1 0.1 1 0 0.1 1")
    assert [p.index for p in model.estimated] == [(0, 0), (1, 0), (1, 1), (2, 1), (2, 2)]


def test_a_fixed_block_may_have_zeros_anywhere(given):
    assert given("$OMEGA BLOCK(3) FIX 1 0.1 1 0.1 0 1").estimates.omega[2, 1] == 0


def test_a_block_that_only_rounding_spoils_is_mended(given):
    omega = given("$OMEGA BLOCK(2) 0.1 0.141422 0.2").estimates.omega
    assert np.linalg.eigvalsh(omega)[0] > 0
    assert omega == pytest.approx(np.array([[0.1, 0.141422], [0.141422, 0.2]]), rel=1e-5)


def test_labels_are_names_and_subscripts(given):
    values = "$THETA 1 CL=(0,7) ; comment\n$THETA NAMES(V,Q) 2 3\n$SIGMA 1 ADD=2\n"
    values += "$OMEGA BLOCK(2) EA=1 EB=0.1 1\n$OMEGA BLOCK(2) NAMES(EC,ED) VALUES(1,0.1)"
    model = given(values, "MU_ED = THETA(CL)\nX = THETA(Q)*ETA(EB) + ETA(ED) + EPS(ADD)")
    assert [t.name for t in model.thetas] == ["THETA1", "CL", "V", "Q"]
    assert (model.eta_names, model.eps_names) == (("EA", "EB", "EC", "ED"), ("EPS1", "ADD"))
    assert model.variables["MU_4"] is theta(1)
    assert model.variables["X"] is theta(3) * eta(1) + eta(3) + eps(1)


@pytest.mark.parametrize(
    ("comment", "name"),
    [
        ("CL", "CL"),
        ("; 1. TVCL (L/h)", "TVCL"),
        ("12 - prop.err", "prop.err"),
        ("TH1 WT on CL", "WT_on_CL"),
        ("THETA(1) V", "V"),
        ("ETA(KA)", "KA"),
        ("CL/F;clearance;L/h", "CL/F"),
        ("[LN(V)]", "LN(V)"),
        ("[P]", "THETA1"),
        ("-----", "THETA1"),
        ("the slope of renal clearance on urine flow", "the_slope_of_renal_clearance"),
    ],
)
def test_names_come_from_comments(given, comment, name):
    assert given(f"$THETA 1 ;{comment}").thetas[0].name == name


def test_names_are_unique_and_never_guessed(given):
    model = given(
        "$THETA 1 2 ; CL V\n3 ; cl\n4 5 ; two more values\n$OMEGA BLOCK(2) 1 ; A\n0.1 ; AB\n1 ; B\n$OMEGA SAME"
    )
    assert [t.name for t in model.thetas] == ["CL", "V", "cl_2", "THETA4", "THETA5"]
    assert model.eta_names == ("A", "B", "A_2", "B_2")
