"""The general engine beside a kernel that is hard-wired to the epirubicin workload, in one run."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from timing import bootstrap_weights, fit_with_covariance, load, print_table, seconds

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path, help="the folder that holds workloads/ and yardstick/")
shared = parser.parse_args().shared

runs = [json.loads(subprocess.check_output([sys.executable, shared / "yardstick/measure.py"])) for _ in range(3)]
floor = {name: float(np.median([run["cpu_seconds"][name] for run in runs])) for name in runs[0]["cpu_seconds"]}

model, data = load(shared, "epirubicin")
n = data.n_subjects
whole, fit = seconds(lambda: fit_with_covariance(model, data, 1), 9, time.process_time)
bootstrap, _ = seconds(lambda: fit.refit(bootstrap_weights(n, 100), threads=1), clock=time.process_time)
jackknife, _ = seconds(lambda: fit.refit(1 - np.eye(n), threads=1), clock=time.process_time)
pairs = {
    "fit and covariance": (whole, floor["fit"] + floor["covariance"]),
    "bootstrap refit": (bootstrap / 100, floor["bootstrap_refit"]),
    "jackknife refit": (jackknife / n, floor["jackknife_refit"]),
}
print_table(
    ["One thread", "pkcore, CPU ms", "Yardstick, CPU ms", "Ratio"],
    [(name, 1000 * ours, 1000 * theirs, ours / theirs) for name, (ours, theirs) in pairs.items()],
)
print(f"\nObjective {fit.ofv:.3f}; the yardstick's {runs[0]['ofv']:.3f}")

one, two = (seconds(lambda t=t: fit.refit(bootstrap_weights(n, 1000), threads=t), 3)[0] for t in (1, 2))
print(f"1000 bootstrap refits: {one:.2f} s on one thread, {two:.2f} s on two: {one / two:.2f} times as fast")
