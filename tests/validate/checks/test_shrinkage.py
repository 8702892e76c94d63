import pytest
import trials

CHECK = '[[check]]\nkind = "shrinkage"\n'


def test_matches_nonmem_and_warns(folder):
    (outcome,) = folder.run(CHECK).checks
    assert outcome.verdict == "warn"
    assert outcome.metrics == pytest.approx({"max_eta_shrinkage": 47.58, "max_eps_shrinkage": 21.2}, abs=0.1)


def test_a_stratum_is_judged_as_the_same_subjects_would_be_as_external_data(folder):
    folder.frame().query("ID <= 20").to_csv(folder.path / "part.csv", index=False)
    text = '[data.part]\nfile = "part.csv"\n[strata.s]\ngroups.part = "ID <= 20"\n'
    whole, stratum, external = folder.run(text + CHECK + 'by = "s"\n' + CHECK + 'data = "part"').checks
    assert stratum.metrics == pytest.approx(external.metrics)
    assert stratum.metrics != pytest.approx(whole.metrics, abs=1)


def test_the_etas_of_occasions_are_shown_and_not_judged(folder):
    trials.write(folder.path, "oral+occasions+n30", 2)
    results = folder.run(CHECK)
    values, metrics = results.sections[0].tables[0].column("shrinkage, SD scale (%)"), results.checks[0].metrics
    assert (metrics["max_eta_shrinkage"], metrics["max_occasion_shrinkage"]) == (max(values[:3]), max(values[3:5]))
