"""What the compiler leaves out, or solves more cheaply, must not change a number."""

import numpy as np
import pytest
from designs import FIXED_TAIL, dose, event, load, predictions, records, samples
from numpy import exp

from pkcore import InputError, evaluate, predict, simulate

RTOL = 1e-12  # rounding: no ODE solver is this good at TOL=3
TWO = "$SUBROUTINES ADVAN6 TOL=3\n$MODEL COMP=(A) COMP=(B)\n$PK\nK = 0.1\n"


def test_linear_equations_with_a_constant_input_are_solved_exactly():
    code = TWO + "$DES\nC = A(1) / 5\nDADT(1) = 2 - 5 * K * C\nDADT(2) = C"
    found = predictions(code, records(dose(0), *samples(7), *samples(7, CMT=2)))
    np.testing.assert_allclose(found, [20 + 80 * exp(-0.7), (140 + 800 * (1 - exp(-0.7))) / 5], RTOL)


def test_a_constant_input_has_a_steady_state_with_and_without_doses():
    code = TWO + "$DES\nDADT(1) = 2 - K * A(1)\nDADT(2) = 0"
    found = predictions(code, records(dose(0, 0, SS=1), *samples(1), dose(2, SS=1, II=12), *samples(5)))
    np.testing.assert_allclose(found, [20, 20 + 100 * exp(-0.3) / (1 - exp(-1.2))], RTOL)


def test_a_steady_state_in_a_compartment_that_nothing_reads_still_empties_the_others():
    code = TWO + "$DES\nDADT(1) = -K * A(1)\nDADT(2) = -A(2)"
    found = predictions(code, records(dose(0), dose(1, CMT=2), *samples(2), dose(3, CMT=2, SS=1, II=12), *samples(4)))
    np.testing.assert_allclose(found, [100 * exp(-0.2), 0], RTOL)


def test_a_compartment_that_only_one_subject_uses():
    code = TWO + "$DES\nDADT(1) = ROUTE * A(2) - K * A(1)\nDADT(2) = -A(2)"
    frame = records(dose(0), dose(0, CMT=2), *samples(2), dose(0, CMT=2, ID=2, ROUTE=1), *samples(2, ID=2, ROUTE=1))
    np.testing.assert_allclose(predictions(code, frame), [100 * exp(-0.2), 100 / 0.9 * (exp(-0.2) - exp(-2))], RTOL)


def test_a_covariate_that_changes_only_on_records_that_are_not_observed():
    code = "$SUBROUTINES ADVAN1\n$PK\nK = 0.1 * WT\n$ERROR\nY = F + EPS(1)\n$SIGMA 0 FIX\n$SIMULATION (1)"
    model, data = load(code, records(dose(0, WT=1), event(2, 2, WT=3), *samples(5, WT=1), event(9, 2, WT=7)))
    assert simulate(model, data).dv.item() == pytest.approx(100 * exp(-0.9), rel=RTOL)


def test_the_system_reads_the_amounts_that_the_record_before_left():
    code = "$SUBROUTINES ADVAN1\n$PK\nK = 0.1\nIF (A(1).GT.80) K = 0.3"
    found = predictions(code, records(dose(0), *samples(1, 2)))
    np.testing.assert_allclose(found, 100 * exp([-0.3, -0.4]), RTOL)


def test_an_eta_that_reaches_an_observation_only_through_an_earlier_record():
    """The dose's bioavailability is read on its own record, and the saved value likewise."""
    tail = "$THETA 1\n$OMEGA 0.1 0.2\n$SIGMA 4\n$ESTIMATION METHOD=1"
    code = "$SUBROUTINES ADVAN1\n$PK\nK = 0\nF1 = 1 + FIRST * ETA(1)\nSAVED = SAVED + FIRST * ETA(2)\n"
    found = evaluate(*load(f"{code}$ERROR\nY = F + SAVED + EPS(1)\n{tail}", records(dose(0, 10, FIRST=1), *samples(1))))
    variance = 100 * 0.1 + 0.2 + 4
    assert found.ofv == pytest.approx(np.log(variance) + 81 / variance, abs=1e-6)  # differences of a linear model
    np.testing.assert_allclose(found.etas[0], -9 * np.array([1, 0.2]) / variance, 1e-6)


def test_an_eta_that_does_not_act_on_a_subject_follows_the_one_that_it_is_correlated_with():
    code = "$PRED\nY = (1 - ARM) * ETA(1) + ARM * ETA(2) + EPS(1)\n$THETA 1\n$OMEGA BLOCK(2) 1 0.5 3\n$SIGMA 1\n"
    found = evaluate(*load(code + "$ESTIMATION METHOD=1", records(*samples(1), *samples(1, ID=2, ARM=1))))
    np.testing.assert_allclose(found.etas, [[1 / 2, 0.5 / 2], [0.5 / 4, 3 / 4]], 1e-6)


def test_a_column_that_is_missing_is_named():
    model, _ = load("$SUBROUTINES ADVAN1\n$PK\nK = 0.1 * WT\n" + FIXED_TAIL, records(dose(0, WT=1), *samples(1)))
    with pytest.raises(InputError, match="WT"):
        predict(model, records(dose(0), *samples(1)))
