import pytest

CHECK = '[[check]]\nkind = "goodness_of_fit"\nsimulations = 300\n'
EXTERNAL = '[data.new]\nfile = "new.csv"\n' + CHECK + 'data = "new"\n'


def test_a_sound_model_passes_and_individual_plots_carry_the_shrinkage(folder):
    results = folder.run(CHECK)
    predictions, _, mirrors, individuals = results.sections[0].figures
    assert results.verdict == "pass"
    assert [panel.title for panel in mirrors.panels] == [None, "Mirror 1", "Mirror 2"] * 2
    assert "eta 48%" in predictions.panels[1].note
    assert len(individuals.panels) == 6


def test_halved_observations_are_over_predicted_twofold(folder):
    folder.data("new.csv")
    before = folder.run(EXTERNAL).checks[0]
    folder.data("new.csv", DV=lambda data: data.DV / 2)
    after = folder.run(EXTERNAL).checks[0]
    assert after.verdict == "fail"
    assert 100 + after.metrics["bias"] == pytest.approx(2 * (100 + before.metrics["bias"]), rel=1e-3)


def test_a_trend_fails_though_the_whole_is_unbiased(folder):
    early, late = folder.frame().eval("TIME < 3"), folder.frame().eval("TIME > 100")
    folder.data("new.csv", DV=lambda data: data.DV.mask(early, 1.5 * data.DV).mask(late, data.DV / 1.5))
    (outcome,) = folder.run(EXTERNAL).checks
    assert outcome.verdict == "fail"
    assert abs(outcome.metrics["bias"]) < 10
    assert outcome.metrics["bias_early"] < -20


def test_strata_have_mirror_plots_and_internal_data_stand_behind_external_ones(folder):
    folder.data("new.csv")
    text = '[strata.w]\ncolumn = "WT"\nbreaks = [0, 1.5, 9]\n' + EXTERNAL + 'by = "w"\nwith_internal = true\n'
    figures = {(each.name, bool(each.stratum)): each for each in folder.run(text).sections[0].figures}
    assert [panel.title for panel in figures["mirrors", True].panels][2:4] == ["w=0 to <1.5: Mirror 2", "w=1.5 to 9"]
    behind = figures["predictions", False].panels[0].layers[0]
    assert (behind.label, len(behind.x)) == ("Internal", 155)
