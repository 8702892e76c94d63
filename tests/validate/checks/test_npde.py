import pytest

CHECK = '[[check]]\nkind = "npde"\nsimulations = 300\n'
EXTERNAL = '[data.new]\nfile = "new.csv"\n'


def test_a_fault_in_one_stratum_is_found_there(folder):
    folder.data("new.csv", DV=lambda data: data.DV.mask(data.APGR < 5, 1.6 * data.DV))
    strata = '[strata.apgar]\ngroups.low = "APGR < 5"\ngroups.high = "APGR >= 5"\n'
    _, low, high = folder.run(EXTERNAL + strata + CHECK + 'data = "new"\nby = "apgar"').checks
    assert (low.verdict, high.verdict) == ("fail", "pass")
    assert low.metrics["mean"] > low.expected["mean"].high
    assert "mean NPDE" in low.message
    assert high.metrics["p_global"] >= min(high.metrics[p] for p in ("p_mean", "p_variance", "p_normality"))


def test_observations_whose_simulations_do_not_vary_are_left_out_and_counted(folder):
    data = folder.frame()
    before_dose = data.iloc[:1].assign(AMT=0, EVID=0, MDV=0)
    (folder.path / "new.csv").write_text(before_dose.to_csv(index=False) + data.to_csv(index=False, header=False))
    (outcome,) = folder.run(EXTERNAL + CHECK + 'data = "new"').checks
    assert outcome.notes == ["Left out: 1 observation whose simulations do not vary."]
    assert outcome.metrics["variance"] == pytest.approx(1, abs=0.25)


def test_censored_observations_are_imputed(folder):
    censoring = "F_FLAG = 0\nIF (DV.LT.12) THEN\nF_FLAG = 1\nY = PHI((12 - F)/(F*SQRT(SIGMA(1,1))))\nENDIF\n$THETA"
    folder.model("model.ctl", {"$THETA": censoring, "MAXEVAL=9999": "LAPLACE MAXEVAL=0"})
    (outcome,) = folder.run(CHECK).checks
    assert outcome.verdict != "error"
    assert outcome.metrics["n_censored"] == len(folder.frame().query("MDV == 0 and DV < 12"))
