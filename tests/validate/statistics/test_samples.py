from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from validate.statistics.samples import exceedance_test, fisher_test, skewness

FLAGS = st.lists(st.booleans(), min_size=1, max_size=30).map(lambda flags: np.array(flags, float))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(FLAGS, FLAGS)
def test_fishers_test_is_scipys(first, second):
    counts = [[int(flags.sum()), int((1 - flags).sum())] for flags in (first, second)]
    assert fisher_test(first, second) == pytest.approx(stats.fisher_exact(counts).pvalue)


@pytest.mark.parametrize("outside", range(5))
def test_exceedances_against_every_order(outside):
    counts = [ranks[0] + 8 - ranks[-1] for ranks in combinations(range(9), 5)]
    assert exceedance_test(outside, new=4, reference=5) == pytest.approx(np.mean(np.array(counts) >= outside))


def test_a_difference_of_means_is_not_skewness():
    sample = np.array([1.0, 2, 3, 9])
    assert skewness(sample, sample + 100) == pytest.approx(stats.skew(sample))
