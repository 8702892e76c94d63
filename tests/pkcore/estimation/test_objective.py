"""Each method's objective, etas and minimum, against the textbook forms."""

from dataclasses import replace

import numpy as np
import pytest
import studies
from designs import dose, event, load, records, samples, solved_by
from oracles.likelihood import Population, diagonal, normal_deviance, scores
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.stats import multivariate_normal, norm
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


def gain_left(study, method, found):
    """By a Newton step on the oracle, with the information that its subjects' gradients give."""
    values, etas, steps = found.values, found.etas, 1e-3 * abs(found.values)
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
    assert gain_left(study, method, found) < STATIONARY

    def objective(values, etas):
        return study.objectives(values, method, etas)[0].sum() + study.prior(values)

    # As a difference, since a prior's constant is left out.
    expected = objective(found.values, found.etas) - objective(start.values, start.etas)
    assert found.ofv - start.ofv == pytest.approx(expected, abs=10 * SUBJECT_ERROR)


@pytest.mark.parametrize("method", ["FO", "FOCE-I", "Laplace-I"])
@pytest.mark.parametrize("solver", ["exponential", "nonstiff", "stiff"])
def test_every_solver_gives_the_same_fit(solver, method):
    model, data = ORAL.load(method)
    found = fit(solved_by(model, solver, tolerance=1e-6), data)
    assert found.status is Status.CONVERGED
    # The solver's 1e-6 is 1e-5 residual standard deviations in each of 150 observations.
    assert found.ofv == pytest.approx(ORAL.objectives(found.values, method)[0].sum(), abs=5e-3)
    assert gain_left(ORAL, method, found) < 5 * STATIONARY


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


@pytest.mark.parametrize("method", ["FO", "FOCE", "Laplace"])
def test_many_occasions_of_which_each_subject_has_some(method):
    """Twenty-one etas: one for the subject, and a correlated pair for each of ten occasions."""
    random = np.random.default_rng(9)
    occasion, times = np.arange(30) // 3, np.tile([0, 1, 2], 10)
    dv = random.normal(3, 1, (20, 1)) + random.normal(0, 0.6, (20, 30))
    dv += (random.normal(0, 1, (20, 10)).repeat(3, axis=1)) + random.normal(0, 0.5, (20, 10)).repeat(3, axis=1) * times
    frame = design(dv, times, dosed=False, OCC=occasion)[random.random(dv.size) < np.linspace(0.1, 0.9, dv.size)]
    code = "".join(f"IF (OCC.EQ.{k}) B = ETA({2 * k + 2}) + ETA({2 * k + 3}) * TIME\n" for k in range(10))
    code += "Y = THETA(1) + ETA(1) + B + EPS(1)\n$THETA 2\n$OMEGA 2\n$OMEGA BLOCK(2) 1 0.1 0.2\n"
    found = fit(*load(f"$PRED\n{code}$OMEGA BLOCK(2) SAME(9)\n$SIGMA 1\n$ESTIMATION {METHODS[method][0]}", frame))
    subjects = [
        (
            own["DV"].to_numpy(),
            np.array([[1, *np.kron(np.arange(10) == k, [1, t])] for k, t in own[["OCC", "TIME"]].values]),
        )
        for _, own in frame.groupby("ID")
    ]

    def objectives(values):
        omega = block_diag(values[1], *[studies.symmetric(*values[2:5])] * 10)
        spreads = [(y, x @ omega @ x.T + values[5] * np.eye(len(y))) for y, x in subjects]
        return np.concatenate([normal_deviance(y[None] - values[0], spread[None]) for y, spread in spreads])

    each = scores(objectives, found.values, np.full(6, 1e-5))
    assert found.status is Status.CONVERGED
    np.testing.assert_allclose(found.individual_ofv, objectives(found.values), rtol=0, atol=SUBJECT_ERROR)
    assert each.sum(axis=0) @ np.linalg.solve(each.T @ each, each.sum(axis=0)) < STATIONARY


def test_l2_groups_of_uneven_size_with_missing_members():
    rows = [(1, 0, 0, 0.3), (1, 1, 0, -1), (2, 0, 1, 0), (2, 1, 0, 2), (3, 0, 0, 1), (3, 1, 1, 0), (3, 2, 0, 0.5)]
    frame = records(*({"L2": l2, "TYPE": kind, "MDV": mdv, "DV": dv} for l2, kind, mdv, dv in rows))
    code = "$PRED\nY = ETA(1) + EPS(1)\nIF (TYPE.EQ.1) Y = ETA(1) + EPS(2)\nIF (TYPE.EQ.2) Y = ETA(1) + EPS(3)\n"
    found = evaluate(*load(code + "$OMEGA 0.5\n$SIGMA BLOCK(3) 1 0.4 2 -0.3 0.1 3\n$ESTIMATION METHOD=1", frame))
    spread = 0.5 + block_diag(studies.symmetric(1, 0.4, 2), 2, studies.symmetric(1, -0.3, 3))
    assert found.ofv == pytest.approx(normal_deviance(np.array([[0.3, -1, 2, 1, 0.5]]), spread[None])[0], abs=1e-6)


@pytest.mark.parametrize("method", ["FO", "FOCE", "Laplace"])
def test_three_subpopulations_each_with_its_own_eta(method):
    code = "$MIX\nNSPOP = 3\nP(1) = 0.2\nP(2) = 0.3\nP(3) = 0.5\n$PRED\nY = ETA(1) + EPS(1)\n"
    code += "IF (MIXNUM.EQ.2) Y = 2 + ETA(2) + 2 * EPS(1)\nIF (MIXNUM.EQ.3) Y = 5 + EPS(1)\n$OMEGA 0.5 2\n$SIGMA 0.3\n"
    dv = np.linspace(-1, 15, 30)[:, None]
    found = evaluate(*load(code + f"$ESTIMATION {METHODS[method][0]}", design(dv, 1, dosed=False)))
    densities = [0.2, 0.3, 0.5] * norm.pdf(dv, [0, 2, 5], np.sqrt([0.8, 3.2, 0.3])) * np.sqrt(2 * np.pi)
    np.testing.assert_allclose(found.individual_ofv, -2 * np.log(densities.sum(axis=1)), rtol=0, atol=SUBJECT_ERROR)
    assert found.subpopulation.tolist() == (densities.argmax(axis=1) + 1).tolist()


def test_the_code_reads_the_current_omega_and_sigma():
    code = studies.INTRAVENOUS.code.replace("(ETA(1))", "(ETA(1) - OMEGA(1,1) / 2) * SQRT(SIGMA(1,1))")
    found = fit(*replace(studies.INTRAVENOUS, code=code.replace("(0, 2)", "(0, 20)")).load())
    cl, v, omega, sigma = found.values
    plain = studies.INTRAVENOUS.objectives([cl * np.exp(-omega / 2) * np.sqrt(sigma), v, omega, sigma], "FOCE-I")[0]
    np.testing.assert_allclose(found.individual_ofv, plain, rtol=0, atol=SUBJECT_ERROR)
    assert found.ofv == pytest.approx(fit(*studies.INTRAVENOUS.load()).ofv, abs=STATIONARY)
