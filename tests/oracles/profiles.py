"""A mammillary model integrated by SciPy from one event to the next, with every dose written out."""

from itertools import pairwise

import numpy as np
from scipy.integrate import solve_ivp


def integrate(doses, end, *, v, cl=0, q=0, vp=1, q2=0, vp2=1, vmax=0, km=1, ka=0, lag=0, f=1):
    """Doses are (route, time, amount, duration). Returns the concentration and its area as functions of time."""
    doses = [(route, time + lag * (route == "oral"), amount, duration) for route, time, amount, duration in doses]
    edges = sorted({time + delay for _, time, _, duration in doses for delay in (0, duration)})
    edges, state, pieces = [*edges, max(edges[-1], end) + 1], np.zeros(5), []

    def slopes(_, y, rate):
        c = y[1] / v
        first, second = q * (c - y[2] / vp), q2 * (c - y[3] / vp2)
        return -ka * y[0], rate + ka * y[0] - cl * c - vmax * c / (km + c) - first - second, first, second, c

    for low, high in pairwise(edges):
        state[0] += f * sum(amount for route, time, amount, _ in doses if route == "oral" and time == low)
        state[1] += sum(amount for route, time, amount, _ in doses if route == "bolus" and time == low)
        rate = sum(amount / duration for _, time, amount, duration in doses if time <= low < time + duration)
        solved = solve_ivp(
            slopes, (low, high), state, "DOP853", args=(rate,), dense_output=True, rtol=1e-11, atol=1e-12
        )
        state = solved.y[:, -1].copy()
        pieces.append(solved.sol)

    def read(row, times):
        times = np.atleast_1d(np.asarray(times, float))
        piece, values = np.searchsorted(edges, times, "right") - 1, np.zeros(len(times))
        for i in np.unique(piece[piece >= 0]):
            values[piece == i] = pieces[i](times[piece == i])[row]
        return values

    return lambda times: read(1, times) / v, lambda times: read(4, times)
