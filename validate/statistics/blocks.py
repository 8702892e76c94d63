"""Parts of a large table of simulations, so that no working copy is ever as large as the table."""

from itertools import pairwise

import numpy as np

from pkcore.arrays import Ints

VALUES_AT_ONCE = 1_000_000


def blocks(groups: Ints, width: int) -> list[slice]:
    """Runs of rows, each of `width` values. `groups` has a rising number for each row, and no group is divided."""
    starts = np.unique(np.searchsorted(groups, groups[:: max(1, VALUES_AT_ONCE // width)]))
    return [slice(*ends) for ends in pairwise([*starts.tolist(), len(groups)])]
