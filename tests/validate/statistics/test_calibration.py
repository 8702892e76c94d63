import numpy as np
import pytest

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
    assert sorted(turn.p[7] for turn in turns) == pytest.approx(np.arange(1, 201) / 200)


def test_a_skewed_statistic_does_not_hide_a_departure_in_another():
    generator = np.random.default_rng(0)
    values = np.array([generator.lognormal(size=1001), generator.normal(size=1001)])
    values[:, 0] = 1, -6
    assert calibrate(values, np.ones(2, bool), np.ones(2, bool)).p_adjusted[1] < 0.01


def test_an_untested_statistic_gets_a_range_and_costs_no_power():
    values = np.random.default_rng(0).normal(size=(2, 2001))
    result = calibrate(values, np.ones(2, bool), tested=np.array([True, False]))
    assert result.p_adjusted[0] == result.p[0]
    assert result.expected[1] == pytest.approx([-1.96, 0, 1.96], abs=0.15)


def test_constant_and_missing_values():
    assert calibrate(np.zeros((1, 50)), ONE, ONE).p == 1
    assert calibrate(np.array([[5.0] + [0] * 99]), ONE, ONE).p == 0.01
    assert calibrate(np.array([[9, 1, 2, 3, np.nan, np.inf]]), ~ONE, ONE).p == 0.25
