"""Each method's objective, etas and minimum, against the textbook forms."""

from dataclasses import replace

import numpy as np
import pytest
import studies
from designs import dose, event, load, records, samples, solved_by
from oracles.likelihood import Population, diagonal, scores
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from studies import METHODS, ORAL, TIMES, design

from pkcore import Status, evaluate, fit

CASES = [
    *(("ORAL", method) for method in METHODS),
    *(("PAIRED", method) for method in METHODS),
    *(("VARYING_ERROR", method) for method in ("FOCE-I", "Laplace-I")),
    *(("LAGGED_LOGARITHM", method) for method in ("FO", "FOCE", "Laplace")),
    *(("OCCASIONS", method) for method in ("FO", "FOCE-I", "Laplace-I")),
    *(("MIXED", method) for method in ("FO", "FOCE", "FOCE-I", "Laplace-I")),
    *(("WITH_PRIOR", method) for method in ("FO", "FOCE-I")),
    ("CENSORED", "Laplace-I"),
    ("BINARY", "Laplace"),
    ("COUNTS", "Laplace"),
]
# The engine differences the etas. A subject's objective is then good to far less than NONMEM prints, and what all
# of them add up to cannot move a likelihood ratio test.
SUBJECT_ERROR, ETA_ERROR = 1e-4, 1e-4
STATIONARY = 1e-3  # left to gain in the objective: 0.03 standard errors


def gain_left(study, method, values):
    """By a Newton step on the oracle, with the information that its subjects' gradients give."""
    etas, steps = study.objectives(values, method)[1], 1e-3 * abs(values)
    each = scores(lambda at: study.objectives(at, method, etas)[0], values, steps)
    gradient = each.sum(axis=0) + scores(lambda at: np.array([study.prior(at)]), values, steps)[0]
    return gradient @ np.linalg.solve(each.T @ each, gradient)


@pytest.mark.parametrize(("name", "method"), CASES)
def test_each_subjects_objective_and_etas(name, method):
    study = getattr(studies, name)
    found, (objectives, etas) = evaluate(*study.load(method)), study.objectives(study.truth, method)
    assert found.status is Status.EVALUATED
    assert found.values.tolist() == list(study.truth)
    np.testing.assert_allclose(found.individual_ofv, objectives, rtol=0, atol=SUBJECT_ERROR)
    if method != "FO":
        np.testing.assert_allclose(found.etas, etas, rtol=0, atol=ETA_ERROR)


@pytest.mark.parametrize(("name", "method"), CASES)
def test_a_fit_ends_at_the_oracles_minimum(name, method):
    study = getattr(studies, name)
    model, data = study.load(method)
    found, start = fit(model, data), evaluate(model, data)
    assert found.status is Status.CONVERGED
    assert gain_left(study, method, found.values) < STATIONARY

    def objective(values):
        return study.objectives(values, method)[0].sum() + study.prior(values)

    # As a difference, since a prior's constant is left out.
    expected = objective(found.values) - objective(np.array(study.truth))
    assert found.ofv - start.ofv == pytest.approx(expected, abs=10 * SUBJECT_ERROR)


@pytest.mark.parametrize("method", ["FO", "FOCE-I", "Laplace-I"])
@pytest.mark.parametrize("solver", ["exponential", "nonstiff", "stiff"])
def test_every_solver_gives_the_same_fit(solver, method):
    model, data = ORAL.load(method)
    found = fit(solved_by(model, solver, tolerance=1e-6), data)
    assert found.status is Status.CONVERGED
    # The solver's 1e-6 is 1e-5 residual standard deviations in each of 150 observations.
    assert found.ofv == pytest.approx(ORAL.objectives(found.values, method)[0].sum(), abs=5e-3)
    assert gain_left(ORAL, method, found.values) < 5 * STATIONARY


def test_pitfall_the_interaction_term_is_in_each_subjects_hessian():
    """Worked for y = exp(eta) (1 + eps), where the term adds 2 to the information of each observation."""
    model, data = load(
        "$PRED\nY = EXP(ETA(1)) * (1 + EPS(1))\n$OMEGA 0.5\n$SIGMA 0.2\n$ESTIMATION METHOD=1 INTER",
        design(np.array([[1.7]]), 1, dosed=False),
    )
    mode = minimize(lambda e: np.log(0.2) + 2 * e[0] + (1.7 / np.exp(e[0]) - 1) ** 2 / 0.2 + e[0] ** 2 / 0.5, [0])
    expected = mode.fun + np.log(0.5) + np.log(1 / 0.5 + 1 / 0.2 + 2)
    assert evaluate(model, data).ofv == pytest.approx(expected, abs=SUBJECT_ERROR)


def test_the_first_order_method_finds_its_etas_afterwards():
    expected = ORAL.at(ORAL.truth).modes(interaction=False)
    np.testing.assert_allclose(evaluate(*ORAL.load("FO")).etas, expected, rtol=0, atol=ETA_ERROR)


@pytest.mark.parametrize("method", ["FO", "FOCE-I"])
def test_each_subject_is_put_in_its_most_probable_subpopulation(method):
    oracle = studies.MIXED.at(studies.MIXED.truth)
    oracle.objectives(*METHODS[method][1:])
    found = evaluate(*studies.MIXED.load(method))
    assert found.subpopulation.tolist() == oracle.most_probable.tolist()
    assert set(found.subpopulation) == {1, 2}
    modes = np.array([member.modes(METHODS[method][2]) for member in oracle.members])
    expected = modes[oracle.most_probable - 1, np.arange(studies.SUBJECTS)]
    np.testing.assert_allclose(found.etas, expected, rtol=0, atol=ETA_ERROR)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_exact_for_a_linear_model_with_uneven_subjects(method):
    random = np.random.default_rng(2)
    frame = design(random.normal(3, 2, (12, 1)) + random.normal(0.5, 0.3, (12, 5)) * TIMES, dosed=False)
    frame = frame[random.random(len(frame)) < 0.6]
    code = "$PRED\nY = THETA(1) + ETA(1) + (THETA(2) + ETA(2)) * TIME + EPS(1)\n$THETA 3 0.5\n"
    found = evaluate(*load(code + f"$OMEGA BLOCK(2) 4 -0.2 0.1\n$SIGMA 2\n$ESTIMATION {METHODS[method][0]}", frame))
    omega, total = np.array([[4, -0.2], [-0.2, 0.1]]), 0
    for etas, (_, own) in zip(found.etas, frame.groupby("ID"), strict=True):
        x = np.vander(own["TIME"], 2, increasing=True)
        covariance, residuals = x @ omega @ x.T + 2 * np.eye(len(x)), own["DV"] - x @ [3, 0.5]
        total -= 2 * multivariate_normal(cov=covariance).logpdf(residuals)
        np.testing.assert_allclose(etas, omega @ x.T @ np.linalg.solve(covariance, residuals), atol=1e-6)
    assert found.ofv_with_constant == pytest.approx(total, abs=1e-5)  # only rounding in the differences is left


def test_laplace_is_near_the_integral_that_it_stands_for():
    oracle = studies.CENSORED.at(studies.CENSORED.truth)
    grid = np.linspace(-2, 2, 801)
    density = np.exp(-np.array([oracle.joint(oracle.zero + eta) for eta in grid]) / 2) / np.sqrt(2 * np.pi * 0.09)
    found = evaluate(*studies.CENSORED.load("Laplace-I"))
    # The approximation's own error is of the order of the etas' conditional variance, 0.01.
    np.testing.assert_allclose(found.individual_ofv, -2 * np.log(np.trapezoid(density, grid, axis=0)), atol=0.02)
    assert found.ofv_with_constant - found.ofv == pytest.approx(np.log(2 * np.pi) * (oracle.dv >= studies.LIMIT).sum())


@pytest.mark.parametrize("method", ["FOCE-I", "Laplace-I"])
@pytest.mark.parametrize(("omega", "sigma"), [(2, 0.01), (0.5, 1e-6), (1e-8, 0.01), (0.5, 0.15)])
def test_variances_of_any_size(omega, sigma, method):
    code = studies.INTRAVENOUS.code.replace("$OMEGA 0.09\n$SIGMA 0.01", f"$OMEGA {omega}\n$SIGMA {sigma}")
    study = replace(studies.INTRAVENOUS, code=code, truth=(2, 10, omega, sigma))
    found = evaluate(*study.load(method))
    expected = study.objectives(study.truth, method, near=found.etas)[0]
    np.testing.assert_allclose(found.individual_ofv, expected, rtol=0, atol=SUBJECT_ERROR)


@pytest.mark.parametrize("method", ["FO", "FOCE-I"])
def test_a_subject_whose_subpopulation_is_known(method):
    """As where some have been genotyped: the other subpopulation's probability is zero."""
    study = replace(studies.MIXED, code=studies.MIXED.code.replace("P(2) =", "IF (WT.GT.90) P(1) = 1\nP(2) ="))
    first = study.at(study.truth).members[0].objectives(*METHODS[method][1:])[0]
    expected = np.where(studies.WEIGHTS[:, 0] > 90, first, study.objectives(study.truth, method)[0])
    np.testing.assert_allclose(evaluate(*study.load(method)).individual_ofv, expected, rtol=0, atol=SUBJECT_ERROR)


def test_a_censored_observation_far_in_the_tail():
    """Forty standard deviations out at an eta of zero, where the probability underflows but its logarithm need not."""
    study = replace(studies.CENSORED, code=studies.CENSORED.code.replace("(0, 2)", "(0, 0.5)").replace("0.4)", "0.08)"))
    assert fit(*study.load("Laplace-I")).ofv == pytest.approx(fit(*studies.CENSORED.load("Laplace-I")).ofv, abs=1e-3)


def test_a_record_with_mdv_101_lends_estimation_no_covariate():
    code = "$SUBROUTINES ADVAN1\n$PK\nK = 0.1 * WT * EXP(ETA(1))\n$ERROR\nY = F + EPS(1)\n$OMEGA 0.1\n$SIGMA 1\n"
    without, hidden, seen = (
        evaluate(*load(code + "$ESTIMATION METHOD=1", records(dose(0, WT=1, MDV=1), *extra, *samples(5, WT=1)))).ofv
        for extra in ([], [event(3, 2, WT=4, MDV=101)], [event(3, 2, WT=4, MDV=1)])
    )
    assert hidden == pytest.approx(without, abs=1e-9)
    assert abs(seen - without) > 1


def test_the_search_for_etas_is_not_trapped_where_a_lag_meets_a_sample():
    """No mode is known, but the deepest is at least as deep as the etas that the data were simulated from."""
    times, variances = np.array([0.25, 0.5, 1, 2, 4, 8, 12]), np.array([0.05, 0.06, 0.2, 0.2])

    def mean(etas):
        cl, v, ka, lag = np.hsplit([2, 10, 1.5, 0.5] * np.exp(etas), 4)
        return studies.bateman(cl, v, ka, np.maximum(times - lag, 0))

    random = np.random.default_rng(0)
    true = random.standard_normal((200, 4)) * np.sqrt(variances)
    oracle = Population(None, np.diag(variances), mean, lambda etas: diagonal(0.01 * mean(etas) ** 2 + 0.02))
    oracle.dv = studies.normal_observations(oracle, true, random)
    code = "$SUBROUTINES ADVAN2 TRANS2\n$PK\nCL = 2 * EXP(ETA(1))\nV = 10 * EXP(ETA(2))\nKA = 1.5 * EXP(ETA(3))\n"
    code += "ALAG1 = 0.5 * EXP(ETA(4))\nS2 = V\n$ERROR\nY = F * (1 + EPS(1)) + EPS(2)\n$OMEGA 0.05 0.06 0.2 0.2\n"
    found = evaluate(*load(code + "$SIGMA 0.01 0.02\n$ESTIMATION METHOD=1 INTER", design(oracle.dv, times, WT=70)))
    # An evaluation keeps the mode that NONMEM finds, from zero, unless another is deeper by 10.
    assert (oracle.joint(found.etas) - oracle.joint(true)).max() < 10
