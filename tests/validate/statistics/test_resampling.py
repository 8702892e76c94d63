import numpy as np
import pytest

from validate.statistics.resampling import bootstrap_weights, summarise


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
