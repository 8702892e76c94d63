import numpy as np
import pytest
from scipy import stats

from pkcore.errors import InputError
from validate.report.drawing import draw

RIVAL = '[models.rival]\nfile = "rival.ctl"\n'
CHECK = '[[check]]\nkind = "model_comparison"\nsamples = 10\nsimulations = 50\n'


def test_nested_models(folder):
    folder.model("rival.ctl", {"THETA(1)*WT": "THETA(1)*WT**THETA(4)", "$OMEGA": "1\n$OMEGA"})
    results = folder.run(RIVAL + CHECK + 'against = "rival"\nnested = true')
    gain, metrics = results.models[0].ofv - results.models[1].ofv, results.checks[0].metrics
    expected = {"ofv": gain, "aic": gain - 2, "bic": gain - np.log(155)}
    assert {name: metrics[f"delta_{name}"] for name in expected} == pytest.approx(expected)
    assert metrics["p_likelihood_ratio"] == pytest.approx(stats.chi2.sf(gain, 1))
    criteria = results.sections[0].tables[1]
    assert len(set(criteria.column("check"))) == 6
    assert criteria.rows[0][-2:] == [6, 7]


def test_the_worse_model_fails(folder):
    folder.model("rival.ctl", {"THETA(2)*WT": "THETA(2)"})
    results = folder.run(RIVAL + CHECK + 'against = "rival"\n' + CHECK + 'model = "rival"\nagainst = "final"')
    assert [outcome.verdict for outcome in results.checks] == ["pass", "fail"]


def test_a_model_of_logarithms_is_put_on_the_same_scale(folder):
    folder.data("logs.csv", DV=lambda data: np.log(data.DV.where(data.MDV == 0, 1)))
    text = (folder.path / "model.ctl").read_text()
    error = next(line for line in text.splitlines() if line.strip().startswith("Y"))
    folder.model("rival.ctl", {"data.csv": "logs.csv", error: "Y = LOG(F) + EPS(1)"})
    results = folder.run(RIVAL + CHECK + 'against = "rival"')
    assert results.models[0].ofv - results.models[1].ofv > 900
    assert abs(results.checks[0].metrics["delta_ofv"]) < 15  # a small proportional error is nearly log-normal


def test_other_observations_are_refused(folder):
    folder.model("rival.ctl", {"data.csv": "data.csv IGNORE=(ID.EQN.3)"})
    (outcome,) = folder.run(RIVAL + CHECK + 'against = "rival"').checks
    assert outcome.verdict == "error"
    assert "different observations" in outcome.message
    with pytest.raises(InputError, match="itself"):
        folder.run(CHECK + 'against = "final"')


def test_the_models_are_drawn_on_one_scale(folder):
    folder.model("rival.ctl", {"THETA(2)*WT": "THETA(2)*WT**0.3"})
    figures = folder.run(RIVAL + CHECK + 'against = "rival"').sections[0].figures
    ranges = [[(axes.get_xlim(), axes.get_ylim()) for axes in draw(figure).axes] for figure in figures]
    assert [len(figure) for figure in ranges] == [2, 2, 4]
    assert all(figure[::2] == figure[1::2] for figure in ranges)
    assert ranges[2][0] != ranges[2][2]  # clearance and volume


def test_the_errors_of_a_parameter_are_compared_by_stratum_in_its_units(folder):
    folder.model("base.ctl", {"(-1, 0.11) ": "0 FIX"})
    head = '[models.base]\nfile = "base.ctl"\n[strata.w]\ncolumn = "WT"\nbreaks = [0, 1.5, 9]\n'
    common = '[[check]]\nparameters = "V"\nsimulations = 50\nkind = '
    text = f'{common}"model_comparison"\nagainst = "base"\nsamples = 5\nstrata = "w"\n'
    results = folder.run(f'{head}{text}{common}"parameter_error"\nmodel = "base"\nby = "w"\n')
    compared = results.sections[0].tables[-1]
    assert compared.column("stratum") == ["all", "w=0 to <1.5", "w=1.5 to 9"]
    assert compared.column("base: RMSE") == [each.metrics["rmse_absolute"] for each in results.checks[1:]]
