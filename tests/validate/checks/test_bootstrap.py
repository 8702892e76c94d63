import numpy as np
import pytest


def test_standard_errors_are_near_the_asymptotic_ones(shipped_results):
    (section,) = (section for section in shipped_results.sections if section.kind == "bootstrap")
    summary, endings, samples = section.tables
    asymptotic = shipped_results.models[0].tables[0].column("SE")
    assert summary.column("SE") == pytest.approx(asymptotic, rel=0.2)
    assert sum(endings.column("refits")) == len(samples.rows) == 1000
    successful = np.isin(samples.column("refit status"), ["converged", "boundary"])
    assert shipped_results.outcomes(section)[0].metrics["success_rate"] == pytest.approx(100 * successful.mean())


def test_a_warm_start_does_not_flatter_a_redundant_parameter(folder):
    folder.model("model.ctl", {"THETA(1)*WT": "THETA(1)*THETA(4)*WT", "$OMEGA": "(0, 1)\n$OMEGA"})
    (outcome,) = folder.run('[[check]]\nkind = "bootstrap"\nsamples = 40').checks
    assert outcome.verdict == "fail"
    assert outcome.metrics["success_rate"] < 20
    assert "was not successful" in outcome.notes[0]
