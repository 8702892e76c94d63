import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from validate.statistics.accuracy import mean_interval, rmse_interval, row_medians

VALUES = np.array([3.0, -1, 4, 1, 5, 9])


def test_intervals_are_students():
    assert mean_interval(VALUES)[1:] == pytest.approx(stats.ttest_1samp(VALUES, 0).confidence_interval())
    low, high = stats.ttest_1samp(VALUES**2, 0).confidence_interval()
    assert low < 0
    assert rmse_interval(VALUES)[1:] == pytest.approx((0, np.sqrt(high)))


def test_repeating_a_subjects_value_adds_no_confidence():
    assert mean_interval(VALUES.repeat(7), np.arange(0, 12, 2).repeat(7)) == pytest.approx(mean_interval(VALUES))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(arrays(float, (4, 6), elements=st.floats(-9, 9) | st.just(np.nan)))
def test_medians_ignore_what_is_missing(values):
    values[:, 0] = 1
    assert row_medians(values) == pytest.approx(np.nanmedian(values, axis=1))


@pytest.mark.parametrize("size", [1, 2, 3, 50, 51])
def test_medians_of_whole_rows(size):
    values = np.random.default_rng(size).normal(size=(20, size))
    np.testing.assert_array_equal(row_medians(values), np.median(values, axis=1))
