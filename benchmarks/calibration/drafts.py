"""How often the whole suite that `pkvalid init` drafts blocks a model, warns of it, and names its fault.

python benchmarks/calibration/drafts.py [--data-sets 100] [--seed 1] [DESIGN ...]
"""

import argparse
import runpy
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scenarios import DESIGNS, SCENARIOS

import pkcore
from validate.drafting import draft_suite
from validate.running import run_suite

TRIALS = runpy.run_path(str(Path(__file__).parents[2] / "tests" / "trials.py"))
TRUE = [
    *("oral", "oral+n12", "oral+block+combined+n12", "oral+tiny+n30", "oral+combined+n30", "oral+occasions+n30"),
    *("oral+m1+n60", "oral+m3+n30", "oral+dropout+n60", "oral+noise", "oral+sparse+n60", "bolus+log+n30"),
    *("monitoring", "monitoring+stop+n60", "monitoring+troughs+stop+n60"),
]
FAULTS = {  # the kind that should tell of each, and its words
    "oral+subgroup": ("missing_covariates", "GRP = 1 on CL"),
    "oral+period": ("time_dependence", "on CL"),
    "oral+zero": ("time_dependence", "absorption"),
    "oral+varying": ("missing_variability", "between occasions on CL"),
    "oral+additive": ("residual_model", "on the error"),
    "oral+correlated": ("missing_variability", "a correlation with CL on V"),
    "oral+heavy": ("residual_model", "heavy tails"),
    "bolus+log+renal+n60": ("missing_covariates", "KIDNEY = severe on CL"),
    "monitoring+subgroup+n60": ("missing_covariates", "GRP = 1 on CL"),
}


STUDIES = ["phenobarbital", "epirubicin", "morphine"]


def write(folder, design, seed):
    """A trial, or the design of a shipped study with data from its own model."""
    if design not in STUDIES:
        return TRIALS["write"](folder, design, seed)
    scenario = next(each for each in SCENARIOS if each.design == design and each.refitted and not each.model)
    (folder / "model.ctl").write_text(scenario.control_stream(scenario.truth))
    frame = DESIGNS[design].records(seed).astype(float)
    model = pkcore.read_model(folder / "model.ctl")
    frame.loc[frame.MDV == 0, "DV"] = pkcore.simulate(model, frame, seed=seed).dv[:, 0]
    return frame.to_csv(model.layout.path, index=False, float_format="%.8g")


def run(design, seed):
    """The verdict, the checks that did not pass, and whether each interval of the parameter table holds the truth."""
    with tempfile.TemporaryDirectory() as name:
        write(folder := Path(name), design, seed)
        (suite := folder / "suite.toml").write_text(draft_suite(suite, folder / "model.ctl"))
        results, stated = run_suite(suite, threads=1), pkcore.read_model(folder / "model.ctl")
    truth = {each.name: each.of(stated.estimates) for each in stated.estimated}
    covers = [
        (2 * k + (row["parameter"][:5] in ("omega", "sigma")), low <= truth[row["parameter"]] <= row[f"{origin}97.5%"])
        for table in results.models[0].tables[:1]
        for row in table.records
        for k, origin in enumerate(("", "bootstrap "))
        if (low := row.get(f"{origin}2.5%")) is not None
    ]
    flagged = [
        (each.kind, each.verdict, each.message) for each in results.checks if each.verdict in ("warn", "fail", "error")
    ]
    return results.verdict, flagged, covers


def row(design, runs):
    verdicts, (kind, words) = Counter(verdict for verdict, _, _ in runs), FAULTS.get(design, ("", ""))
    named = sum(any(own == kind and words in text for own, _, text in flagged) for _, flagged, _ in runs)
    shares = [100 * count / len(runs) for count in (verdicts["fail"] + verdicts["error"], verdicts["warn"], named)]
    covers = np.array([each for _, _, covers in runs for each in covers], int).reshape(-1, 2)
    coverage = [f"{100 * part.mean():.1f}" if len(part := covers[covers[:, 0] == k, 1]) else "" for k in range(4)]
    causes = Counter(each for _, flagged, _ in runs for each in {f"{own} {verdict}" for own, verdict, _ in flagged})
    return [
        design,
        *(f"{share:.3g}" for share in shares),
        *coverage,
        ", ".join(f"{n} {k}" for k, n in causes.most_common()),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=[*TRUE, *STUDIES, *FAULTS])
    parser.add_argument("--data-sets", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    seeds = range(options.seed * 10**6, options.seed * 10**6 + options.data_sets)
    print(
        "| Design | Blocked, % | Warned of, % | Fault named, % | Covered: thetas | variances | by BCa | by BCa | By |"
    )
    with ProcessPoolExecutor() as pool:
        for design in options.designs:
            print("| " + " | ".join(row(design, list(pool.map(partial(run, design), seeds)))) + " |", flush=True)
