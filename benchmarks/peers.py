"""Fits and simulations on two threads, beside nlmixr2, rxode2 and mrgsolve.

With --rscript, nlmixr2 and rxode2 are timed in this run. Otherwise, and always for mrgsolve, recorded times are used.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np
from timing import WORKLOADS, fit_with_covariance, load, print_table, seconds

import pkcore

CUT_OFF = 360  # a peer's fit is stopped here, and counts as this long
# From workloads/README.md: seconds on two threads, without compilation; and the lowest objective that the peer reached.
RECORDED_FITS = {
    "pheno": (3.3, 586.279),
    "theoph": (2.4, 104.324),
    "epirubicin": (162, 10513.066),
    "metabolite": (CUT_OFF, -1717.3),
    "mm": (204, -2361.814),
    "large": (CUT_OFF, -6639.6),
}
# rxode2's and mrgsolve's seconds for 1000 replicates, and the arguments of rxode2's fastest run.
RECORDED_SIMULATIONS = {
    "epirubicin": (2.2, 1.0, ["epirubicin_lincmt"]),
    "metabolite": (52, 9.9, ["metabolite", "dop853", "10", "1"]),
    "mm": (11.7, 14.3, ["mm", "dop853", "10", "1"]),
}


def run_r(script: str, *arguments: str) -> dict:
    command = [options.rscript, script, "2", *arguments]
    done = subprocess.run(command, cwd=options.shared / "workloads", capture_output=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def least(*spans: dict) -> float:
    """Wall or CPU time, whichever is shorter, so that a busy machine does not count against a peer."""
    return min(sum(span[clock] for span in spans) for clock in ("wall", "cpu"))


def time_nlmixr2(name: str) -> float:
    spans = run_r(f"{name}/nlmixr2.R")["seconds"]
    return min(least(spans["optimisation"], spans["covariance"]), CUT_OFF)


def time_rxode2(name: str) -> float:
    return min(map(least, run_r("rxode2_simulate.R", *RECORDED_SIMULATIONS[name][2])["simulate"]))


def fit_row(name: str) -> tuple:
    model, data = load(options.shared, name)
    ours, fit = seconds(lambda: fit_with_covariance(model, data, 2), 3)
    recorded, lowest = RECORDED_FITS[name]
    theirs, source = float(nlmixr2.get(name, recorded)), "this run" if name in nlmixr2 else "recorded"
    return name, fit.status, f"{fit.ofv:.3f}", f"{lowest:.3f}", ours, theirs, source, round(theirs / ours)


def simulation_row(name: str) -> tuple:
    model, data = load(options.shared, name)
    truth = json.loads((options.shared / "workloads" / name / "truth.json").read_bytes())
    theta, sigma = (np.array(list(truth[part].values()), float) for part in ("theta", "sigma"))
    model = model.with_estimates(pkcore.Estimates(theta, np.array(truth["omega"], float), np.diag(sigma)))
    ours, _ = seconds(lambda: pkcore.simulate(model, data, 1000, threads=2))
    recorded, mrgsolve, _ = RECORDED_SIMULATIONS[name]
    theirs, source = float(rxode2.get(name, recorded)), "this run" if name in rxode2 else "recorded"
    return name, ours, theirs, source, mrgsolve, round(min(theirs, mrgsolve) / ours)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path, help="the folder that holds workloads/")
parser.add_argument("--rscript", help="an Rscript that has nlmixr2, with its compilers on PATH")
options = parser.parse_args()
# Where nlmixr2 does not finish, running it again would only wait for the cut-off.
live = [name for name in WORKLOADS if options.rscript and RECORDED_FITS[name][0] < CUT_OFF]
rxode2 = {name: time_rxode2(name) for name in live if name in RECORDED_SIMULATIONS}
nlmixr2 = {name: time_nlmixr2(name) for name in live}
print_table(
    ["Fit and covariance", "Status", "Objective", "Peer's lowest", "pkcore, s", "nlmixr2, s", "Timed", "Speed-up"],
    list(map(fit_row, WORKLOADS)),
)
print_table(
    ["1000 replicates", "pkcore, s", "rxode2, s", "Timed", "mrgsolve (recorded), s", "Speed-up"],
    list(map(simulation_row, RECORDED_SIMULATIONS)),
)
