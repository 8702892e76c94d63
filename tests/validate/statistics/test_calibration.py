import numpy as np
import pytest
from scipy import stats

from validate.statistics.calibration import calibrate

ONE = np.ones(1, bool)


def test_counts_the_data_sets_that_are_as_extreme():
    values = np.array([[97, *range(97), 98, 99, 100.0]])
    assert calibrate(values, ONE, ONE).p == pytest.approx(8 / 101, abs=1 / 101)  # 3 ties with 97 but for rounding
    assert calibrate(values, ~ONE, ONE).p == pytest.approx(4 / 101)
    assert calibrate(-values, ~ONE, ONE).p == pytest.approx(98 / 101)


def test_false_alarms_stay_at_the_level_however_many_statistics():
    """Each data set takes its turn as the observed one, so the rate is exact and not a sample."""
    values = np.random.default_rng(0).lognormal(size=(60, 200)) ** np.linspace(0.1, 2, 60)[:, None]
    every = np.ones(60, bool)
    turns = [calibrate(np.roll(values, -turn, axis=1), every, every) for turn in range(200)]
    assert sum(turn.p_adjusted.min() <= 0.05 for turn in turns) == 10
    # The two tails tie rank by rank.
    assert np.sort([turn.p[7] for turn in turns])[1::2] == pytest.approx(np.arange(2, 201, 2) / 200)


def test_a_skewed_statistic_does_not_hide_a_departure_in_another():
    generator = np.random.default_rng(0)
    values = np.array([generator.lognormal(size=1001), generator.normal(size=1001)])
    values[:, 0] = 1, -6
    assert calibrate(values, np.ones(2, bool), np.ones(2, bool)).p_adjusted[1] < 0.01


def test_many_statistics_with_heavy_tails_leave_the_others_their_power():
    generator = np.random.default_rng(0)
    values = np.vstack([generator.normal(size=(200, 1001)), generator.standard_cauchy(size=(20, 1001))])
    values[0, 0] = 5
    assert calibrate(values).p_adjusted[0] < 0.05


@pytest.mark.parametrize("count", [1, 10, 200])
def test_the_range_of_chance_is_where_the_adjusted_p_value_crosses_the_level(count):
    values = np.random.default_rng(count).normal(size=(count, 1001))
    values[:, 0] = 0
    chance = calibrate(values).chance
    assert np.abs(chance).mean() == pytest.approx(stats.norm.isf((1 - 0.95 ** (1 / count)) / 2), rel=0.07)  # Sidak
    for share, is_beyond in (0.9, False), (1.1, True):
        for end in chance[0]:
            values[0, 0] = share * end
            assert (calibrate(values).p_adjusted[0] < 0.05) == is_beyond


def test_too_few_replicates_leave_everything_to_chance():
    assert calibrate(np.arange(20.0)[None]).chance.tolist() == [[-np.inf, np.inf]]


def test_an_untested_statistic_gets_a_range_and_costs_no_power():
    values = np.random.default_rng(0).normal(size=(2, 2001))
    result = calibrate(values, np.ones(2, bool), tested=np.array([True, False]))
    assert result.p_adjusted[0] == result.p[0]
    assert result.expected[1] == pytest.approx([-1.96, 0, 1.96], abs=0.15)


def test_constant_and_missing_values():
    assert calibrate(np.zeros((1, 50)), ONE, ONE).p == 1
    assert calibrate(np.array([[5.0] + [0] * 99]), ONE, ONE).p == 0.01
    assert calibrate(np.array([[9, 1, 2, 3, np.nan, np.inf]]), ~ONE, ONE).p == 0.25
