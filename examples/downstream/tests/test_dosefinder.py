import numpy as np
import pytest
from dosefinder.peak import end_of_infusion
from dosefinder.search import dose_for_trough
from scipy.integrate import solve_ivp


def test_the_dose_gives_the_trough_after_many_doses():
    dose = dose_for_trough(10, 12, vmax=20, km=4, v=50, ka=1)

    def slopes(_, a):
        return [-a[0], a[0] - 20 * a[1] / (4 * 50 + a[1])]

    amounts = np.zeros(2)
    for _ in range(200):
        amounts = solve_ivp(slopes, (0, 12), amounts + np.array([dose, 0]), rtol=1e-9, atol=1e-9).y[:, -1]
    assert amounts[1] / 50 == pytest.approx(10, rel=1e-4)


def test_a_bad_interval_is_an_error():
    with pytest.raises(ValueError, match="no dose was found"):
        dose_for_trough(10, float("nan"), vmax=20, km=4, v=50, ka=1)


def test_the_end_of_an_infusion_from_c():
    def slopes(_, a):
        flow = 3 * (a[0] / 20 - a[1] / 60)
        return [50 - 5 * a[0] / 20 - flow, flow]

    expected = solve_ivp(slopes, (0, 2), [0, 0], rtol=1e-11, atol=1e-11).y[0, -1] / 20
    assert end_of_infusion(100, 2, 5, 20, 3, 60) == pytest.approx(expected, rel=1e-8)
    with pytest.raises(ValueError, match="status"):
        end_of_infusion(100, 2, 5, -20, 3, 60)
