import numpy as np
import pytest

from pkcore import Model
from pkcore.model import graph
from pkcore.model.parameters import Block, Theta, lower_root


@pytest.mark.parametrize(
    "factor",
    [[[2, 0], [1, 3]], [[0, 0], [0, 3]], [[0.3, 0, 0], [0.7, 0, 0], [0.1, 0, 2]], [[1e-9, 0], [1e5, 1e6]]],
    ids=["regular", "a variance of zero", "a correlation of one", "scales far apart"],
)
def test_the_root_of_a_matrix(factor):
    factor = np.array(factor, float)
    np.testing.assert_allclose(lower_root(factor @ factor.T), factor, 1e-14)


def test_only_free_elements_are_estimated_and_they_go_by_rows():
    band = Block(("a", "b", "c"), ((1, 0.1, 0), (0.1, 2, 0.2), (0, 0.2, 3)), zeros=frozenset({(2, 0)}))
    omega = (Block(("f",), ((9,),), fixed=True), band, Block(("d", "e", "g"), band.values, same=True))
    model = Model("", (Theta("x", 7, fixed=True), Theta("y", 8)), omega, (Block(("r",), ((4,),)),), graph.ZERO)
    assert [parameter.of(model.estimates) for parameter in model.estimated] == [8, 1, 0.1, 2, 0.2, 3, 4]
    assert len({parameter.name for parameter in model.estimated}) == 7
