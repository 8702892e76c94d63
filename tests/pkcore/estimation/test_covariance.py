"""Standard errors, against second differences of the oracle's objective and against closed forms."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import studies
from designs import load, records, samples, solved_by
from oracles.likelihood import hessian, scores
from studies import INTRAVENOUS, ORAL, design

from pkcore import ComputationError, evaluate, fit, simulate

# Both sides take differences, of second order in steps of 0.1% to 1%. Standard errors are quoted to three digits.
RTOL = 3e-3


@cache
def both(name, method):
    study = getattr(studies, name)
    found = fit(*study.load(method))
    return found, forms(study, method, found.values)


def forms(study, method, values):
    etas, steps = study.objectives(values, method)[1], 2e-3 * abs(values)
    each = scores(lambda at: study.objectives(at, method, etas)[0], values, steps)
    inverse = np.linalg.inv(
        hessian(lambda at: study.objectives(at, method, etas)[0].sum() + study.prior(at), values, steps)
    )
    return {"R": 2 * inverse, "S": 4 * np.linalg.inv(each.T @ each), "sandwich": inverse @ each.T @ each @ inverse}


def assert_same_covariance(found, expected, tolerance=RTOL):
    errors = np.sqrt(expected.diagonal())
    np.testing.assert_allclose(found.standard_errors, errors, tolerance)
    np.testing.assert_allclose(found.correlation, expected / np.outer(errors, errors), atol=tolerance)


@pytest.mark.parametrize("form", ["R", "S", "sandwich"])
@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("ORAL", "FO"),
        ("ORAL", "FOCE"),
        ("ORAL", "FOCE-I"),
        ("INTRAVENOUS", "Laplace-I"),
        ("PAIRED", "FOCE-I"),
        ("OCCASIONS", "FOCE-I"),
        ("MIXED", "FO"),
        ("CENSORED", "Laplace-I"),
        ("WITH_PRIOR", "FO"),
    ],
)
def test_pitfall_each_form_has_its_own_factor(name, method, form):
    found, expected = both(name, method)
    assert_same_covariance(found.covariance(form), expected[form])


@pytest.mark.parametrize("solver", ["nonstiff", "stiff"])
def test_a_solvers_error_does_not_show_in_the_standard_errors(solver):
    exact, expected = both("ORAL", "FOCE-I")
    found = evaluate(solved_by(exact.model, solver, tolerance=1e-6), exact.data)
    assert_same_covariance(found.covariance(), expected["sandwich"])


@pytest.mark.parametrize("slope", [-10, 10])
def test_a_jump_in_one_subjects_gradient_does_not_decide_the_curvature(slope):
    code = (
        "$PRED\nSIZE = THETA(1)*EXP(ETA(1))\nK = THETA(2)\n{}\nY = SIZE*EXP(-K*TIME) + EPS(1)\n"
        "$THETA (0, 10) (0, 0.2)\n$OMEGA 0.1\n$SIGMA 0.1\n$ESTIMATION METHOD=1"
    )
    frame = records(*(row for subject in range(1, 61) for row in samples(1, 3, 6, ID=subject)))
    frame["DV"] = simulate(*load(code.format(""), frame)).dv[:, 0]
    smooth = fit(*load(code.format(""), frame))
    kink = f"IF (ID.EQ.1) K = K*(1 + ({slope})*MAX(0, THETA(1) - {smooth.values[0] + 0.01:.8f}))"
    model, data = load(code.format(kink), frame)
    found = evaluate(model.with_estimates(smooth.estimates), data)
    assert not found.uninformed
    assert_same_covariance(found.covariance("R"), smooth.covariance("R").matrix, 0.03)  # one subject in sixty


def test_given_values_that_are_no_minimum_have_the_curvature_of_their_own_scale():
    values = both("INTRAVENOUS", "Laplace-I")[0].values * [1.02, 0.995, 0.9, 0.95]
    model, data = INTRAVENOUS.load()
    moved = replace(model.estimates, theta=values[:2], omega=np.diag(values[2:3]), sigma=np.diag(values[3:]))
    found = evaluate(model.with_estimates(moved), data)
    assert_same_covariance(found.covariance("R"), forms(INTRAVENOUS, "FOCE-I", values)["R"])


def test_pitfall_variances_are_not_counted_twice():
    """A balanced one-way layout has closed forms (Searle, Casella and McCulloch, 1992, section 3.7)."""
    random, subjects, each = np.random.default_rng(3), 25, 4
    dv = random.normal(5, 2, (subjects, 1)) + random.normal(0, 1, (subjects, each))
    code = "$PRED\nY = THETA(1) + ETA(1) + EPS(1)\n$THETA 1\n$OMEGA 1\n$SIGMA 3\n$ESTIMATION METHOD=1\n$COV MATRIX=R"
    found = fit(*load(code, design(dv, np.arange(each), dosed=False)))
    within, between = dv.var(axis=1, ddof=1).mean(), each * dv.mean(axis=1).var()
    of_within, of_between = 2 * within**2 / (subjects * (each - 1)), 2 * between**2 / subjects
    errors = np.sqrt([between / dv.size, (of_between + of_within) / each**2, of_within])
    # A search stops within 1e-5 of the least objective, which is 0.003 standard errors.
    assert abs((found.values - [dv.mean(), (between - within) / each, within]) / errors).max() < 0.01
    assert found.covariance().form == "R"
    np.testing.assert_allclose(found.covariance().standard_errors, errors, RTOL)


def test_pitfall_the_condition_number_is_that_of_the_correlation_matrix():
    found, expected = both("ORAL", "FOCE-I")
    errors = np.sqrt(expected["sandwich"].diagonal())
    correlation = expected["sandwich"] / np.outer(errors, errors)
    assert found.covariance().condition_number == pytest.approx(np.linalg.cond(correlation), rel=10 * RTOL)
    assert np.linalg.cond(expected["sandwich"]) > 100 * found.covariance().condition_number


def test_pitfall_every_parameter_has_an_eigenvalue():
    eigenvalues = both("ORAL", "FOCE-I")[0].covariance().eigenvalues
    assert len(eigenvalues) == len(ORAL.truth)
    assert eigenvalues.sum() == pytest.approx(len(ORAL.truth))


def test_errors_take_the_shapes_of_the_estimates():
    covariance = both("OCCASIONS", "FOCE-I")[0].covariance()
    expected = np.where(np.eye(3), covariance.standard_errors[[2, 3, 3]], np.nan)
    np.testing.assert_array_equal(covariance.errors.omega, expected)
    covariance = both("ORAL", "FOCE-I")[0].covariance()
    np.testing.assert_array_equal(covariance.errors.omega, studies.symmetric(*covariance.standard_errors[3:6]))


@pytest.mark.parametrize("form", ["S", "sandwich"])
def test_too_few_subjects_for_an_outer_product_is_an_error(form):
    model, data = INTRAVENOUS.load()
    with pytest.raises(ComputationError, match="no standard errors"):
        fit(model, data.take([0, 1, 2, 3])).covariance(form)
