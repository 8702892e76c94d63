"""Faults are planted in data from a linear model with a level of 10."""

import re

import numpy as np
import pandas as pd
import pytest
from balanced import OMEGA, SIGMA, write_model

NPDE = '[[check]]\nkind = "npde"\nsimulations = 200\n'


def cause(folder, shift=lambda frame: 0, omega=OMEGA, sigma=SIGMA, keys="", strata="", seed=2):
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame({"ID": range(160), "X": np.arange(160) // 2, "FOLD": np.arange(160) % 2})
    frame = frame.assign(ETA=generator.normal(0, omega**0.5, 160)).merge(
        pd.DataFrame({"TIME": [1, 6, 12]}), how="cross"
    )
    frame["DV"] = 10 + frame.ETA + generator.normal(0, sigma**0.5, len(frame)) + shift(frame)
    frame[["ID", "TIME", "DV", "X", "FOLD"]].to_csv(folder.path / "data.csv", index=False)
    write_model(folder, thetas="10 FIX")
    return folder.run(strata + NPDE + keys).checks[0].cause


@pytest.mark.parametrize(
    ("shift", "direction", "size", "place"),
    [
        (lambda frame: -2, "over", 25, "throughout"),
        (lambda frame: 2.5 * (frame.TIME < 6), "under", 20, "where TIME is below 6"),
        (lambda frame: -2 * (frame.X >= 60), "over", 25, "where X is at least 59"),
        (lambda frame: -2 * frame.FOLD, "over", 25, "where FOLD is 1"),
    ],
)
def test_a_bias_is_placed_and_sized(folder, shift, direction, size, place):
    found = re.match(r"Likely cause: the model (\w+)-predicts the observations by (\d+)% (.*)\.", cause(folder, shift))
    assert (found[1], int(found[2]), found[3]) == (direction, pytest.approx(size, abs=4), place)


def test_a_stratum_is_named(folder):
    strata = '[strata.s]\ngroups.middle = "X > 20 and X < 45"\n'
    found = cause(folder, lambda frame: -2 * frame.X.between(21, 44), keys='by = "s"', strata=strata)
    assert "% in stratum s=middle" in found


@pytest.mark.parametrize(
    ("variances", "words"),
    [
        ({"sigma": 3 * SIGMA}, "too little variability within"),
        ({"sigma": SIGMA / 3}, "too much variability within"),
        ({"omega": 4 * OMEGA}, "too little variability between"),
    ],
)
def test_the_level_of_a_wrong_variability_is_named(folder, variances, words):
    assert words in cause(folder, **variances)


def test_excess_noise_is_seldom_taken_for_a_bias(folder):
    causes = [cause(folder, sigma=4 * SIGMA, seed=seed) for seed in range(20)]
    assert all("residual error" in found for found in causes if "-predicts" not in found)
    assert sum("-predicts" in found for found in causes) <= 1


def test_a_bias_is_named_in_spite_of_excess_noise(folder):
    assert "over-predicts" in cause(folder, lambda frame: -2, sigma=4 * SIGMA)


def test_a_true_model_that_misses_a_written_limit_gets_no_invented_cause(folder):
    assert cause(folder, keys="fail.mean = { min = 1 }") is None
