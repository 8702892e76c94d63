"""A weighted refit is the fit of the data that its weights stand for."""

import numpy as np
import pandas as pd
import pytest
import studies
import trials
from designs import dose, load, records, solved_by
from studies import INTRAVENOUS, ORAL, SUBJECTS, TIMES, design

from pkcore import InputError, Status, Threads, evaluate, fit, read_model

DRAWS = np.random.default_rng(6).multinomial(SUBJECTS, np.full(SUBJECTS, 1 / SUBJECTS), 40)


def assert_equal_cold_fits(full, model, weights):
    refits = full.refit(weights)
    errors = full.covariance("R").standard_errors
    for i, counts in enumerate(weights):
        resampled = full.data.take(np.repeat(np.arange(len(counts)), counts))
        cold = fit(model, resampled)
        assert refits.status[i] is cold.status
        # A refit stops with 5e-4 left to gain, which is 0.02 standard errors, and then takes a step on trust.
        assert refits.ofv[i] == pytest.approx(cold.ofv, abs=5e-3)
        assert evaluate(model.with_estimates(refits.estimates(i)), resampled).ofv == pytest.approx(cold.ofv, abs=5e-3)
        assert abs((refits.values[i] - cold.values) / errors).max() < 0.1


@pytest.mark.parametrize(
    ("name", "method"),
    [
        *(("ORAL", method) for method in studies.METHODS),
        *((name, "FOCE-I") for name in ("PAIRED", "OCCASIONS", "MIXED", "WITH_PRIOR", "VARYING_ERROR")),
        ("CENSORED", "Laplace-I"),
        ("BINARY", "Laplace"),
    ],
)
def test_pitfall_each_draw_of_a_subject_counts(name, method):
    model, data = getattr(studies, name).load(method)
    assert_equal_cold_fits(fit(model, data), model, DRAWS[:4])


def test_refits_with_a_numerical_solver():
    model, data = ORAL.load()
    assert_equal_cold_fits(fit(solved_by(model, "nonstiff", 1e-6), data), model, DRAWS[:2])


def test_rough_evaluations_end_where_a_closed_form_does():
    model, data = ORAL.load()
    full = fit(model, data)
    rough, tight = fit(solved_by(model, "nonstiff", 1e-9), data).refit(DRAWS[:6]), full.refit(DRAWS[:6])
    assert rough.refitter.correction
    assert rough.status == tight.status
    assert abs((rough.values - tight.values) / full.covariance("R").standard_errors).max() < 0.05


def test_rough_evaluations_tell_a_variance_at_zero_as_a_closed_form_does(tmp_path):
    trials.write(tmp_path, "oral+tiny+n30", 3)
    model, weights = read_model(tmp_path / "model.ctl"), np.random.default_rng(2).multinomial(30, [1 / 30] * 30, 16)
    tight = fit(model).refit(weights).status
    assert {Status.CONVERGED, Status.BOUNDARY} == set(tight)
    assert fit(solved_by(model, "nonstiff", 1e-9)).refit(weights).status == tight


def test_one_newton_step_is_near_a_deletions_refit():
    full, weights = fit(*INTRAVENOUS.load()), 1 - np.eye(SUBJECTS, dtype=int)
    moves = full.refit(weights).values - full.values
    errors = full.linearised_refits(weights) - full.values - moves
    assert (errors.std(axis=0) < 0.3 * moves.std(axis=0)).all()


@pytest.mark.parametrize("form", ["R", "S", "sandwich"])
def test_expanded_log_determinants_follow_those_of_covariance_steps(form):
    full = fit(*INTRAVENOUS.load())
    refits = full.refit(1 - np.eye(SUBJECTS, dtype=int))
    exact = np.linalg.slogdet(refits.covariances(form, Threads()))[1]
    errors = full.covariance_log_determinants(refits, form, Threads()) - exact
    assert np.median(abs(errors)) < 0.1 * exact.std()


def test_refits_from_values_that_were_only_evaluated():
    model, data = ORAL.load()
    assert_equal_cold_fits(evaluate(model, data), model, np.vstack([np.ones(SUBJECTS, int), DRAWS[:2]]))


def test_pitfall_case_deletion_goes_by_subject_past_one_without_observations():
    model, frame = INTRAVENOUS.load()[0], design(INTRAVENOUS.dv)
    full = fit(model, pd.concat([records(dose(0, ID=99, WT=70)).drop(columns="EVID"), frame]))
    assert_equal_cold_fits(full, model, 1 - np.eye(SUBJECTS + 1, dtype=int)[[0, 1, 2, SUBJECTS]])


def test_pitfall_filters_hold_in_refits_and_for_other_data():
    frame = design(INTRAVENOUS.dv)
    code = INTRAVENOUS.code + "\n$ESTIMATION METHOD=1 INTERACTION"
    model, data = load(code, frame.assign(DV=frame["DV"].mask(frame["TIME"] == 8, 999)), "IGNORE=(TIME.EQN.8)")
    clean = fit(*load(code, frame[frame["TIME"] != 8]))
    for source in (data, frame):
        found = fit(model, source)
        assert list(found.data.exclusions.values()) == [SUBJECTS]
        np.testing.assert_array_equal(found.refit(DRAWS[:2]).values, clean.refit(DRAWS[:2]).values)


def one_way(y, dv, thetas="1"):
    code = f"$PRED\nY = {y} + ETA(1) + EPS(1)\n$THETA {thetas}\n$OMEGA 1\n$SIGMA 1\n$ESTIMATION METHOD=1"
    return fit(*load(code, design(dv, dosed=False)))


@pytest.mark.parametrize(("share", "status"), [(0.9, Status.BOUNDARY), (1.15, Status.CONVERGED)])
def test_refits_reach_and_leave_a_variance_of_zero(share, status):
    """`share` is the variance of the subjects' means, over what the residual error alone would give them."""
    noise, each = np.random.default_rng(7).standard_normal((SUBJECTS, len(TIMES))), len(TIMES)
    means = noise.mean(axis=1, keepdims=True)
    dv = noise - means + means / means.std() * np.sqrt(share * noise.var(axis=1, ddof=1).mean() / each)
    full = one_way("THETA(1)", dv)
    assert full.status is status
    refits = full.refit(DRAWS)
    for counts, ofv, found in zip(DRAWS, refits.ofv, refits.status, strict=True):
        drawn = dv.repeat(counts, axis=0)
        within, between = drawn.var(axis=1, ddof=1).mean(), each * drawn.mean(axis=1).var()
        ratio = between / within
        if ratio < 1:
            within = between = drawn.var()
        assert ofv == pytest.approx(SUBJECTS * (np.log(between) + (each - 1) * np.log(within) + each), abs=5e-3)
        if abs(ratio - 1) > 0.05:  # nearer, the bound is within the search's tolerance
            assert found is (Status.BOUNDARY if ratio < 1 else Status.CONVERGED)


def test_a_refit_without_the_only_subject_of_a_category_is_no_success():
    random = np.random.default_rng(8)
    dv = random.normal(5, 1, (SUBJECTS, 1)) + random.standard_normal((SUBJECTS, len(TIMES)))
    full = one_way("THETA(1) + THETA(2) * INT(ID / 30)", dv, "4 0.5")
    assert full.status is Status.CONVERGED
    refits = full.refit(1 - np.eye(SUBJECTS)[[0, SUBJECTS - 1]])
    assert list(refits.status) == [Status.CONVERGED, Status.UNIDENTIFIABLE]
    assert refits.successful.tolist() == [True, False]


@pytest.mark.parametrize(
    "weights",
    [np.ones(3), np.zeros(SUBJECTS), -np.ones(SUBJECTS), np.full(SUBJECTS, np.nan), np.full(SUBJECTS, np.inf)],
)
def test_weights_that_mean_nothing_are_refused(weights):
    with pytest.raises(InputError, match="weights"):
        evaluate(*INTRAVENOUS.load()).refit(weights)


def test_a_refit_does_not_depend_on_the_others_in_its_batch():
    full = fit(*ORAL.load())
    np.testing.assert_array_equal(full.refit(DRAWS[:9]).values[::-1], full.refit(DRAWS[8::-1]).values)
