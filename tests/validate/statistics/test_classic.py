import numpy as np
import pytest
from scipy import stats

from validate.statistics import classic

SIZES = [3, 4, 5, 6, 11, 12, 49, 50, 400]


def sample(n):
    return np.random.default_rng(n).gamma(6, 0.45, n) - 2.5


@pytest.mark.parametrize("n", SIZES)
def test_mean_and_variance_tests_match_scipy(n):
    values = sample(n)
    chi = stats.chi2(n - 1).cdf((n - 1) * values.var(ddof=1))
    assert classic.t_test(values) == pytest.approx(stats.ttest_1samp(values, 0).pvalue)
    assert classic.variance_test(values) == pytest.approx(2 * min(chi, 1 - chi))


@pytest.mark.parametrize("n", SIZES)
def test_wilcoxon_is_exact_only_below_fifty(n):
    expected = stats.wilcoxon(sample(n), correction=True, method="exact" if n < 50 else "approx").pvalue
    assert classic.wilcoxon_test(sample(n)) == pytest.approx(expected)


def test_wilcoxon_with_ties_and_zeros():
    values = np.array([0, 1, 1, -1, 2, 2, 3, -3, 4, 5, 0, 6.0])
    expected = stats.wilcoxon(values, correction=True, method="approx").pvalue
    assert classic.wilcoxon_test(values) == pytest.approx(expected)


@pytest.mark.parametrize("n", SIZES)
def test_shapiro_wilk_matches_scipy(n):
    expected = stats.shapiro(sample(n))  # whose normal quantiles have about seven digits
    assert classic.shapiro_wilk(sample(n)) == pytest.approx(expected.statistic, rel=1e-7)
    assert classic.shapiro_wilk_test(sample(n)) == pytest.approx(expected.pvalue, rel=1e-5)


def test_shapiro_wilk_gives_no_p_value_beyond_its_range():
    assert np.isnan(classic.shapiro_wilk_test(sample(5001)))
