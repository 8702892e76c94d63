"""On a model whose percentiles are known: DV = X exp(eta + eps), which has a log-scale SD of 0.5."""

import numpy as np
import pandas as pd
import pytest
import trials
from balanced import table

from pkcore.errors import InputError

MODEL = """$PROBLEM Log-normal
$INPUT ID TIME DV X
$DATA data.csv IGNORE=@
$PRED
Y = {y}
$THETA 1
$OMEGA 0.09
$SIGMA 0.16
$ESTIMATION METHOD=1 MAXEVAL=0
"""
LINEAR, LOGGED = "THETA(1)*X*EXP(ETA(1) + EPS(1))", "LOG(THETA(1)*X) + ETA(1) + EPS(1)"
VPC = '[[check]]\nkind = "vpc"\nsimulations = 300\n'


def write(folder, subjects=120, factor=lambda frame: 1, y=LINEAR, noise=0.4):
    """Half of the subjects have four times the level of the others, and each level halves from one time to the next."""
    generator = np.random.default_rng(1)
    frame = pd.DataFrame({"ID": np.arange(subjects), "ETA": generator.normal(0, 0.3, subjects)})
    frame = frame.merge(pd.DataFrame({"TIME": [1, 2, 3]}), how="cross")
    frame["X"] = np.where(frame.ID % 2, 64, 16) / 2.0**frame.TIME
    frame["DV"] = frame.X * np.exp(frame.ETA + generator.normal(0, noise, len(frame))) * factor(frame)
    recorded = frame.assign(DV=np.log(frame.DV) if y == LOGGED else frame.DV)
    recorded[["ID", "TIME", "DV", "X"]].to_csv(folder.path / "data.csv", index=False)
    (folder.path / "model.ctl").write_text(MODEL.format(y=y))
    return frame


def medians(results):
    return table(results, "bins").query("percentile == 50")


def test_a_plain_check_has_each_bins_own_percentiles(folder):
    frame = write(folder)
    results = folder.run(VPC + "prediction_corrected = false\nbins = [1, 1.5, 2]")
    assert medians(results).observed.tolist() == pytest.approx(frame.groupby("TIME").DV.median()[:2].tolist())
    assert results.checks[0].notes == ["The bins leave out 120 observations."]
    assert results.verdict == "pass"


def test_prediction_correction_uses_the_median_of_the_stratum_and_bin(folder):
    frame = write(folder)
    results = folder.run('[strata.s]\ncolumn = "ID"\nbreaks = [0, 119, 120]\n' + VPC + 'by = "s"')
    found = table(results, "bins").query("stratum == 's=0 to <119'")
    kept = frame.query("ID < 119")  # here the lower level is in the majority, and over all subjects it is not
    typical = np.array([8, 4, 2])
    assert found.query("percentile == 50").observed.tolist() == pytest.approx(
        (typical * (kept.DV / kept.X).groupby(kept.TIME).median()).tolist()
    )
    assert found.simulated.tolist() == pytest.approx(np.outer(typical, np.exp([-0.82, 0, 0.82])).ravel(), rel=0.04)


def test_a_logarithm_gives_the_same_errors_as_a_concentration(folder):
    def errors(y):
        write(folder, subjects=121, factor=lambda frame: 0.5, y=y)
        return folder.run(VPC).checks[0].metrics

    assert errors(LOGGED) == pytest.approx(errors(LINEAR))
    assert errors(LOGGED)["bias"] == pytest.approx(100, abs=20)


def test_a_fault_in_one_bin_fails_and_is_named(folder):
    write(folder, factor=lambda frame: np.where(frame.TIME == 3, 1 / 1.6, 1))
    outcome = folder.run('[units]\nTIME = "h"\n' + VPC).checks[0]
    assert outcome.verdict == "fail"
    assert outcome.metrics["bin_error"] == pytest.approx(60, abs=20)
    assert "over-predicts the observations by" in outcome.cause
    assert "% from 3 h on" in outcome.cause


def test_a_trifle_in_a_large_data_set_only_warns(folder):
    write(folder, subjects=2000, factor=lambda frame: 1.08)
    assert folder.run(VPC).verdict == "warn"


def test_too_much_spread_fails(folder):
    write(folder, noise=1)
    outcome = folder.run(VPC).checks[0]
    assert ("fail", "spread_error") in [(criterion.level, criterion.metric) for criterion in outcome.breached]
    assert "too little variability within subjects" in outcome.cause


@pytest.mark.parametrize("corrected", ["true", "false"])
def test_censored_values_do_not_fail_a_true_model(folder, corrected):
    frame = write(folder, subjects=121)
    folder.data("data.csv", DV=frame.DV.where(frame.DV >= 5, 0))
    results = folder.run("[analytes.drug]\nlloq = 5\n" + VPC + f"prediction_corrected = {corrected}")
    assert results.verdict in ("pass", "warn")
    shares = table(results, "blq")
    assert shares.observed.tolist() == pytest.approx((100 * (frame.DV < 5).groupby(frame.TIME).mean()).tolist())
    assert shares.simulated.tolist() == pytest.approx([8.7, 34.4, 57.2], abs=2)  # from the normal distribution
    if corrected == "true":  # censored values are removed, from the replicates too
        late = frame.query("TIME == 3 and DV >= 5")
        assert medians(results).observed.iloc[2] == pytest.approx(2 * (late.DV / late.X).median())
    else:  # they count in the ranking, and a percentile among them is missing
        assert medians(results).observed.iloc[1] == pytest.approx(frame.query("TIME == 2").DV.median())
        assert np.isnan(medians(results).observed.iloc[2])


def test_too_many_values_below_the_limit_fail(folder):
    frame = write(folder)
    folder.data("data.csv", DV=frame.DV.where((frame.TIME > 1) | (frame.ID % 3 > 0), 0))
    outcome = folder.run("[analytes.drug]\nlloq = 1\n" + VPC).checks[0]
    assert outcome.metrics["blq_error"] == pytest.approx(-100 / 3)
    assert outcome.verdict == "fail"


def test_a_limit_written_on_censoring_needs_a_limit_of_quantification(folder):
    write(folder)
    assert folder.run(VPC + "fail.blq_error = { max = 5 }").verdict == "error"


@pytest.mark.parametrize(("x", "highest"), [("wt * 1000", 3600), ("TAD", 162.8)])
def test_any_independent_variable(folder, x, highest):
    frame = folder.frame()
    elapsed = frame.TIME - frame.TIME.where(frame.AMT > 0).ffill()
    bins = table(folder.run(VPC + f'x = "{x}"\nbins = 3'), "bins")
    assert bins["up to"].max() == pytest.approx(elapsed.max() if x == "TAD" else highest)
    assert bins.observations.sum() == 3 * 155


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('x = "WGT"', 'Did you mean "WT"'),
        ('x = "DV"', "part of the design"),
        ('x = "log(AMT)"', "not a number"),
        ("bins = [0, 5, 2]", "rising list"),
        ("bins = 0", "number of bins"),
    ],
)
def test_bad_keys_are_refused(folder, keys, cause):
    with pytest.raises(InputError, match=cause):
        folder.run(VPC + keys)


def test_strata_are_panels_on_shared_axes_with_bands_over_the_whole_range(folder):
    trials.write(folder.path, "bolus+log+renal+n60", 1)
    text = '[labels.KIDNEY]\nnormal = "good"\nmild = "good"\n[strata.k]\ncolumn = "KIDNEY"\n'
    _, strata = folder.run(text + '[[check]]\nkind = "vpc"\nby = "k"\nbins = 2\nlog = false\n').sections[0].figures
    assert [panel.title for panel in strata.panels] == ["k=good", "k=severe"]
    assert len({(panel.x.shared, panel.y.shared, panel.y.log) for panel in strata.panels} - {(None, None, False)}) == 1
    assert list(strata.panels[0].layers[1].x[[0, -1]]) == [0.1, 48]


def test_values_can_be_normalised_by_dose_and_binned_by_nominal_time(folder):
    trials.write(folder.path, "oral", 1)
    late = np.random.default_rng(0).uniform(1, 1.9, len(folder.frame()))
    folder.data(
        "new.csv",
        NTIME=lambda d: d.TIME,
        TIME=lambda d: d.TIME * np.where(d.TIME == 24, late, 1),
        AMT=lambda d: d.AMT * d.ID,
    )
    text = 'data = "new.csv"\n[[check]]\nkind = "vpc"\nnominal = "NTIME"\ndose_normalised = true\nsimulations = 50\n'
    (bins, *_), frame = folder.run(text).sections[0].tables, folder.frame().query("EVID == 0")
    medians = [row["observed"] for row in bins.records if row["percentile"] == 50]
    np.testing.assert_allclose(medians, (frame.DV / 100 / frame.ID).groupby(frame.TIME).median())
