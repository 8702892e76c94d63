import math

import pytest

CHECK = '[[check]]\nkind = "precision"\n'


def rse(results):
    return results.sections[0].tables[0].column("RSE (%)")


def test_the_sd_scale_halves_the_errors_of_variances_alone(folder):
    variance, sd = rse(folder.run(CHECK)), rse(folder.run(CHECK + 'scale = "sd"'))
    assert sd == pytest.approx([*variance[:3], *(value / 2 for value in variance[3:])])


def test_a_logarithm_is_judged_on_the_natural_scale(folder):
    natural = rse(folder.run(CHECK))
    folder.model("model.ctl", {"THETA(1)*WT": "EXP(THETA(1) - 6)*WT"})
    results = folder.run(CHECK)
    assert rse(results) == pytest.approx(natural, rel=0.02)
    assert results.sections[0].tables[0].column("estimate")[0] == pytest.approx(0.00469555 * math.exp(6), rel=2e-3)


def test_an_imprecise_estimate_warns(folder):
    (outcome,) = folder.run(CHECK).checks
    assert outcome.verdict == "warn"
    assert outcome.metrics["max_rse_fixed"] == pytest.approx(52.7, abs=0.5)  # NONMEM's, of the Apgar effect
