"""The four kinds that try extensions, on trials that are simulated without the engine."""

import numpy as np
import pytest
import responses
import trials
from balanced import OF_A_MEAN, table, typical_means, write_data, write_model

import pkcore
from pkcore.errors import InputError

KINDS = "missing_covariates", "time_dependence", "missing_variability", "residual_model"
COVARIATES = '[[check]]\nkind = "missing_covariates"\n'


def outcomes(folder, design, *kinds, seed=1):
    trials.write(folder.path, design, seed)
    return folder.run("".join(f'[[check]]\nkind = "{kind}"\n' for kind in kinds)).checks


@pytest.mark.parametrize("design", ["oral+noise", "oral+n12", "oral+m3+n30", "oral+m1+n60", "monitoring+stop+n60"])
def test_a_true_model_passes(folder, design):
    assert [each.verdict for each in outcomes(folder, design, *KINDS)] == ["pass"] * 4


@pytest.mark.parametrize(
    ("design", "kind", "verdicts", "words"),
    [
        ("oral+subgroup+n60", "missing_covariates", {"fail"}, "GRP = 1 on CL"),
        ("bolus+log+renal+n60", "missing_covariates", {"fail"}, "KIDNEY = severe on CL"),
        ("oral+period", "time_dependence", {"fail"}, "on CL"),
        ("oral+zero", "time_dependence", {"fail"}, "absorption"),
        ("oral+varying", "missing_variability", {"warn", "fail"}, "between occasions on CL"),
        ("oral+correlated", "missing_variability", {"warn"}, "a correlation with CL on V"),
        ("oral+additive", "residual_model", {"warn"}, "on the error"),
        ("oral+heavy", "residual_model", {"warn"}, "heavy tails"),
    ],
)
def test_a_fault_is_named(folder, design, kind, verdicts, words):
    (outcome,) = outcomes(folder, design, kind)
    assert outcome.verdict in verdicts
    assert words in outcome.message


def test_the_gain_is_that_of_the_model_written_out(folder):
    trials.write(folder.path, "oral+subgroup+n60", 1)
    best = table(folder.run(COVARIATES), "leading").iloc[0]
    folder.model("full.ctl", {"CL = THETA(1)": "CL = THETA(4)**GRP * THETA(1)", "(0, 1.2)": "(0, 1.2) (0, 1)"})
    base, full = (pkcore.fit(pkcore.read_model(folder.path / name)) for name in ("model.ctl", "full.ctl"))
    assert best["gain in objective"] == pytest.approx(base.ofv - full.ofv, abs=0.02)
    assert best["effect (%)"] == pytest.approx(100 * (full.estimates.theta[3] - 1), abs=0.5)


def test_on_external_data_only_the_extension_is_estimated(folder):
    x, noise = np.arange(40) % 2, typical_means(40, seed=1)
    write_model(folder)
    write_data(folder, own := typical_means(20))
    write_data(folder, means := noise + 2 * x + 3, x, name="other.csv")
    found = folder.run('[data.other]\nfile = "other.csv"\n' + COVARIATES + 'data = "other"')
    total = (x - 0.5) @ (means - own.mean())
    assert found.checks[0].metrics["max_gain"] == pytest.approx(total**2 / 10 / OF_A_MEAN, rel=1e-3)


def test_columns_of_the_design_and_of_dv_are_not_tried_and_correlated_ones_are_named(folder):
    trials.write(folder.path, "oral+subgroup+n60", 1)
    frame = folder.frame()
    derived = {"RESULT": frame.DV**3, "HIGH": 1 * (frame.DV > 1), "HOURS": frame.TIME + 1, "LINE": frame.index}
    folder.data("data.csv", **derived, CODE="S" + frame.ID.astype(str), ILL=frame.GRP.map({0: "no", 1: "yes"}))
    results = folder.run(COVARIATES)
    assert {name.split()[0] for name in table(results, "extensions").extension} == {"WT", "the", "GRP", "ILL"}
    assert all(name in " ".join(results.checks[0].notes) for name in (*derived, "CODE"))
    assert {"GRP", "ILL"} <= set(results.checks[0].cause.replace(",", "").split())
    assert folder.run(COVARIATES + 'exclude = ["grp", "ILL"]').checks[0].verdict == "pass"
    with pytest.raises(InputError, match="no column"):
        folder.run(COVARIATES + 'exclude = "GRUP"')


def test_a_column_that_the_input_drops_is_tried(folder):
    trials.write(folder.path, "oral+subgroup+n60", 1)
    folder.model("model.ctl", {"WT GRP": "WT DROP"})
    assert "GRP = 1 on CL" in folder.run(COVARIATES).checks[0].message


def test_a_wrong_shape_is_found(folder):
    x = np.linspace(-1, 1, 60)
    write_model(folder, slope=True)
    write_data(folder, typical_means(60) + 5 * x**2, x)
    assert "the shape of X's effect" in folder.run(COVARIATES).checks[0].message


def test_a_hazard_that_lacks_the_drug_fails(folder):
    responses.trial("time to event", 1).to_csv(folder.path / "data.csv", index=False)
    (folder.path / "model.ctl").write_text(responses.control_stream("time to event", has_effect=False, refitted=True))
    (outcome,) = folder.run(COVARIATES).checks
    assert outcome.verdict == "fail"
    assert "DOSE" in outcome.cause


def test_the_times_and_outcomes_of_events_are_no_covariates(folder):
    frame = responses.trial("time to event", 1)
    frame.assign(DIED=frame.DV, WEEKS=frame.TIME / 7).to_csv(folder.path / "data.csv", index=False)
    (folder.path / "model.ctl").write_text(responses.control_stream("time to event", refitted=True))
    covariates, time = folder.run(COVARIATES + '[[check]]\nkind = "time_dependence"').checks
    assert (covariates.verdict, time.verdict) == ("pass", "error")
    assert "DIED and WEEKS" in covariates.notes[0]


def test_text_that_changes_within_a_subject_is_tried_unless_it_names_the_period(folder):
    trials.write(folder.path, "oral+period", 1)
    fed = folder.frame().eval("(ID + OCC) % 2 == 0")
    folder.data(
        "new.csv",
        FOOD=np.where(fed, "fed", "fasted"),
        PART=lambda d: np.where(d.OCC == 1, "one", "two"),
        DV=lambda d: d.DV * np.where(fed, 0.6, 1),
    )
    (outcome,) = folder.run('data = "new.csv"\n' + COVARIATES).checks
    assert (outcome.verdict, "FOOD = " in outcome.message) == ("fail", True)
    assert "PART" in outcome.notes[0]
