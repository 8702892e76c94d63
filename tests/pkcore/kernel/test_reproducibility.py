"""Threads change nothing, and instruction sets only the rounding."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import studies
from designs import solved_by

from pkcore import fit, simulate
from pkcore.kernel import instruction_sets


@pytest.mark.parametrize(
    ("name", "method", "solver", "copies"),
    [
        ("ORAL", "FOCE-I", "auto", 10),  # enough subjects for threads to be used
        ("ORAL", "FOCE-I", "nonstiff", 1),
        ("MIXED", "Laplace-I", "auto", 10),
        ("PAIRED", "FOCE", "auto", 10),
        ("ORAL", "FO", "stiff", 1),
    ],
)
def test_any_number_of_threads_gives_the_same_bits(name, method, solver, copies):
    model, data = getattr(studies, name).load(method)
    model, data = solved_by(model, solver, 1e-6), data.take(np.tile(np.arange(data.n_subjects), copies))
    weights = np.random.default_rng(0).poisson(1, (10 if solver == "auto" else 3, data.n_subjects))

    def results(threads):
        found, run = fit(model, data, threads=threads), simulate(model, data, 70, seed=3, threads=threads)
        refits = found.refit(weights, threads=threads)
        return found.values, found.etas, found.covariance().matrix, refits.values, refits.ofv, run.dv, run.etas

    alone = results(1)
    for threads in (2, 5):
        for found, expected in zip(results(threads), alone, strict=True):
            np.testing.assert_array_equal(found, expected)


SCRIPT = """
import json, sys
import pkcore
from pkcore.kernel import instruction_set

results = {}
for path in sys.argv[1:]:
    model = pkcore.read_model(path)
    found = pkcore.fit(model)
    results[path] = {
        "simulated": pkcore.simulate(model, replicates=37).dv.tolist(),
        "objectives": pkcore.evaluate(model).individual_ofv.tolist(),
        "estimates": found.values.tolist(),
        "errors": found.covariance().standard_errors.tolist(),
    }
print(json.dumps([instruction_set, results]))
"""
EXACT = studies.ORAL.code.replace("ADVAN2 TRANS2", "ADVAN12").replace(
    "S2 = V", "S2 = V\nK = CL / V\nK23 = 0.03\nK32 = 0.3\nK24 = 0.01\nK42 = 0.02\nALAG1 = 0.01 * CL"
)
NUMERICAL = studies.ORAL.code.replace("ADVAN2 TRANS2", "ADVAN13 TOL=6\n$MODEL COMP=(DEPOT) COMP=(CENTRAL)").replace(
    "$ERROR", "$DES\nDADT(1) = -KA * A(1)\nDADT(2) = KA * A(1) - CL / V * A(2) / (1 + A(2) / 500)\n$ERROR"
)
# Rounding, which a difference by the etas magnifies 1e4 times, and a second difference 1e4 times more.
TOLERANCES = {"simulated": 1e-10, "objectives": 1e-6, "estimates": 1e-4, "errors": 1e-3}


def test_the_instruction_sets_agree(tmp_path):
    frame = studies.design(studies.ORAL.dv)
    frame.to_csv(tmp_path / "data.csv", index=False)
    head, paths = f"$PROBLEM test\n$INPUT {' '.join(frame)}\n$DATA data.csv IGNORE=@\n", []
    for name, code in (("exact", EXACT), ("numerical", NUMERICAL)):
        paths.append(str(tmp_path / f"{name}.ctl"))
        (tmp_path / f"{name}.ctl").write_text(f"{head}{code}\n$ESTIMATION METHOD=1 INTERACTION\n")
    runs = []
    for name in instruction_sets():
        environment = os.environ | {"PKCORE_INSTRUCTION_SET": name}
        used, results = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT, *paths], env=environment))
        assert used == name
        runs.append(results)
    for results in runs[1:]:
        for path in paths:
            for key, tolerance in TOLERANCES.items():
                floor = tolerance * (key in ("simulated", "objectives"))  # these pass through zero
                np.testing.assert_allclose(results[path][key], runs[0][path][key], tolerance, floor, err_msg=key)
