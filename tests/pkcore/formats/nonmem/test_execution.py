import math

import numpy as np
import pytest
from scipy import stats

from pkcore.model.graph import ZERO, column, leaves, theta

nan = pytest.approx(math.nan, nan_ok=True)


def each(name, *values):
    return [{name: value} for value in values]


def test_branches(pred, walk):
    model = pred("IF (WT.LT.1) THEN\nX = 1\nELSE IF (WT.LT.2) THEN\nX = 2\nIF (WT.GT.1) X = 3\nELSE\nX = 4\nENDIF")
    assert walk(model, "X", *each("WT", 0, 1, 1.5, 2)) == [1, 2, 3, 4]
    assert model.carried == {}


def test_a_plain_variable_keeps_its_value_from_record_to_record(pred, walk):
    model = pred("IF (AMT.GT.0) TDOS = TIME\nTAD = TIME - TDOS")
    assert walk(model, "TAD", {"TIME": 1}, {"TIME": 2, "AMT": 1}, {"TIME": 5}, {"TIME": 9}) == [1, 0, 3, 7]
    assert list(model.carried) == ["TDOS"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("IF (WT.GT.0) K = WT + ETA(1)", [4, 0]),
        ("E = ETA(1)\nIF (WT.GT.0) K = WT + E\nIF (K.GT.0) K = 2*K", [8, 0]),
        ("K = 7\nIF (WT.GT.0) K = WT + ETA(1)", [4, 7]),
        ("IF (WT.GT.0) THEN\nK = WT + ETA(1)\nELSE\nK = K\nENDIF", [4, 4]),
        ("IF (NEWIND.NE.2) K = 0\nIF (WT.GT.0) K = WT + ETA(1)", [4, 4]),
        ("IF (WT + ETA(1).GT.2) K = WT", [3, 3]),
    ],
)
def test_a_random_variable_is_zero_where_no_condition_holds_unless_it_is_recursive(pred, walk, code, expected):
    assert walk(pred(code), "K", *each("WT", 3, 0), eta=[1, 0]) == expected


def test_recursive_kinetics(pred, walk):
    model = pred("K = EXP(ETA(1))\nIF (TIME.EQ.0) THEN\nA = AMT\nELSE\nA = A*EXP(-K*(TIME - T)) + AMT\nENDIF\nT = TIME")
    doses = [{"TIME": 0, "AMT": 8}, {"TIME": 1, "AMT": 2}, {"TIME": 3}]
    assert walk(model, "A", *doses)[-1] == pytest.approx(8 * math.exp(-3) + 2 * math.exp(-2))


def test_pk_reads_what_error_left_on_the_record_before(predpp, walk):
    model = predpp("ADVAN1", "K = LAST\nB = A(1)", error="LAST = A(1)\nY = F")
    assert walk(model, "K", {"amount": [5, 0]}, {"amount": [6, 0]}) == [0, 5]
    assert walk(model, "B", amount=[5, 0], earlier_amount=[9, 0]) == [9]


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [
        ("CALLFL=1", [1, 1, 1]),
        ("(ONCE PER IR)", [1, 1, 1]),
        ("CALLFL = 0", [1, 1, 3]),
        ("(new time)", [1, 1, 3]),
        ("(EVERY EVENT)", [1, 2, 3]),
        ("CALLFL=-2", [1, 2, 3]),
    ],
)
def test_pk_is_called_only_where_it_asks_to_be(predpp, walk, protocol, expected):
    model = predpp("ADVAN1", f"{protocol}\nK = WT*EXP(ETA(1))")
    assert walk(model, "K", {"TIME": 0, "WT": 1}, {"TIME": 0, "WT": 2}, {"TIME": 1, "WT": 3}) == expected


def test_error_for_observations_only(predpp, walk):
    model = predpp("ADVAN1", "K = 1", error="(ONLY OBSERVATIONS)\nN = N + 1\nY = 2*F")
    records = each("EVID", 0, 1, 0)
    assert walk(model, "N", *records) == [1, 1, 2]
    assert walk(model, "N", *records, simulating=1) == [1, 2, 3]
    assert walk(model, model.y, *records, amount=[3, 0]) == [6, 3, 6]


def test_a_counted_loop_is_written_out(pred):
    model = pred("I = 1\nX = 0\nDO WHILE (I.LE.3)\nX = X + THETA(I)\nI = I + 1\nENDDO", "$ABBR DECLARE DOWHILE I")
    assert model.variables["X"] is theta(0) + theta(1) + theta(2)


def test_a_loop_on_data_fails_past_its_limit(pred, walk):
    model = pred("I = 0\nX = 0\nDOWHILE (I.LT.WT)\nI = I + 1\nX = X + I\nEND DO", y="Y = 1")
    records = each("WT", 0, 4, 100, 101)
    assert walk(model, "X", *records) == [0, 10, 5050, nan]
    assert walk(model, model.y, *records) == [1, 1, 1, nan]


def test_doses_are_superposed_from_declared_arrays(pred, walk):
    code = """
        IF (NEWIND.LT.2) N = 0
        IF (AMT.GT.0) THEN
          N = N + 1
          GIVEN(N) = TIME
        ENDIF
        I = 1
        C = 0
        DO WHILE (I.LE.N)
          C = C + EXP(GIVEN(I) - TIME)
          I = I + 1
        ENDDO"""
    model = pred(code, "$ABBR DECLARE GIVEN(2), INTEGER N, DOWHILE I", y="Y = C")
    records = [{"TIME": 0, "AMT": 1}, {"TIME": 1, "AMT": 1}, {"TIME": 3}, {"TIME": 4, "AMT": 1}]
    assert walk(model, model.y, *records)[2:] == [pytest.approx(math.exp(-3) + math.exp(-2)), nan]


def test_declared_integers_truncate(pred, walk):
    model = pred("I = WT\nJ = 2\nX = I/J + I/2", "$ABBR DECLARE INTEGER I, INTEGER J")
    assert walk(model, "X", WT=7.9) == [3 + 3.5]


def test_exit_fails_the_rest_of_the_subject(pred, walk):
    model = pred("IF (WT.GT.1) EXIT 1 100", y="Y = 5")
    assert walk(model, model.y, *each("WT", 1, 2, 1)) == [5, nan, nan]


def test_return_skips_the_rest(pred, walk):
    model = pred("Y = 1\nIF (WT.GT.1) RETURN\nY = 2\nIF (WT.GT.0) THEN\nRETURN\nENDIF", y="Y = 3")
    assert walk(model, model.y, *each("WT", 2, 1, 0)) == [1, 2, 3]


def test_reserved_variables(pred, walk):
    model = pred("X = ICALL + 10*NPDE_MODE + 100*COMACT + 1000*IREP")
    assert walk(model, "X", {}, {"simulating": 1, "replicate": 7}, {"tabulating": 2}) == [2, 7014, 202]


def test_f_flag_says_what_y_is(pred, walk):
    model = pred("IF (DV.LT.1) F_FLAG = 1")
    assert walk(model, model.y_kind, *each("DV", 0, 2)) == [1, 0]
    assert pred("F_FLAG = 0").y_kind is ZERO


def test_code_for_output_changes_nothing(pred):
    code = """include nonmem_reserved_general
        "FIRST
        " USE PRDATA, ONLY: MXSTEP
        " MXSTEP=100000
        IF (ICALL.EQ.3) THEN
          CALL PASS(MODE)
          WRITE (50,*) OBJECT
        ENDIF
        IF (WT.GT.1) PRINT *, WT
        " IF (BAYES_EXTRA==1 .AND. TIME==0.0) THEN
        " WRITE(51,'(I12,1X,F14.0)') ID, ETA(1)
        " ENDIF
        ROW = NDREC"""
    model = pred(code, "$INFN\nIF (ICALL.EQ.3) WT = 1", y="Y = WT")
    assert model.y is column("WT")
    assert list(model.variables) == ["Y"]
    assert [note.split()[:3] for note in model.notes] == [["Line", "6:", "Verbatim"], ["Line", "17:", "NDREC"]]


def test_mixture(pred, walk):
    mix = "$MIX\nNSPOP = 2\nX = 1/THETA(3)\nP(1) = X\nP(2) = 1 - P(1)"
    model = pred("BEST = MIXEST\nX = MIXP\nZ = MIXP(1)", mix, y="Y = MIXNUM")
    assert [walk(model, p)[0] for p in model.mixture] == [0.2, 0.8]
    assert [walk(model, name, subpopulation=2)[0] for name in ("Y", "BEST", "X", "Z")] == [2, 2, 0.8, 0.2]


def test_random_sources_and_a_simulated_dv(pred, walk):
    code = "IF (ICALL.EQ.4) THEN\nCALL RANDOM(1, R)\nN = R\nCALL RANDOM (2,R)\nIF (R.LT.0.9) DV = N\nENDIF"
    model = pred(code, "$SIMULATION (1) (2 UNIFORM) ONLYSIM", y="Y = 7")
    assert walk(model, "R", simulating=1, draw=[3, 1]) == [pytest.approx(stats.norm.cdf(1))]
    assert walk(model, model.simulated_y, *each("draw", [3, 1], [3, 2]), simulating=1) == [3, 7]
    assert model.estimation is None
    assert pred().simulated_y is None


def test_a_covariate_can_be_simulated(pred, walk):
    model = pred("IF (ICALL.EQ.4) WT = 2*WT", y="Y = WT")
    assert walk(model, model.y, *each("simulating", 0, 1), WT=3) == [3, 6]


def test_new_etas_have_omega_as_covariance_and_last_through_the_subject(pred, walk):
    values = "$OMEGA BLOCK(3) 4 1 3 -1 0.5 2\n$OMEGA 0 FIX\n$SIGMA 1"
    code = "IF (ICALL.EQ.4.AND.NEWIND.NE.2) CALL SIMETA(ETA)\n" + "\n".join(f"E{i} = ETA({i})" for i in (1, 2, 3, 4))
    model = pred(code, values=values)
    factor = np.array([walk(model, f"E{i}", {"draw": np.eye(4)}, {}, simulating=1)[1] for i in (1, 2, 3, 4)])
    assert factor @ factor.T == pytest.approx(model.estimates.omega)
    assert walk(model, "E1", {}, {}, eta=[5, 0, 0, 0]) == [5, 5]


def test_epsilons_are_redrawn_until_they_fit(pred, walk):
    model = pred("IF (ICALL.EQ.4) THEN\nDO WHILE (EPS(1).LT.0)\nCALL SIMEPS(EPS)\nENDDO\nENDIF")
    assert len(leaves([model.y], "draw")) == 100
    records = [{"eps": [1]}, {"eps": [-1]}, {"eps": [-1], "simulating": 0}]
    assert walk(model, model.y, *records, simulating=1, draw=[-1, -2, *[3] * 98]) == pytest.approx(
        [1, 3 * 0.3**0.5, -1]
    )


def test_a_name_that_begins_like_a_statement_is_a_variable(pred, walk):
    model = pred("PRINT1 = 2\nREWIND2 = PRINT1\nIF (WT.EQ.0) PRINT3 = REWIND2\nPRINT *, PRINT3\nREWIND 5")
    assert walk(model, "PRINT3") == [2]


def test_output_and_reserved_names_are_passed_over(pred, walk):
    model = pred('include /nm/util/nonmem_reserved_general\nX = 2\n" WRITE(51,98) X\n" 98 FORMAT(I12,4(1X,1PG12.5))')
    assert walk(model, "X") == [2]
