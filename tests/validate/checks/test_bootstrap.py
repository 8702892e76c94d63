import numpy as np
import pandas as pd
import pytest
from scipy import stats


def test_standard_errors_are_near_the_asymptotic_ones(shipped_results):
    (section,) = (section for section in shipped_results.sections if section.kind == "bootstrap")
    summary, *_, endings, samples = section.tables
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


def test_an_approximate_bootstrap_says_so_and_measures_its_error(folder):
    check = '[[check]]\nkind = "bootstrap"\nsamples = 300\n'
    results = folder.run(check + check + "exact_samples = 30")
    exact, approximate = results.sections
    assert (exact.title, approximate.title) == ("Bootstrap", "Approximate bootstrap")
    assert approximate.tables[0].column("SE")[:3] == pytest.approx(exact.tables[0].column("SE")[:3], rel=0.25)
    assert len(approximate.tables[-1].rows) == 30
    assert results.checks[1].metrics["approximation_error"] == max(approximate.tables[0].column("error (SE)")) > 0


def test_an_approximate_bootstrap_does_not_flatter_the_rate_of_success(folder):
    folder.model("model.ctl", {"APGR.LT.5": "ID.EQ.9"})
    results = folder.run('[[check]]\nkind = "bootstrap"\nsamples = 1000\nexact_samples = 40')
    assert (results.verdict, results.checks[0].metrics["success_rate"] < 80) == ("fail", True)
    assert not [name for name in results.models[0].tables[0].columns if "bootstrap" in name]


def test_a_stratified_bootstrap_always_draws_the_one_subject_that_a_parameter_rests_on(folder):
    folder.model("model.ctl", {"APGR.LT.5": "ID.EQ.9"})
    check = '[[check]]\nkind = "bootstrap"\nsamples = 60\n'
    results = folder.run('[strata.rare]\ngroups.one = "ID == 9"\n' + check + check + 'stratify = "rare"')
    plain, stratified = results.checks
    assert plain.metrics["success_rate"] == pytest.approx(100 * (1 - np.exp(-1)), abs=15)
    assert "unidentifiable" in plain.message
    assert "not determined: APGR_V" in plain.message
    assert "summary-of-all" in [table.name for table in results.sections[0].tables]
    assert stratified.metrics["success_rate"] > 95


@pytest.mark.parametrize(("run", "bootstrap"), [("pheno-fo", "pheno"), ("mox-foce-block", "mox-dofv")])
def test_distributions_match_psn(oracles, folder, run, bootstrap):
    model = next((oracles / "nonmem-runs" / run).glob("model.[cm][to][ld]"))
    results = folder.run('[[check]]\nkind = "bootstrap"\nsamples = 200', head=f"[models.m]\nfile = '{model}'\n")
    ours = np.array([row[3:-1] for row in results.sections[0].tables[-1].rows])
    theirs = pd.read_csv(oracles / "psn-results" / f"bootstrap-{bootstrap}" / "raw_results.csv").iloc[1:]
    theirs = theirs.query("minimization_successful == 1").loc[:, "ofv":].to_numpy()[:, 1 : 1 + ours.shape[1]]
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 0.05 / ours.shape[1]


def test_every_sample_has_as_many_observed_subjects_as_the_data(folder):
    frame = folder.frame()
    frame.query("ID == 9 or MDV == 1").to_csv(folder.path / "data.csv", index=False)
    folder.model("model.ctl", {"(0, 0.0061)": "0.005 FIX", "(-1, 0.11)": "0 FIX", "0.038 ;": "0 FIX ;"})
    folder.model("model.ctl", {"0.02  ;": "0 FIX ;", "0.017 ;": "0.017 FIX ;"})
    objectives = folder.run('[[check]]\nkind = "bootstrap"\nsamples = 9\nmin_subjects = 1').sections[0].tables[-1]
    assert np.ptp(objectives.column("objective function")) < 1e-6
