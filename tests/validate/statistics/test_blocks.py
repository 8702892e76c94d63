from pathlib import Path

import numpy as np
import pytest

from validate.running import run_suite
from validate.statistics import blocks

MODEL = Path(__file__).parents[3] / "data/phenobarbital/model.ctl"
KINDS = "npde", "vpc", "prediction_error", "goodness_of_fit"


def test_blocks_cover_every_row_and_divide_no_group():
    found = blocks.blocks(np.array([0, 0, 0, 1, 4, 4, 5]), blocks.VALUES_AT_ONCE // 2)
    assert found == [slice(0, 4), slice(4, 6), slice(6, 7)]


@pytest.mark.parametrize("limit", ["", "lloq = 15"])
def test_no_result_depends_on_the_size_of_the_blocks(tmp_path, monkeypatch, limit):
    checks = "".join(f'[[check]]\nkind = "{kind}"\nsimulations = 100\n' for kind in KINDS)
    checks += '[[check]]\nkind = "vpc"\nsimulations = 100\nprediction_corrected = false\n'
    (suite := tmp_path / "suite.toml").write_text(f"[models.m]\nfile = '{MODEL}'\n[analytes.drug]\n{limit}\n{checks}")
    at_once = run_suite(suite).checks
    monkeypatch.setattr(blocks, "VALUES_AT_ONCE", 1000)
    assert (at_once[0].metrics["n_censored"] > 0) == bool(limit)
    for whole, parts in zip(at_once, run_suite(suite, threads=3).checks, strict=True):
        assert parts.metrics == pytest.approx(whole.metrics)
