import numpy as np
import pytest
import trials

import pkcore
from validate.checks.convergence import perturbed

CHECK = '[[check]]\nkind = "convergence"\n'


def test_every_start_finds_the_optimum_of_a_sound_model(folder):
    (outcome,) = folder.run(CHECK).checks
    assert (outcome.verdict, outcome.metrics["same_optimum"]) == ("pass", 100)


def test_values_that_are_not_the_optimum_fail_by_their_distance_from_it(folder):
    folder.model("model.ctl", {"MAXEVAL=9999": "MAXEVAL=0", "THETA(1)*WT": "2*THETA(1)*WT"})
    (outcome,) = folder.run(CHECK).checks
    stated = pkcore.evaluate(pkcore.read_model(folder.path / "model.ctl")).ofv
    assert outcome.verdict == "fail"
    # NONMEM's minimum, and the 99th percentile of chi-squared for six parameters
    assert outcome.metrics["lower_optimum"] == pytest.approx(stated - 586.276 - 16.812, abs=0.01)


def test_true_values_that_no_search_gave_pass_and_have_standard_errors(folder):
    trials.write(folder.path, "oral+n12", 1_000_001)
    folder.model("model.ctl", {"INTERACTION": "INTERACTION MAXEVAL=0"})
    convergence, conditioning = folder.run(CHECK + '[[check]]\nkind = "conditioning"\n').checks
    assert (convergence.metrics["lower_optimum"], conditioning.verdict) == (pytest.approx(0, abs=0.01), "pass")
    assert "runs no search" in convergence.notes[0]


def test_a_redundant_parameter_is_named(folder):
    folder.model("model.ctl", {"THETA(1)*WT": "THETA(1)*THETA(4)*WT", "$OMEGA": "(0, 1) ; spare\n$OMEGA"})
    (outcome,) = folder.run(CHECK + "starts = 1").checks
    assert outcome.verdict == "fail"
    assert "spare" in outcome.cause


def test_starts_keep_bounds_fixed_values_and_shared_blocks(tmp_path):
    (path := tmp_path / "model.ctl").write_text(
        "$PROBLEM\n$INPUT ID DV\n$DATA data.csv\n$PRED\nY = THETA(1) + THETA(2) + ETA(1) + ETA(4) + EPS(1)\n"
        "$THETA (0.9, 0.99, 1) 3 FIX\n$OMEGA BLOCK(2) 1 0.99 1\n$OMEGA BLOCK(2) SAME\n$SIGMA 1 FIX\n"
    )
    for seed in range(20):
        start = perturbed(pkcore.read_model(path), 0.5, np.random.default_rng(seed)).estimates
        assert 0.9 < start.theta[0] < 1
        assert (start.theta[1], start.sigma[0, 0]) == (3, 1)
        assert (start.omega[:2, :2] == start.omega[2:, 2:]).all()
        assert np.linalg.eigvalsh(start.omega).min() > 0
        assert start.omega[0, 0] != 1
