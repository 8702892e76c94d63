import numpy as np
import pytest
import trials
from balanced import table

from pkcore.errors import InputError

CHECK = '[[check]]\nkind = "exposure"\nsimulations = 300\n'
TIMES = np.array([0.25, 0.5, 1, 2, 4, 8, 12, 24])


def test_the_observed_values_are_the_medians_of_the_subjects(folder):
    trials.write(folder.path, "oral", 1)
    levels = folder.frame().query("EVID == 0").DV.to_numpy().reshape(-1, 8)
    results = folder.run(CHECK)
    expected = np.median([np.trapezoid(levels, TIMES), levels.max(axis=1), levels[:, -1]], axis=1)
    np.testing.assert_allclose(table(results, "exposures")["observed"], expected)
    assert results.verdict == "pass"


@pytest.mark.parametrize("edits", [{}, trials.AS_ODE], ids=["closed form", "ODE"])
def test_the_simulated_values_match_the_closed_form(folder, edits):
    trials.write(folder.path, "oral", 1)
    folder.data("data.csv", WT=70)
    folder.model(
        "model.ctl", edits | {"0.09 0.06 0.2": "1E-10 1E-10 1E-10", "0.0225": "1E-10", "INTERACTION": "MAXEVAL=0"}
    )
    levels = 100 / 50 * 1.2 / 1.1 * (np.exp(-0.1 * TIMES) - np.exp(-1.2 * TIMES))
    found = table(folder.run(CHECK), "exposures")["simulated"]
    np.testing.assert_allclose(found, [np.trapezoid(levels, TIMES), levels.max(), levels[-1]], rtol=1e-5)


def test_a_stratum_with_half_the_clearance_fails(folder):
    trials.write(folder.path, "oral+subgroup+n60", 1)
    _, _, impaired = folder.run('[strata.g]\ncolumn = "GRP"\n' + CHECK + 'by = "g"').checks
    assert impaired.verdict == "fail"
    assert impaired.metrics["trough_bias"] < -40


def test_lone_samples_count_as_troughs_only_late_in_the_interval(folder):
    trials.write(folder.path, "monitoring", 1)
    found = table(folder.run(CHECK), "exposures")
    assert (list(found["measure"]), list(found["profiles"])) == (["trough"], [120])
    assert found["observed"][0] == pytest.approx(folder.frame().query("EVID == 0 and TIME % 12 > 11").DV.median())
    folder.frame().query("TIME % 12 < 11").to_csv(folder.path / "data.csv", index=False)
    with pytest.raises(InputError, match="No dose is followed by a trough"):
        folder.run(CHECK)
