import numpy as np
import pytest
from balanced import OF_A_MEAN, SAMPLES, SIGMA, table, typical_means, write_data, write_model
from scipy import optimize

from pkcore.errors import InputError

PROFILE = '[[check]]\nkind = "likelihood_profile"\n'


def ends(results):
    return table(results, "intervals")[["from", "to"]].to_numpy(float)


@pytest.mark.parametrize(("level", "z"), [(95, 1.96), (80, 1.2816)])
def test_a_slope_has_the_interval_of_least_squares(folder, level, z):
    means, x = typical_means(20), np.arange(20.0)
    write_model(folder, slope=True)
    write_data(folder, means, x)
    results = folder.run(PROFILE + f"level = {level}")
    margin = z * np.sqrt(OF_A_MEAN / (20 * x.var()))  # the intercept follows
    assert ends(results)[1] - np.polyfit(x, means, 1)[0] == pytest.approx([-margin, margin], rel=0.005)
    assert results.checks[0].metrics["max_asymmetry"] == pytest.approx(1, abs=0.01)
    assert results.verdict == "pass"


def test_a_variance_has_its_skewed_interval(folder):
    means = typical_means(20)
    write_model(folder, omega="1")
    write_data(folder, means)

    def excess(variance):
        return 20 * (np.log(variance / means.var()) + means.var() / variance - 1) - 3.8415

    exact = [optimize.brentq(excess, means.var(), end) - SIGMA / SAMPLES for end in (0.01, 100)]
    assert ends(folder.run(PROFILE))[1] == pytest.approx(exact, rel=0.003)


def test_a_variance_that_may_be_zero_warns(folder):
    write_model(folder, omega="1")
    write_data(folder, 10 + 0.35 * np.resize([-1, 1], 20))
    results = folder.run(PROFILE)
    assert np.isnan(ends(results)[1]).tolist() == [True, False]
    assert results.verdict == "warn"


def test_a_parameter_that_the_data_cannot_limit_fails_and_is_named(folder):
    write_model(folder, level="THETA(1)*X/(THETA(2) + X)", thetas="(0, 10) (0, 1)")
    write_data(folder, typical_means(20), np.linspace(100, 200, 20))
    outcome = folder.run(PROFILE).checks[0]
    assert outcome.verdict == "fail"
    assert "THETA" in outcome.cause


@pytest.mark.parametrize(("name", "cause"), [("cl", 'Did you mean "CL"'), ("omega(V)", "in a block")])
def test_bad_names_are_refused(folder, name, cause):
    folder.model("model.ctl", {"$OMEGA\n": "$OMEGA BLOCK(2)\n", "0.02  ; V": "0.01 0.02 ; V"})
    with pytest.raises(InputError, match=cause):
        folder.run(PROFILE + f'parameters = "{name}"')
