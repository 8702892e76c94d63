import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from validate.running import run_suite

FOLDER = Path(__file__).parents[2] / "data" / "epirubicin"


@pytest.fixture(scope="module")
def results():
    return run_suite(FOLDER / "suite.toml")


def external(results, kind):
    return next(o for o in results.checks if (o.kind, o.data, o.stratum) == (kind, "external", None))


def test_the_script_gives_the_data_with_the_papers_designs():
    studies = runpy.run_path(str(FOLDER / "simulate.py"))["studies"]()
    for name, patients, samples in ("development", 105, (8, 18)), ("external", 79, (2, 6)):
        stored = pd.read_csv(FOLDER / f"{name}.csv")
        np.testing.assert_allclose(studies[name], stored, rtol=1e-3)  # the last of four digits may round either way
        counts = stored.query("MDV == 0").groupby("ID").size()
        assert len(counts) == patients
        assert counts.between(*samples).all()


def test_every_internal_check_passes(results):
    internal = [outcome for outcome in results.checks if outcome.data == "internal"]
    assert {"jackknife", "covariate_influence", "cross_validation", "sensitivity"} < {o.kind for o in internal}
    assert {outcome.verdict for outcome in internal} == {"pass"}


def test_externally_concentrations_are_over_predicted_and_clearance_under_predicted(results):
    concentrations, clearance = external(results, "prediction_error"), external(results, "parameter_error")
    assert results.verdict == concentrations.verdict == "fail"
    assert concentrations.metrics["subject_mpe"] > concentrations.expected["subject_mpe"].high
    assert clearance.metrics["mpe_high"] < 0
    assert clearance.metrics["p_global"] < 0.05
