import numpy as np
import pytest

import pkcore
from validate.study.scales import Scales, theta_scales


def model_of(tmp_path, code, thetas="0.5 0.2"):
    text = (
        f"$PROBLEM\n$INPUT ID DV SEX\n$DATA d.csv\n$PRED\n{code}\nY = P + EPS(1)\n$THETA {thetas}\n$OMEGA 1\n$SIGMA 1\n"
    )
    (path := tmp_path / "m.ctl").write_text(text)
    return pkcore.read_model(path)


@pytest.mark.parametrize(
    ("code", "scales"),
    [
        ("MU_1 = THETA(1) + THETA(2)*SEX\nP = EXP(MU_1 + ETA(1))", ["log", "identity"]),
        ("MU_1 = LOG(THETA(1))\nP = EXP(MU_1 + ETA(1) - THETA(2))", ["identity", "identity"]),
        ("P = THETA(2)/(1 + EXP(-(THETA(1) + ETA(1))))", ["logit", "identity"]),
        ("X = EXP(THETA(1) + THETA(2)*SEX + ETA(1))\nP = X/(1 + X)", ["logit", "identity"]),
        ("P = 1/(1 + EXP(THETA(1) + ETA(1))) + 10**THETA(2)", ["identity", "log10"]),  # it falls as the theta rises
        ("X = THETA(1) + ETA(1)\nIF (SEX.EQ.1) X = X + THETA(2)\nP = 1/(1 + EXP(-X))", ["identity", "identity"]),
        ("P = EXP(THETA(1) + ETA(1)) + THETA(1) + THETA(2)", ["identity", "identity"]),
    ],
)
def test_a_transformation_is_seen_on_the_graph(tmp_path, code, scales):
    assert theta_scales(model_of(tmp_path, code), {}) == scales


def test_errors_follow_the_slope_of_the_transformation():
    scales, values = Scales(list("abcd"), ["identity", "log", "log10", "logit"]), np.array([0.3, -1, 0.5, 2])
    slopes = (scales.natural(values + 1e-6) - scales.natural(values - 1e-6)) / 2e-6
    np.testing.assert_allclose(scales.errors(np.full(4, 0.1), values), 0.1 * slopes, rtol=1e-7)


def test_a_logit_that_runs_off_does_not_look_precise():
    assert Scales(["EMAX"], ["logit"]).relative_errors(np.array([20.0]), np.array([10.0])) == pytest.approx(25, 1e-3)


def test_a_name_that_says_logarithm_is_not_put_on_its_exponential(tmp_path):
    model = model_of(tmp_path, "P = EXP(THETA(1) + ETA(1)) + EXP(THETA(2))", "0.5 ; LOGCL\n0.2 ; LAG")
    assert Scales.of(model, {}).names[:2] == ["exp(LOGCL)", "LAG"]
