import numpy as np
import pytest

from validate.statistics.smoothing import loess


def test_each_point_is_on_a_weighted_least_squares_line():
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    for at, value in zip(*loess(np.append(x, np.nan), np.append(y, 9), span=0.5), strict=True):
        weights = (1 - (np.abs(x - at) / np.sort(np.abs(x - at))[29]).clip(max=1) ** 3) ** 3
        assert value == pytest.approx(np.polyval(np.polyfit(x, y, 1, w=np.sqrt(weights)), at))


def test_equal_x_give_their_mean():
    assert loess(np.ones(6), np.arange(6.0))[1] == pytest.approx([2.5])
