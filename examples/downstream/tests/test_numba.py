import numba
import numpy as np
import pytest

from pkcore import lowlevel
from pkcore.lowlevel import profile, solve, solve_workspace

TIMES = np.array([1.0, 4.0, 12.0])
DOUBLES = numba.types.CPointer(numba.float64)


@numba.njit(nogil=True)
def concentrations(model, times):
    out = np.empty_like(times)
    return profile(model.ctypes.data, 100.0, 0.0, times.ctypes.data, len(times), out.ctypes.data), out


@numba.cfunc(numba.intc(numba.float64, DOUBLES, DOUBLES, numba.types.voidptr))
def second_order(time, amounts, slopes, context):
    slopes[0] = -0.01 * amounts[0] ** 2
    return 0


@numba.njit(nogil=True)
def amounts_at(system, doses, times):
    out, workspace = np.empty_like(times), np.empty(solve_workspace(1, len(doses), len(times)), np.uint8)
    status = solve(
        system.ctypes.data, doses.ctypes.data, len(doses), times.ctypes.data, len(times), out.ctypes.data,
        workspace.ctypes.data, len(workspace),
    )  # fmt: skip
    return status, out, workspace  # the workspace must outlive the call


def test_the_closed_form():
    model = np.zeros(1, lowlevel.COMPARTMENTS)
    model["cl"], model["v"] = 2, 10
    status, found = concentrations(model, TIMES)
    assert status == lowlevel.Status.OK
    assert found == pytest.approx(10 * np.exp(-0.2 * TIMES))


def test_an_ode_with_a_compiled_callback():
    system, doses = np.zeros(1, lowlevel.SYSTEM), np.zeros(1, lowlevel.DOSE)
    system["compartments"], system["derivative"], doses["amount"] = 1, second_order.address, 100
    status, found, _ = amounts_at(system, doses, TIMES)
    assert status == lowlevel.Status.OK
    assert found == pytest.approx(100 / (1 + TIMES), rel=1e-5)
