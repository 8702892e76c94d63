"""Residuals and shrinkage, by NONMEM's conventions."""

import numpy as np
import pytest
import studies
from designs import load
from studies import METHODS, ORAL, SUBJECTS, design

from pkcore import evaluate, predict
from pkcore.estimation.residuals import _whitened

RTOL = 1e-6  # the slopes by the etas are central differences


@pytest.mark.parametrize(
    ("name", "method"),
    [
        *((name, method) for name in ("ORAL", "PAIRED") for method in ("FO", "FOCE", "FOCE-I")),
        ("OCCASIONS", "Laplace-I"),
        ("VARYING_ERROR", "FOCE-I"),
        ("LAGGED_LOGARITHM", "FOCE"),
    ],
)
def test_residuals(name, method):
    study, interaction = getattr(studies, name), METHODS[method][2]
    found, oracle = evaluate(*study.load(method)), study.at(study.truth)
    deviations = np.sqrt(np.diagonal(oracle.spread(found.etas, interaction), axis1=1, axis2=2))
    expected = {
        "PRED": oracle.mean(oracle.zero),
        "IPRED": oracle.mean(found.etas),
        "RES": study.dv - oracle.mean(oracle.zero),
        "IWRES": (study.dv - oracle.mean(found.etas)) / deviations,
        "CWRES": oracle.cwres(found.etas, interaction),
    }
    for column, values in expected.items():
        np.testing.assert_allclose(found.residuals[column], values.ravel(), RTOL, RTOL, err_msg=column)
    assert found.residual_table()["DV"].tolist() == pytest.approx(study.dv.ravel())


def test_a_mixtures_residuals_are_those_of_each_subjects_own_subpopulation():
    found, oracle = evaluate(*studies.MIXED.load()), studies.MIXED.at(studies.MIXED.truth)
    first, second = (member.cwres(found.etas, True) for member in oracle.members)
    expected = np.where(found.subpopulation[:, None] == 1, first, second)
    np.testing.assert_allclose(found.residuals["CWRES"], expected.ravel(), RTOL, RTOL)


def test_censored_observations_have_no_residuals():
    found, censored = evaluate(*studies.CENSORED.load("Laplace-I")), studies.CENSORED.dv.ravel() < studies.LIMIT
    assert censored.any()
    for values in found.residuals.values():
        np.testing.assert_array_equal(np.isnan(values), censored)
    assert found.eps_shrinkage == pytest.approx(100 * (1 - np.sqrt(np.nanmean(found.residuals["IWRES"] ** 2))))


def test_eta_shrinkage_is_centred_with_divisor_n_and_eps_shrinkage_is_uncentred():
    found, oracle = evaluate(*ORAL.load()), ORAL.at(ORAL.truth)
    etas = oracle.modes()
    spreads = np.sqrt(((etas - etas.mean(axis=0)) ** 2).sum(axis=0) / SUBJECTS)
    squares = (ORAL.dv - oracle.mean(etas)) ** 2 / (0.01 * oracle.mean(etas) ** 2 + 0.04)
    # In percent, from etas that are good to 1e-4 at worst. Divisor n - 1 would move them by 1.6.
    np.testing.assert_allclose(found.eta_shrinkage, 100 * (1 - spreads / np.sqrt([0.09, 0.06])), atol=0.01)
    np.testing.assert_allclose(found.eps_shrinkage, [100 * (1 - np.sqrt(squares.mean()))] * 2, atol=0.01)


def test_each_epsilon_shrinks_over_its_own_records():
    found = evaluate(*studies.PAIRED.load())
    squares = found.residuals["IWRES"].reshape(-1, 2) ** 2
    np.testing.assert_allclose(found.eps_shrinkage, 100 * (1 - np.sqrt(squares.mean(axis=0))), 1e-12)


def test_individual_predictions_are_those_at_the_fits_etas():
    found = evaluate(*ORAL.load())
    columns = predict(found.model, found.data, ["V"], etas=found.etas)
    np.testing.assert_allclose(columns["PRED"][found.data.observed], found.residuals["IPRED"], 1e-12)
    np.testing.assert_allclose(columns["V"], 10 * np.exp(found.etas[found.data.subject, 1]), 1e-12)


def test_an_exponential_error_is_fitted_as_a_proportional_one():
    study = studies.INTRAVENOUS
    code = study.code.replace("(1 + EPS(1))", "EXP(EPS(1))") + "\n$ESTIMATION METHOD=1 INTERACTION"
    assert evaluate(*load(code, design(study.dv))).ofv == pytest.approx(evaluate(*study.load()).ofv, abs=1e-9)


def test_a_long_series_is_whitened_by_the_symmetric_root():
    random = np.random.default_rng(1)
    g, h, residuals = (
        random.normal(size=(2, 300, 3)),
        random.lognormal(-2, 2, (2, 300, 1)),
        random.normal(size=(2, 300)),
    )
    values, vectors = np.linalg.eigh(g @ g.mT + np.eye(300) * h**2)
    expected = (vectors / np.sqrt(values)[:, None] @ vectors.mT @ residuals[:, :, None])[:, :, 0]
    np.testing.assert_allclose(_whitened(residuals, g, h, np.tile(np.arange(300), (2, 1))), expected, rtol=1e-5)
