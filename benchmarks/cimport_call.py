"""The solvers and the likelihood through cimport, with plain scalar C beside them. Needs Cython and a C compiler."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyximport
from designs import DESIGNS, study
from timing import print_table, seconds

import pkcore
from pkcore.lowlevel import Likelihood

SOURCES = Path(__file__).resolve().parent / "cimport"
COUNT, SOLVED = 20_000, 200
METHODS = {"matrix": -1, "ODE, automatic": 0, "ODE, non-stiff": 1, "ODE, stiff": 2}

with tempfile.TemporaryDirectory() as build:
    sys.path += [str(SOURCES), str(Path(pkcore.get_include()).parent.parent)]
    pyximport.install(build_dir=build, setup_args={"include_dirs": [pkcore.get_include(), str(SOURCES)]})
    import calls

typical = np.array([30, 10, 30, 36, 60, 770, 0])  # as the fields of pk_compartments
models = typical * np.exp(np.random.default_rng(1).normal(0, 0.3, (COUNT, 7)))
times = np.array([0.1, 0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 24, 48])
rows = []
for name, duration in (("all samples after the infusion", 0.05), ("three samples during it", 1)):
    ours, theirs = np.empty((2, COUNT, len(times)))
    pairs = [
        [seconds(lambda f=f, out=out, d=duration: f(models, d, times, out), 1, time.process_time)[0] for f, out in both]
        for both in [((calls.by_pkcore, ours), (calls.by_hand, theirs))] * 25
    ]
    np.testing.assert_allclose(ours, theirs, rtol=1e-8)
    by_pkcore, by_hand = np.median(pairs, axis=0) / COUNT * 1e9
    rows.append((name, by_pkcore, by_hand, by_pkcore / by_hand))
print_table(["Profile", "pk_profile, ns", "Scalar C, ns", "Ratio"], rows)


def solving(method: int, doses: int) -> float:
    found, expected = np.empty((SOLVED, len(times))), np.empty((SOLVED, doses * len(times)))
    taken, _ = seconds(lambda: calls.by_solver(models[:SOLVED], method, doses - 1, times, found), 5, time.process_time)
    calls.by_hand(models[:SOLVED], 1, (times + 12 * np.arange(doses)[:, None]).ravel(), expected)
    np.testing.assert_allclose(found, expected.reshape(SOLVED, doses, -1).sum(axis=1), rtol=1e-4)
    return taken / SOLVED * 1e6


def searching(name: str) -> float:
    likelihood = Likelihood(*study(name, 30))
    return seconds(lambda: calls.objectives(likelihood), 5, time.process_time)[0] / likelihood.n_subjects * 1e6


print_table(
    ["pk_solve", "One dose, µs", "100 doses, µs"],
    [(name, solving(method, 1), solving(method, 100)) for name, method in METHODS.items()],
)
print_table(["pk_objective", "A subject, µs"], [(name, searching(name)) for name in DESIGNS])
