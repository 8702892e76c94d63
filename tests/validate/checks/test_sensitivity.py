import numpy as np
import pytest
from balanced import table, typical_means, write_data, write_model

from pkcore.errors import InputError

CHECK = '[[check]]\nkind = "sensitivity"\n'


def estimates(results):
    return table(results, "repeats").iloc[:, -1].to_numpy()


def test_each_observation_moves_by_the_percentage_on_its_own(folder):
    write_model(folder)
    write_data(folder, [10.0] * 5)
    levels = estimates(folder.run(CHECK + "percent = 20\nrepeats = 60"))
    assert levels.mean() == pytest.approx(10, abs=0.2)
    assert levels.std() == pytest.approx(0.2 * 10 / np.sqrt(15), rel=0.25)


def test_a_logarithm_moves_as_its_concentration_would(folder):
    write_model(folder)
    write_data(folder, [10.0] * 5)
    levels = estimates(folder.run("log_scale = true\n" + CHECK))
    raised = 15 * (levels - 10 - np.log(0.9)) / np.log(1.1 / 0.9)
    assert raised == pytest.approx(raised.round(), abs=0.1)
    assert len(set(raised.round())) > 1


def test_a_covariate_moves_once_for_each_subject_and_its_codes_stay(folder):
    write_model(folder, level="THETA(1)*X", y="LEVEL + EPS(1)\nIF (X.EQ.-99) Y = 10 + ETA(1) + EPS(1)", thetas="4")
    write_data(folder, [10.0] * 5, x=[2, -99, -99, -99, -99])
    slopes = estimates(folder.run(CHECK + 'column = "x"'))
    assert sorted(set(slopes.round(2))) == [round(10 / 2.2, 2), round(10 / 1.8, 2)]


def test_a_slope_on_a_covariate_that_hardly_varies_fails(folder):
    write_model(folder, slope=True, level="THETA(1) + THETA(2)*(X - 100)")
    x = np.linspace(95, 105, 40)
    write_data(folder, typical_means(40) + x - 95, x)
    assert folder.run(CHECK + 'column = "X"').verdict == "fail"
    assert folder.run(CHECK + 'column = "X"\npercent = 0.1').verdict == "pass"


def test_a_theta_that_only_scales_the_error_may_grow(folder):
    write_model(folder, y="LEVEL + THETA(2)*EPS(1)", thetas="10 (0, 0.5)", sigma="1 FIX")
    write_data(folder, typical_means(40))
    outcome = folder.run(CHECK).checks[0]
    assert outcome.metrics["max_variance_shift"] > 100
    assert outcome.verdict == "pass"


def test_results_do_not_depend_on_the_threads(folder):
    one, two = (folder.run(CHECK + 'column = "WT"\nrepeats = 3', threads=n).checks[0].metrics for n in (1, 2))
    assert one == pytest.approx(two, rel=1e-9)


@pytest.mark.parametrize(
    ("column", "message"), [("FOLD", "no covariate FOLD"), ("X", "categories"), ("Z", "no column")]
)
def test_a_column_that_cannot_be_altered_is_refused(folder, column, message):
    write_model(folder, slope=True)
    write_data(folder, typical_means(8), x=np.arange(8) % 2)
    with pytest.raises(InputError, match=message):
        folder.run(CHECK + f'column = "{column}"')
