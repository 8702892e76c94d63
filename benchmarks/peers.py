"""Fits and simulations on two threads, beside nlmixr2, rxode2 and mrgsolve.

With --rscript, nlmixr2 and rxode2 are timed in this run. Otherwise, and always for mrgsolve, recorded times are used.
"""

import argparse
import json
import subprocess
from pathlib import Path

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


def run_r(script: str, *arguments: str) -> dict | None:
    command = [options.rscript, script, "2", *arguments]
    try:
        done = subprocess.run(
            command, cwd=options.shared / "workloads", capture_output=True, check=True, timeout=CUT_OFF
        )
    except subprocess.TimeoutExpired:
        return None
    return json.loads(done.stdout.splitlines()[-1])


def fit_row(name: str) -> tuple:
    model, data = load(options.shared, name)
    ours, fit = seconds(lambda: fit_with_covariance(model, data, 2), 3)
    (theirs, lowest), source = RECORDED_FITS[name], "recorded"
    if options.rscript and name in options.live:
        result, source = run_r(f"{name}/nlmixr2.R"), "this run"
        theirs = sum(result["seconds"][step]["wall"] for step in ("optimisation", "covariance")) if result else CUT_OFF
    return name, fit.status, f"{fit.ofv:.3f}", f"{lowest:.3f}", ours, float(theirs), source, round(theirs / ours)


def simulation_row(name: str) -> tuple:
    model, data = load(options.shared, name)
    truth = options.shared / "workloads" / name / "truth.json"
    model = model.with_estimates(pkcore.read_estimates(truth, model))
    ours, _ = seconds(lambda: pkcore.simulate(model, data, 1000, threads=2))
    (rxode2, mrgsolve, arguments), source = RECORDED_SIMULATIONS[name], "recorded"
    if options.rscript and name in options.live:
        result, source = run_r("rxode2_simulate.R", *arguments), "this run"
        rxode2 = min(run["wall"] for run in result["simulate"]) if result else CUT_OFF
    return name, ours, float(rxode2), source, mrgsolve, round(min(rxode2, mrgsolve) / ours)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path, help="the folder that holds workloads/")
parser.add_argument("--rscript", help="an Rscript that has nlmixr2, with its compilers on PATH")
parser.add_argument("--live", nargs="+", default=WORKLOADS, help="the workloads on which to run the peers")
options = parser.parse_args()
print_table(
    [
        "Fit and covariance",
        "Status",
        "Objective",
        "Peer's lowest",
        "pkcore, s",
        "nlmixr2, s",
        "nlmixr2's time",
        "Speed-up",
    ],
    list(map(fit_row, WORKLOADS)),
)
print_table(
    ["1000 replicates", "pkcore, s", "rxode2, s", "rxode2's time", "mrgsolve (recorded), s", "Speed-up"],
    list(map(simulation_row, RECORDED_SIMULATIONS)),
)
