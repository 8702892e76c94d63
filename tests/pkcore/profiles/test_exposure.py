import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles.profiles import integrate

from pkcore import Kinetics, bolus, infusion, oral


def spread(low, high, size=3000, seed=0):
    return np.exp(np.random.default_rng(seed).uniform(np.log(low), np.log(high), size))


def test_the_whole_area_is_the_dose_over_the_clearance():
    cl, q, ka = spread(0.01, 100), spread(0.01, 100, seed=1), spread(0.01, 50, seed=2)
    kinetics = Kinetics(cl=cl, v=20, q=q, vp=300, q2=5, vp2=10, ka=ka, f=0.5, lag=2)
    regimen = oral(100, every=12, doses=3) + infusion(40, duration=3, at=100)
    assert_allclose(kinetics.auc(regimen), 190 / cl, rtol=1e-7)


def test_so_is_the_area_over_an_interval_at_steady_state():
    cl = spread(0.1, 100)
    kinetics = Kinetics(cl=cl, v=20, q=3, vp=300, ka=1, lag=2)
    assert_allclose(kinetics.auc(oral(100, every=12, steady_state=True), 5, 17), 100 / cl, rtol=1e-8)


def test_the_whole_area_under_saturable_elimination():
    dose = np.array([0, 1, 100, 10_000])
    expected = dose / 20 * (4 + dose / 50 / 2)
    assert_allclose(Kinetics(vmax=20, km=4, v=50).auc(bolus(dose)), expected, rtol=1e-6)


@pytest.mark.parametrize("end", [60, 5000])
def test_the_peak_after_an_oral_dose(end):
    k, ka, lag = spread(0.05, 2, 300), spread(0.2, 50, 300, 1), spread(0.01, 3, 300, 2)
    time = np.log(ka / k) / (ka - k)
    peak = Kinetics(cl=10 * k, v=10, ka=ka, lag=lag).peak(oral(10), 0, end)
    assert_allclose(peak.concentration, np.exp(-k * time), rtol=1e-5)
    assert_allclose(peak.time - lag, time, rtol=0.01)


def test_peaks_at_events_are_exact():
    kinetics = Kinetics(cl=2, v=10)
    assert_allclose(kinetics.peak(bolus(10, every=5), 0, 10), (1 + np.exp(-1), 5), rtol=1e-13)
    steady = infusion(10, duration=0.7, every=5, steady_state=True)
    assert_allclose(kinetics.peak(steady, 0, 5), (10 / 0.7 / 2 * np.expm1(-0.14) / np.expm1(-1), 0.7), rtol=1e-13)
    assert kinetics.peak(bolus(10, at=5), 0, 5).concentration == 0


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(0.2, 20), st.floats(0, 5), st.floats(0, 80), st.floats(0, 20), st.floats(0, 10))
def test_the_highest_of_several_peaks_is_found(ka, lag, vmax, push, start):
    values = {"cl": 3, "v": 20, "q": 10, "vp": 30, "ka": ka, "lag": lag} | (
        {"vmax": vmax, "km": 2} if vmax > 40 else {}
    )
    regimen = oral(100, every=6) + bolus(push, at=7) + infusion(60, at=9, duration=2.5)
    doses = [*(("oral", t, 100, 0) for t in (0, 6, 12, 18)), ("bolus", 7, push, 0), ("infusion", 9, 60, 2.5)]
    level = integrate(doses, 20, **values)[0]
    peak = Kinetics(**values).peak(regimen, start, 20)
    assert peak.concentration == pytest.approx(level(peak.time)[0], rel=1e-6)
    assert peak.concentration >= (1 - 1e-5) * level(np.linspace(start, 20, 40_001)).max()
