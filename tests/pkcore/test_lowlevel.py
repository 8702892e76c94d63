"""The public C interface, called through ctypes. examples/downstream calls it from Cython, C and Numba."""

from ctypes import CFUNCTYPE, POINTER, c_double, c_int, c_void_p
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import pkcore
from pkcore import lowlevel
from pkcore.lowlevel import Status

PHENOBARBITAL = Path(__file__).parents[2] / "data/phenobarbital/model.ctl"
Derivative = CFUNCTYPE(c_int, c_double, POINTER(c_double), POINTER(c_double), c_void_p)


def struct(dtype, *rows):
    array = np.zeros(len(rows), dtype)
    for place, row in zip(array, rows, strict=True):
        for name, value in row.items():
            place[name] = value.ctypes.data if isinstance(value, np.ndarray) else value
    return array


def dirty(size):
    """Unaligned, and full of NaN: nothing may depend on what a workspace holds."""
    return np.full(size + 3, 255, np.uint8)[3:]


def profile(times, amount=100, duration=0, **model):
    times, model = np.array(times, float), struct(lowlevel.COMPARTMENTS, model)
    out = np.full(len(times) + 1, -1.0)
    status = lowlevel.profile(model.ctypes.data, amount, duration, times.ctypes.data, len(times), out.ctypes.data)
    assert out[-1] == -1
    return status, out[:-1]


def solve(doses, times, compartments, shortfall=0, derivative=None, **system):
    if derivative:
        callback = Derivative(derivative)
        system["derivative"] = c_void_p.from_buffer(callback).value
    times, doses = np.array(times, float), struct(lowlevel.DOSE, *doses)
    described = struct(lowlevel.SYSTEM, system | {"compartments": compartments})
    space = dirty(lowlevel.solve_workspace(compartments, len(doses), len(times)) - shortfall)
    out = np.empty((len(times), max(compartments, 0)))
    arrays = (doses.ctypes.data, len(doses), times.ctypes.data, len(times), out.ctypes.data)
    return lowlevel.solve(described.ctypes.data, *arrays, space.ctypes.data, len(space)), out


rates = st.floats(0.05, 5)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(rates, st.just(0) | rates, st.just(0) | rates, st.just(0) | rates, st.just(0) | rates, st.integers(0, 19))
def test_a_profile_is_the_matrix_exponential(cl, q2, q3, ka, duration, count):
    times = np.linspace(-1, 12, count)[::-1]
    system = np.zeros((5, 5))  # depot, central, two peripherals, and the infusion's rate
    system[:2, 0] = -ka, ka
    system[1:4, 1:4] = [[-(cl + q2 + q3) / 2, q2 / 3, q3 / 7], [q2 / 2, -q2 / 3, 0], [q3 / 2, 0, -q3 / 7]]
    infusing, dosed = system.copy(), 0 if ka else 1
    infusing[dosed, 4] = 1
    start = np.eye(5)[4] * 100 / duration if duration else np.eye(5)[dosed] * 100
    expected = [
        (expm(system * max(t - duration, 0)) @ expm(infusing * min(t, duration)) @ start)[1] / 2 if t >= 0 else 0
        for t in times
    ]
    status, found = profile(times, 100, duration, cl=cl, v=2, q2=q2, v2=3, q3=q3, v3=7, ka=ka)
    assert status == Status.OK
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("change", [{"v": 0}, {"cl": -1}, {"cl": np.nan}, {"q2": 1}, {"duration": -1}, {"amount": -1}])
def test_an_impossible_profile_is_refused(change):
    assert profile([1], **{"cl": 1, "v": 1} | change)[0] == Status.INVALID_ARGUMENT


def test_a_time_that_is_no_number_is_reported():
    assert profile([1, np.nan], cl=1, v=1)[0] == Status.NOT_FINITE


def test_a_dosing_history_is_the_sum_of_its_profiles():
    values = {"cl": 2, "v": 10, "q2": 3, "v2": 30, "ka": 1.1}
    matrix, n, model = np.empty(16), np.zeros(1, np.intc), struct(lowlevel.COMPARTMENTS, values)
    assert lowlevel.rate_matrix(model.ctypes.data, matrix.ctypes.data, n.ctypes.data) == Status.OK
    doses = [
        {"amount": 100, "interval": 12, "steady_state": 1, "additional": 1},
        {"time": 5, "amount": 60, "rate": 20, "compartment": 1},
    ]
    times, lag, share = np.array([0.1, 3, 6, 12, 30]), np.array([0.5, 0, 0]), np.array([0.8, 1, 1])
    status, amounts = solve(doses, times, n[0], matrix=matrix, lag=lag, bioavailability=share)
    expected = sum(profile(times - 0.5 - given_at, 80, **values)[1] for given_at in range(12, -1200, -12))
    expected += profile(times - 5, 60, 3, **values | {"ka": 0})[1]
    assert status == Status.OK
    np.testing.assert_allclose(amounts[:, 1] / 10, expected, rtol=1e-10)


def test_a_sample_precedes_a_dose_at_its_time_and_a_reset_restores_the_initial_amounts():
    doses = [{"time": 1, "amount": 10}, {"time": 2, "amount": 5, "reset": 1}]
    matrix, initial = np.array([-np.log(2)]), np.array([8.0])
    _, amounts = solve(doses, [0, 1, 2, 3], 1, matrix=matrix, initial=initial)
    np.testing.assert_allclose(amounts[:, 0], [8, 4, 7, 6.5])


@pytest.mark.parametrize("method", range(3))
def test_an_ode_from_a_callback(method):
    def slopes(t, a):
        return [-1.2 * a[0], 1.2 * a[0] - (8 + np.sin(t)) * a[1] / (20 + a[1])]

    def derivative(t, amounts, out, _):
        out[0], out[1] = slopes(t, amounts)
        return 0

    times = [0.5, 2, 9]
    status, amounts = solve([{"amount": 100}], times, 2, derivative=derivative, method=method, relative_tolerance=1e-8)
    expected = solve_ivp(slopes, (0, 9), [100, 0], t_eval=times, rtol=1e-11, atol=1e-12).y.T
    assert status == Status.OK
    np.testing.assert_allclose(amounts, expected, rtol=1e-6)  # a hundred times the tolerance of one step


DECAY = {"matrix": np.array([-0.1])}


@pytest.mark.parametrize(
    ("doses", "times", "system", "status"),
    [
        ([{"amount": 1}], [2, 1], DECAY, Status.INVALID_ARGUMENT),
        ([{"amount": 1, "compartment": 1}], [1], DECAY, Status.INVALID_ARGUMENT),
        ([{"amount": 1, "additional": 2}], [1], DECAY, Status.INVALID_ARGUMENT),
        ([{"amount": 1}], [1], {}, Status.INVALID_ARGUMENT),
        ([{"amount": 1}], [1], DECAY | {"lag": np.array([-1.0])}, Status.INVALID_ARGUMENT),
        ([{"amount": 1}], [1], DECAY | {"shortfall": 1}, Status.WORKSPACE_TOO_SMALL),
        ([{"amount": 1, "interval": 1, "steady_state": 1}], [1], {"matrix": np.zeros(1)}, Status.NO_STEADY_STATE),
        ([{"amount": 1e4, "rate": 1, "interval": 1, "additional": 2000}], [3000], DECAY, Status.TOO_MANY_PENDING),
        ([{"amount": 1}], [1], {"derivative": lambda *_: 1}, Status.CALLBACK_FAILED),
    ],
)
def test_each_fault_has_its_status(doses, times, system, status):
    assert solve(doses, times, 1, **system)[0] == status


def test_an_individuals_likelihood():
    fit = pkcore.evaluate(pkcore.read_model(PHENOBARBITAL))
    likelihood = lowlevel.Likelihood(fit.model, fit.data)
    space, etas, value = dirty(lowlevel.likelihood_workspace(likelihood.address)), np.empty(2), np.empty(1)
    rest = (etas.ctypes.data, value.ctypes.data, space.ctypes.data, len(space))
    observed = fit.data.subject[fit.data.observed]
    for subject in (0, 17, 58):
        assert lowlevel.objective(likelihood.address, subject, *rest) == Status.OK
        assert value[0] == pytest.approx(fit.individual_ofv[subject], abs=1e-4)
        np.testing.assert_allclose(etas, fit.etas[subject], atol=1e-6)

        assert lowlevel.deviance(likelihood.address, subject, 1, *rest) == Status.OK
        predicted, weighted = (fit.residuals[name][observed == subject] for name in ("IPRED", "IWRES"))
        assert value[0] == pytest.approx(np.sum(np.log(fit.estimates.sigma[0, 0] * predicted**2) + weighted**2), 1e-6)

    assert lowlevel.objective(likelihood.address, 59, *rest) == Status.INVALID_ARGUMENT
    assert lowlevel.deviance(likelihood.address, 0, 2, *rest) == Status.INVALID_ARGUMENT
    assert lowlevel.objective(likelihood.address, 0, *rest[:3], 10) == Status.WORKSPACE_TOO_SMALL
