import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pkcore
from validate.running import Run

STUDY = Path(__file__).parents[2] / "data" / "morphine"


@pytest.fixture(scope="module")
def jobs():
    return Run(STUDY / "suite.toml").jobs


def test_the_script_writes_the_data():
    script = runpy.run_path(STUDY / "simulate.py")
    for name in script["TRIALS"]:
        np.testing.assert_allclose(script["simulate"](name), pd.read_csv(STUDY / f"{name}.csv"), atol=2e-4)


def test_the_suite_runs_all_six_criteria_on_both_models(jobs):
    six = {"conditioning", "bootstrap", "goodness_of_fit", "shrinkage", "npde", "parameter_error"}
    for model, size in ("systematic", 18), ("allometric", 35):
        own = [job for job in jobs if job.case.model_name == model]
        assert six <= {job.check.kind for job in own}
        assert len(pkcore.read_model(STUDY / f"{model}.ctl").estimated) == size


def test_the_fit_recovers_the_values_that_simulated_the_data(jobs):
    fit, truth = jobs[0].case.fit(), pkcore.read_model(STUDY / "systematic.ctl")
    distance = fit.values - [parameter.of(truth.estimates) for parameter in truth.estimated]
    assert distance @ np.linalg.solve(fit.covariance("R").matrix, distance) < 42.3  # chi-squared(18) at 0.999


def test_only_the_rival_is_ill_conditioned(jobs):
    assert [job.outcome(job.cells[0]).verdict for job in jobs[:2]] == ["pass", "fail"]


def test_the_rival_is_biased_on_its_own_data_while_its_individual_predictions_look_fine(jobs):
    job = next(each for each in jobs if each.application.key == ("goodness_of_fit", "allometric", "internal"))
    cell = next(each for each in job.cells if each.analyte.name == "M3G" and not each.stratum)
    found = job.check.measure(job.case, cell)
    assert found.metrics["bias_early"] < min(-25, found.replicated["bias_early"][1:].min())
    early = cell.rows & (job.case.observations.time_after_dose < 1)
    assert abs(np.median((job.case.column("DV") - job.case.fit().residuals["IPRED"])[early])) < 0.1
