"""Runs the default gate on data sets simulated from true and faulty models, and records what it said of each.

python benchmarks/calibration/run.py [--data-sets 200] [--simulations 1000] [--seed 1] [--only TEXT] [--output FILE]
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
from scenarios import DESIGNS, SCENARIOS

import pkcore
from validate.results.record import worst
from validate.running import Run

KINDS = ("npde", "prediction_error", "vpc")
SUITE = """seed = {seed}
[models.model]
file = "model.ctl"
data = "data.csv"
[units]
TIME = "h"
[strata.group]
column = "{design.column}"
breaks = {breaks}
""" + "".join(f'[[check]]\nkind = "{kind}"\nby = ["group"]\nsimulations = {{simulations}}\n' for kind in KINDS)


def gate(scenario, seed, simulations, folder):
    """The outcomes for one new data set. A model that is not refitted is judged as external data would judge it."""
    design = DESIGNS[scenario.design]
    (folder / "truth.ctl").write_text(scenario.control_stream(scenario.truth))
    frame = design.records(seed).astype(float)
    frame.loc[frame.MDV == 0, "DV"] = pkcore.simulate(pkcore.read_model(folder / "truth.ctl"), frame, seed=seed).dv[
        :, 0
    ]
    frame.to_csv(folder / "data.csv", index=False, float_format="%.8g")
    fixed = {} if scenario.refitted else {"MAXEVAL=9999": "MAXEVAL=0"}
    (folder / "model.ctl").write_text(scenario.control_stream(scenario.model | fixed))
    suite = SUITE.format(seed=seed, simulations=simulations, design=design, breaks=list(design.breaks))
    (folder / "suite.toml").write_text(suite + ('[[check]]\nkind = "conditioning"\n' if scenario.refitted else ""))
    return [job.outcome(cell) for job in Run(folder / "suite.toml", threads=1).jobs for cell in job.cells]


def record(outcomes):
    """The verdicts, what the customary rules would have said, and the first analyte's unadjusted p-values."""
    found = {kind: [outcome for outcome in outcomes if outcome.kind == kind] for kind in KINDS}
    npde, errors, vpc = ([o.metrics for o in found[kind] if o.stratum is None] for kind in KINDS)
    failures = [outcome for outcome in outcomes if outcome.verdict == "fail"]
    return {
        "verdict": worst(outcome.verdict for outcome in outcomes),
        **{kind: worst(outcome.verdict for outcome in found[kind]) for kind in KINDS},
        "conditioning": next((outcome.verdict for outcome in outcomes if outcome.kind == "conditioning"), None),
        "p_global": min(outcome.metrics.get("p_global", 1) for outcome in outcomes),
        "classic_npde": any(m["p_global_classic"] < 0.05 for m in npde),
        "classic_npde_strata": any(o.metrics.get("p_global_classic", 1) < 0.05 for o in found["npde"]),
        "classic_errors": any(abs(m["mdpe"]) > 20 or m["mape"] > 30 or m["f20"] < 35 or m["f30"] < 50 for m in errors),
        "classic_vpc": any(m["outside"] > 5 for m in vpc),
        **{
            f"{kind}.{name}": value
            for kind in KINDS
            for name, value in found[kind][0].metrics.items()
            if name.startswith("p_") and name != "p_global" and not name.endswith("_classic")
        },
        "cause": next((outcome.cause for outcome in failures if outcome.cause), None),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=200)
    parser.add_argument("--simulations", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="the scenarios whose names hold this text")
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("results.csv.gz"))
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for number, scenario in enumerate(SCENARIOS):
            if options.only not in scenario.name:
                continue
            began, first = time.process_time(), options.seed * 10**7 + number * 10**5
            for seed in range(first, first + options.data_sets):
                outcomes = gate(scenario, seed, options.simulations, Path(folder))
                rows.append({"scenario": scenario.name, "seed": seed} | record(outcomes))
            failed = sum(row["verdict"] in ("fail", "error") for row in rows[-options.data_sets :])
            print(f"{scenario.name}: {failed} failed, {time.process_time() - began:.1f} CPU s", flush=True)
            pd.DataFrame(rows).to_csv(options.output, index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
