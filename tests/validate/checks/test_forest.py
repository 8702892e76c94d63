"""Against the closed forms of one compartment with first-order absorption."""

import numpy as np
import pytest
import trials
from balanced import table

import pkcore
from pkcore.errors import InputError

CHECK = '[[check]]\nkind = "forest"\nsamples = 4000\nreference.WT = 70\ncovariates.WT = [50, 100]\n'
ESTIMATED_POWER = {"(WT / 70)**0.75": "(WT / 70)**THETA(4)", "(0, 1.2)": "(0, 1.2) 0.75"}


def exposures(theta, weight, dose, every=np.inf, doses=np.inf, until=24):
    cl, v, ka = theta[0] * (weight / 70) ** theta[3], theta[1] * weight / 70, theta[2]
    rates = np.array([cl / v, ka])
    heights = (
        dose
        / v
        * ka
        / (ka - rates[0])
        * np.array([1, -1])
        * np.expm1(-doses * rates * every)
        / np.expm1(-rates * every)
    )
    peak = np.log(-heights[1] * ka / (heights[0] * rates[0])) / (ka - rates[0])
    levels = [heights @ np.exp(-rates * time) for time in (peak, min(every, until))]
    return [heights @ (-np.expm1(-rates * every) / rates), *levels]


@pytest.fixture
def fit(folder):
    trials.write(folder.path, "oral", 3)
    folder.model("model.ctl", ESTIMATED_POWER)
    return pkcore.fit(pkcore.read_model(folder.path / "model.ctl"))


@pytest.mark.parametrize("edits", [{}, trials.AS_ODE], ids=["closed form", "ODE"])
@pytest.mark.parametrize(
    ("stated", "regimen"),
    [
        ("", {"dose": 100}),
        ("regimen = { dose = 40, every = 8 }", {"dose": 40, "every": 8}),
        ("regimen = { dose = 40, every = 8, doses = 3 }", {"dose": 40, "every": 8, "doses": 3}),
    ],
)
def test_exposures_match_the_closed_forms(folder, fit, edits, stated, regimen):
    folder.model("model.ctl", edits)
    found = table(folder.run(CHECK.replace("4000", "50") + stated), "effects").query(
        "quantity in ['AUC', 'peak', 'trough']"
    )
    expected = np.transpose([exposures(fit.estimates.theta, weight, **regimen) for weight in (70, 50, 100)])
    np.testing.assert_allclose(found["value"], expected.ravel(), rtol=1e-3)  # the two fits differ by their tolerance
    np.testing.assert_allclose(found["ratio"], (expected / expected[:, :1]).ravel(), rtol=1e-3)


def test_an_interval_is_that_of_the_exponent_and_a_dose_can_follow_the_weight(folder, fit):
    results = folder.run(CHECK + 'regimen = { dose = 2, per = "WT" }')
    found = table(results, "effects").set_index(["quantity", "subject"])
    power, error = fit.values[3], fit.covariance().standard_errors[3] * 2.023 * (40 / 39) ** 0.5
    ratios = (100 / 70) ** np.array([power, power - error, power + error])
    np.testing.assert_allclose(found.loc["CL", "WT = 100"].iloc[1:], ratios, rtol=0.015)
    np.testing.assert_allclose(found.loc["AUC", "WT = 100"].iloc[1:], (100 / 70 / ratios)[[0, 2, 1]], rtol=0.015)
    assert results.verdict == "pass"


def test_an_effect_that_could_matter_either_way_warns(folder, fit):
    (outcome,) = folder.run(CHECK + "band = [0.99, 1.01]\n" + 'regimen = { dose = 2, per = "WT" }').checks
    assert (outcome.verdict, outcome.metrics["n_undecided"]) == ("warn", 2)


def test_an_infusion_peaks_at_its_end(folder):
    fit = pkcore.fit(pkcore.read_model(folder.path / "model.ctl"))
    text = '[[check]]\nkind = "forest"\nreference = { WT = 2, APGR = 8 }\n'
    text += "regimen = { dose = 10, every = 12, duration = 2 }"
    found = table(folder.run(text), "effects").set_index(["quantity", "subject"])["value"]
    cl, v = 2 * fit.values[:2]
    peak = 5 / cl * np.expm1(-2 * cl / v) / np.expm1(-12 * cl / v)
    assert [found[name, "reference"] for name in ("AUC", "peak", "trough")] == pytest.approx(
        [10 / cl, peak, peak * np.exp(-10 * cl / v)], rel=1e-6
    )


def test_a_covariate_that_the_model_lacks_is_refused(folder):
    with pytest.raises(InputError, match='no covariate "AGE"'):
        folder.run('[[check]]\nkind = "forest"\ncovariates.AGE = 3\n')
