import pytest
import trials

CHECK = '[[check]]\nkind = "conditioning"\n'


def test_matches_nonmem(folder):
    metrics = folder.run(CHECK).checks[0].metrics
    assert metrics["n_parameters"] == 6
    assert metrics["condition_number"] == pytest.approx(4.39, rel=0.01)  # from the covariance matrix, 213,000


def test_a_redundant_parameter_does_not_pass(folder):
    folder.model("model.ctl", {"THETA(1)*WT": "THETA(1)*THETA(4)*WT", "$OMEGA": "(0, 1)\n$OMEGA"})
    (outcome,) = folder.run(CHECK).checks
    assert outcome.verdict in ("fail", "error")
    assert "broke down" not in outcome.message


def test_a_stratum_and_external_data_get_fits_of_their_own(folder):
    folder.frame().query("ID <= 40").to_csv(folder.path / "part.csv", index=False)
    text = '[data.part]\nfile = "part.csv"\n[strata.s]\ngroups.part = "ID <= 40"\n'
    whole, stratum, external = folder.run(text + CHECK + 'by = "s"\n' + CHECK + 'data = "part"').checks
    own = folder.run('data = "part.csv"\n' + CHECK).checks[0]
    assert stratum.metrics == external.metrics == pytest.approx(own.metrics, rel=0.02)
    assert whole.metrics != pytest.approx(own.metrics, rel=0.02)


def test_a_singular_block_is_named_and_does_not_make_a_true_model_ill_conditioned(folder):
    trials.write(folder.path, "oral+block+combined+n12", 1_000_035)
    (outcome,) = folder.run(CHECK).checks
    assert outcome.verdict == "pass"
    assert "the singular block of omega(ETA1, ETA2, ETA3)" in " ".join(outcome.notes)
