"""The NumPy API on 100,000 subjects, against vectorised NumPy and SciPy's solve_ivp. Every answer is compared too."""

import argparse
import time
from functools import partial

import numpy as np
from scipy.integrate import solve_ivp
from timing import print_table, seconds

import pkcore

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--cpu", action="store_true", help="one thread, and CPU seconds: for a busy machine")
CLOCK, THREADS = (time.process_time, 1) if parser.parse_args().cpu else (time.perf_counter, None)
SUBJECTS, SOLVED_ONE_BY_ONE, DOSE, DURATION = 100_000, 200, 500, 1
TIMES = np.array([0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 18, 24])
TOLERANCES = {"rtol": 1e-8, "atol": 1e-10}  # the relative one is the API's own


def population(**typical):
    rng = np.random.default_rng(1)
    return {name: value * np.exp(0.3 * rng.standard_normal(SUBJECTS)) for name, value in typical.items()}


def exponentials(weights, rates):
    return sum(weight[:, None] * np.exp(-rate[:, None] * TIMES) for weight, rate in zip(weights, rates, strict=True))


def one_compartment_oral(cl, v, ka):
    k = cl / v
    weight = DOSE * ka / (v * (ka - k))
    return exponentials([weight, -weight], [k, ka])


def two_compartments_oral(cl, v, q, vp, ka):
    k10, k12, k21 = cl / v, q / v, q / vp
    total = k10 + k12 + k21
    alpha = (total + np.sqrt(total**2 - 4 * k10 * k21)) / 2
    beta = k10 * k21 / alpha
    a = DOSE * ka / v * (k21 - alpha) / ((ka - alpha) * (beta - alpha))
    b = DOSE * ka / v * (k21 - beta) / ((ka - beta) * (alpha - beta))
    return exponentials([a, b, -a - b], [alpha, beta, ka])


def three_compartment_modes(cl, v, q, vp, q2, vp2):
    k10, k12, k21, k13, k31 = cl / v, q / v, q / vp, q2 / v, q2 / vp2
    third = (k10 + k12 + k13 + k21 + k31) / 3
    pairs = k10 * (k21 + k31) + k21 * k31 + k12 * k31 + k13 * k21
    radius = np.sqrt(third**2 - pairs / 3)
    angle = np.arccos((third**3 - (third * pairs - k10 * k21 * k31) / 2) / radius**3) / 3
    rates = [third + 2 * radius * np.cos(angle + 2 * np.pi * i / 3) for i in range(3)]
    weights = [
        DOSE / v * (k21 - x) * (k31 - x) / ((rates[i - 1] - x) * (rates[i - 2] - x)) for i, x in enumerate(rates)
    ]
    return weights, rates


def three_compartments_bolus(**parameters):
    return exponentials(*three_compartment_modes(**parameters))


def three_compartments_infusion(**parameters):
    running, over = np.minimum(TIMES, DURATION), np.maximum(TIMES - DURATION, 0)
    return sum(
        (weight / rate / DURATION)[:, None] * (1 - np.exp(-rate[:, None] * running)) * np.exp(-rate[:, None] * over)
        for weight, rate in zip(*three_compartment_modes(**parameters), strict=True)
    )


def michaelis_menten(vmax, km, v, ka):
    """One system of equations for all the subjects given."""

    def slopes(_, amounts):
        depot, central = amounts.reshape(2, -1)
        return np.concatenate([-ka * depot, ka * depot - vmax * central / (km * v + central)])

    start = np.repeat([DOSE, 0.0], len(v))
    return solve_ivp(slopes, (0, TIMES[-1]), start, t_eval=TIMES, **TOLERANCES).y[len(v) :] / v[:, None]


def michaelis_menten_one_by_one(vmax, km, v, ka):
    def solve(vmax, km, v, ka):
        def slopes(_, amounts):
            depot, central = amounts
            return -ka * depot, ka * depot - vmax * central / (km * v + central)

        return solve_ivp(slopes, (0, TIMES[-1]), [DOSE, 0], t_eval=TIMES, **TOLERANCES).y[1] / v

    return np.array([solve(*own) for own in np.transpose([vmax, km, v, ka])[:SOLVED_ONE_BY_ONE]])


def compare(title, rival, route, parameters, repeats=9):
    def ours():
        return pkcore.Kinetics(**parameters, threads=THREADS).concentrations(route(DOSE), TIMES)

    own_time, levels = seconds(ours, 9, CLOCK)
    rival_time, expected = seconds(lambda: rival(**parameters), repeats, CLOCK)
    rival_time *= SUBJECTS / len(expected)
    difference = float((abs(levels[: len(expected)] - expected) / expected.max(axis=1, keepdims=True)).max())
    return title, 1000 * own_time, round(1000 * rival_time, 1), round(rival_time / own_time, 1), difference


infusion = partial(pkcore.infusion, duration=DURATION)
one, saturable = population(cl=5, v=50, ka=1.5), population(vmax=40, km=4, v=50, ka=1.5)
two, three = population(cl=5, v=50, q=8, vp=80, ka=1.5), population(cl=5, v=20, q=15, vp=40, q2=2, vp2=150)
print_table(
    ["100,000 subjects, 12 times", "pkcore, ms", "Other, ms", "Ratio", "Largest difference / peak"],
    [
        compare("One compartment, oral: NumPy", one_compartment_oral, pkcore.oral, one),
        compare("Two compartments, oral: NumPy", two_compartments_oral, pkcore.oral, two),
        compare("Three compartments, bolus: NumPy", three_compartments_bolus, pkcore.bolus, three),
        compare("Three compartments, infusion: NumPy", three_compartments_infusion, infusion, three),
        compare(
            "Michaelis-Menten: solve_ivp by subject, scaled from 200",
            michaelis_menten_one_by_one,
            pkcore.oral,
            saturable,
            1,
        ),
        compare("Michaelis-Menten: solve_ivp on all as one system", michaelis_menten, pkcore.oral, saturable, 1),
    ],
)

patient, regimen = pkcore.Kinetics(cl=5, v=50, q=8, vp=80, ka=1.5), pkcore.oral(DOSE, every=12, steady_state=True)
fresh_times = (TIMES + shift for shift in np.linspace(0.01, 0.1, 1000))
small_calls = {
    "concentrations": lambda: patient.concentrations(regimen, TIMES),
    "concentrations, at times not seen before": lambda: patient.concentrations(regimen, next(fresh_times)),
    "auc": lambda: patient.auc(regimen, 0, 12),
    "peak": lambda: patient.peak(regimen, 0, 12),
    "individualise": lambda: patient.individualise(regimen, [2, 11], [14, 7], omega={"cl": 0.1, "v": 0.1}, additive=1),
}
print_table(["One subject", "ms"], [(name, 1000 * seconds(call, 51, CLOCK)[0]) for name, call in small_calls.items()])
