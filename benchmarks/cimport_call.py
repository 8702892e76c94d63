"""One three-compartment profile of 12 points through cimport, beside plain scalar C. Needs Cython and a C compiler."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyximport
from timing import print_table, seconds

import pkcore

SOURCES = Path(__file__).resolve().parent / "cimport"
COUNT = 20_000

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
