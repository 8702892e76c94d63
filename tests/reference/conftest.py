import sys
from functools import cache
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
sys.path.append(str(PROJECT / "benchmarks" / "agreement"))


@pytest.fixture(scope="session")
def nonmem_run():
    """A run by its name, evaluated once."""
    from runs import Run

    if not (folder := PROJECT.parent / "shared" / "nonmem-runs").is_dir():
        pytest.skip("the NONMEM runs are not beside the project")
    return cache(lambda name: Run(folder / name))
