import numpy as np
import pandas as pd
import pytest

from validate.statistics.resampling import bootstrap_weights, stratified_weights, summarise


def test_each_sample_draws_as_many_subjects_with_replacement():
    weights = bootstrap_weights(50, 2000, np.random.default_rng(0))
    assert (weights.sum(axis=1) == 50).all()
    assert (weights == 0).mean() == pytest.approx((49 / 50) ** 50, abs=0.005)


def test_percentiles_lie_at_n_plus_one_times_p():
    summary = summarise(np.arange(1.0, 200)[:, None])
    assert (summary.low, summary.median, summary.high) == pytest.approx((5, 100, 195))
    assert summary.standard_error == pytest.approx(np.sqrt(199 * 200 / 12))


def test_too_few_samples_give_no_interval():
    assert np.isnan(summarise(np.arange(38.0)[:, None]).low).all()
    assert np.isnan(summarise(np.empty((0, 3))).mean).all()


def test_stratified_samples_keep_the_size_of_each_group():
    groups = np.array([2, 0, 2, 0, 0, 5])
    weights = stratified_weights(groups, 50, np.random.default_rng(0))
    assert (weights @ (groups[:, None] == [0, 2, 5]) == [3, 2, 1]).all()
    assert weights[:, :5].std(axis=0).all()


def test_the_summary_is_that_of_psn(oracles):
    folder = oracles / "psn-results" / "bootstrap-pheno5"
    fits = pd.read_csv(folder / "raw_results.csv").loc[:, "CL":"SIGMA(1,1)"].to_numpy()
    lines = (folder / "bootstrap_results.csv").read_text().splitlines()
    # The original fit did not minimise, so PsN took the first sample for it, and summarised the other two.
    summary = summarise(fits[2:])
    ours = {"means": summary.mean, "medians": summary.median, "standard.errors": summary.standard_error}
    for section, values in (ours | {"bias": summary.mean - fits[1]}).items():
        theirs = [float(cell) for cell in lines[lines.index(section) + 2].split(",")[2:7]]
        assert values == pytest.approx(theirs, rel=1e-5)
