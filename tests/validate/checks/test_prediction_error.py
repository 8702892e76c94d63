import numpy as np
import pytest

MODEL = """$PROBLEM A constant concentration of 10
$INPUT ID TIME DV
$DATA flat.csv
$PRED
Y = {y}
$THETA 10
$OMEGA 0.3
$SIGMA 0.2
$ESTIMATION METHOD=1 MAXEVAL=0
"""
PLAIN, LOGGED = "THETA(1)*EXP(ETA(1) + EPS(1))", "LOG(THETA(1)) + ETA(1) + EPS(1)"


def measured(folder, y, values, model_keys=""):
    (folder.path / "model.ctl").write_text(MODEL.format(y=y))
    (folder.path / "flat.csv").write_text("".join(f"{i + 1},1,{value}\n" for i, value in enumerate(values)))
    return folder.run(model_keys + '[[check]]\nkind = "prediction_error"').checks[0]


def test_by_hand_with_observations_of_zero_or_less_left_out(folder):
    metrics = measured(folder, PLAIN, [5, 10, 20, 8, 0, -1]).metrics
    assert metrics["mpe"] == pytest.approx((100 + 0 - 50 + 25) / 4)
    assert metrics["rmse"] == pytest.approx(np.sqrt((100**2 + 50**2 + 25**2) / 4))
    assert metrics["rmse_absolute"] == pytest.approx(np.sqrt((25 + 100 + 4) / 4))
    assert metrics["n_nonpositive"] == 2


def test_errors_of_logarithms_are_on_the_concentration_scale(folder):
    values = np.array([5, 10, 20, 8, 0.5])
    assert measured(folder, LOGGED, np.log(values)).metrics["mpe"] == pytest.approx(np.mean(1000 / values - 100))


def test_the_scale_can_be_declared(folder):
    outcome = measured(folder, "THETA(1) + ETA(1) + EPS(1)", [10 - np.log(2)] * 5, "log_scale = true\n")
    assert outcome.metrics["mpe"] == pytest.approx(100)


def test_a_true_model_passes_with_its_positive_mpe_and_a_biased_one_fails(folder):
    values = 10 * np.random.default_rng(0).lognormal(0, np.sqrt(0.5), 1000)
    true = measured(folder, PLAIN, values)
    assert true.expected["mpe"].median == pytest.approx(100 * (np.exp(0.25) - 1), abs=1)
    assert true.metrics["mpe"] > 25
    assert true.verdict == "pass"
    assert measured(folder, PLAIN, 1.5 * values).verdict == "fail"
