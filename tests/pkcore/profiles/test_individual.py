import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from pkcore import InputError, Kinetics, bolus, infusion, oral

TIMES, OBSERVED = np.array([11.5, 2, 6]), np.array([14.0, 31, 20])
ERROR = {"additive": 0.5, "proportional": 0.15}


def steady_infusion(cl, v, dose=1000):
    """One hour every twelve, sampled after its end."""
    k = cl / v
    return dose / cl * np.expm1(-k) / np.expm1(-12 * k) * np.exp(-k * (TIMES - 1))


def log_density(level, observed=OBSERVED):
    return np.nansum(stats.norm.logpdf(observed, level, np.hypot(0.5, 0.15 * level)), axis=-1)


def test_the_likelihood_on_a_grid_of_parameters():
    cl, v = np.array([2.0, 4, 6])[:, None], np.array([30.0, 60])
    regimen = infusion(1000, duration=1, every=12, steady_state=True)
    found = Kinetics(cl=cl, v=v).log_likelihood(regimen, TIMES, OBSERVED, **ERROR)
    assert_allclose(found, log_density(steady_infusion(cl[..., None], v[:, None])), rtol=1e-10)


def test_the_estimate_is_the_mode_of_each_patients_posterior():
    observed = np.array([OBSERVED, [np.nan, 12, 5], [np.nan] * 3])
    typical, doses, omega = np.array([3.0, 5, 4]), np.array([1000, 500, 750]), [[0.09, 0.03], [0.03, 0.06]]
    regimen = infusion(doses, duration=1, every=12, steady_state=True)
    variances = {"cl": 0.09, "v": 0.06, ("v", "cl"): 0.03}
    found = Kinetics(cl=typical, v=50).individualise(regimen, TIMES, observed, omega=variances, **ERROR)

    def minus_log_posterior(eta, i):
        level = steady_infusion(typical[i] * np.exp(eta[0]), 50 * np.exp(eta[1]), doses[i])
        return -log_density(level, observed[i]) - stats.multivariate_normal.logpdf(eta, cov=omega)

    modes = np.array([optimize.minimize(minus_log_posterior, [0, 0], args=(i,), tol=1e-8).x for i in range(3)])
    assert_allclose([found.etas["cl"], found.etas["v"]], modes.T, atol=1e-4)
    assert_allclose(found.kinetics.auc(regimen, 0, 12), doses / (typical * np.exp(modes[:, 0])), rtol=1e-4)
    likelihood = Kinetics(cl=4, v=50).log_likelihood(regimen, TIMES, observed, **ERROR)
    assert_allclose(likelihood, log_density(steady_infusion(4, 50, doses[:, None]), observed), rtol=1e-10, atol=1e-12)


def test_precise_samples_recover_a_saturable_patient():
    shared, times = {"km": 4, "ka": 1, "lag": 0.3}, [1, 3, 23, 47, 50, 70]
    regimen = oral([[600], [900]]) + oral([200, 300], at=12, every=12)
    observed = Kinetics(vmax=28, v=41, **shared).concentrations(regimen, times)
    found = Kinetics(vmax=20, v=50, **shared).individualise(
        regimen, times, observed, omega={"vmax": 0.1, "v": 0.1}, proportional=0.001
    )
    assert_allclose(found.kinetics.parameters["vmax"], np.full((2, 2), 28), rtol=1e-3)
    assert_allclose(found.kinetics.parameters["v"], np.full((2, 2), 41), rtol=1e-3)


def test_one_sample_may_be_given_as_numbers():
    found = Kinetics(cl=1, v=10).log_likelihood(bolus(100), 10, 4, additive=2)
    assert found == pytest.approx(stats.norm.logpdf(4, 10 / np.e, 2))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"proportional": 0}, "residual error is needed"),
        ({"times": [12, 13]}, "coincides with a bolus"),
        ({"times": [-1, 13]}, "at time -1 is zero"),
        ({"times": [1, 2, 3]}, "(3,) and (2,)"),
        ({"observed": [np.inf, 1]}, "finite concentrations"),
        ({"observed": [np.nan, np.nan]}, "finite concentrations"),
        ({"observed": ["<0.1", 2]}, "must be a number"),
        ({"omega": {"CL": 0.1}}, 'Did you mean "cl"?'),
        ({"omega": 0.1}, "omega must give"),
        ({"omega": {"cl": -0.1}}, "positive"),
        ({"omega": {"cl": 0.1, ("cl", "v"): 0.01}}, "two parameters that have variances"),
        ({"omega": {"cl": 0.1, "v": 0.1, ("cl", "v"): 0.2}}, "not positive definite"),
        ({"omega": {"cl": 0.1, "v": 0.1, ("cl", "v"): 0.02, ("v", "cl"): 0.03}}, "twice"),
    ],
)
def test_bad_arguments_are_explained(changes, message):
    arguments = {"times": [1, 5], "observed": [9, 6], "omega": {"cl": 0.1}, "proportional": 0.1} | changes
    with pytest.raises(InputError, match=re.escape(message)):
        Kinetics(cl=1, v=10).individualise(bolus(100, every=12), **arguments)
