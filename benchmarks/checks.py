"""Every kind of check, alone in a suite and through the Python interface, on two threads.

Each time includes reading the files, the fit and its covariance step: `conditioning` does little else.
"""

import argparse
import tempfile
import time
from pathlib import Path

from timing import print_table, seconds

from validate import api
from validate.checks import kinds

# Each kind's keys. Counts of refits are far below the defaults, to keep this short.
SETTINGS = {
    "bootstrap": "samples = 100",
    "conditioning": "",
    "convergence": "",
    "covariate_influence": 'base = "base"',
    "cross_validation": 'parameter = "CL"',
    "exposure": "",
    "forest": "",
    "goodness_of_fit": "",
    "jackknife": "groups = 20",
    "likelihood_profile": 'parameters = ["CL", "omega(CL)"]',
    "missing_covariates": "",
    "missing_variability": "",
    "model_comparison": 'against = "base"\nsamples = 20\nsimulations = 50',
    "npde": "",
    "parameter_error": "simulations = 50",
    "population_comparison": 'data = "external"',
    "precision": "",
    "prediction_error": "",
    "reproduction": 'model = "nonmem"',
    "residual_model": "",
    "sensitivity": "repeats = 4",
    "shrinkage": "",
    "sir": "samples = 100\nrounds = 2",
    "time_dependence": "",
    "vpc": "",
}
# By workload: the line that takes a covariate out of the base model, and the NONMEM run to reproduce.
INPUTS = {
    "pheno": (("(-1, 0.11)", "0 FIX"), "pheno-focei"),
    "large": (("0.975 ", "0 FIX "), "oral2-covariates"),
}
HEAD = """
models.final.file = '{workload}/model.ctl'
models.base = {{ file = 'base.ctl', data = '{workload}/data.csv' }}
models.nonmem = {{ file = '{run}/model.ctl', estimates = '{run}/model.ext' }}
data.external.file = '{workload}/data.csv'
"""


def timed(kind: str, name: str, folder: Path) -> tuple[float, float]:
    """Wall and CPU time."""
    (change, run), workload = INPUTS[name], options.shared / "workloads" / name
    (folder / "base.ctl").write_text((workload / "model.ctl").read_text().replace(*change))
    head = HEAD.format(workload=workload, run=options.shared / "nonmem-runs" / run)
    (folder / "suite.toml").write_text(f'{head}[[check]]\nkind = "{kind}"\n{SETTINGS[kind]}\n')
    repeats, began = 3 if name == "pheno" else 1, time.process_time()
    wall, validation = seconds(lambda: api.run(folder / "suite.toml", threads=2), repeats)
    for outcome in validation.results.checks:
        if outcome.verdict == "error":
            raise SystemExit(f"{name}: {outcome.sentence}")
    return wall, (time.process_time() - began) / repeats


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=lambda text: Path(text).resolve(), help="the folder that holds workloads/")
parser.add_argument("kinds", nargs="*", default=list(SETTINGS), help="default: all")
options = parser.parse_args()
if missing := set(kinds()) - set(SETTINGS):
    raise SystemExit(f"Not timed: {', '.join(sorted(missing))}. Add each to SETTINGS.")
with tempfile.TemporaryDirectory() as scratch:
    print_table(
        ["Kind", "Keys", "59 subjects, s", "CPU, s", "1,000 subjects, s", "CPU, s"],
        (
            (
                kind,
                SETTINGS[kind].replace("\n", ", "),
                *(t for name in INPUTS for t in timed(kind, name, Path(scratch))),
            )
            for kind in options.kinds
        ),
    )
