import numpy as np
import pytest
from balanced import MODELS, OF_A_MEAN, table, typical_means, write_data, write_model

from pkcore.errors import InputError

CHECK = '[[check]]\nkind = "covariate_influence"\nbase = "base"\n'
X = np.linspace(-1, 1, 20)


def run(folder, means, x=X, text=CHECK, head=MODELS):
    write_model(folder, slope=True)
    write_model(folder, "base.ctl")
    write_data(folder, means, x)
    return folder.run(text, head)


def difference(means, x):
    """The regression's sum of squares is what the covariate takes off the objective."""
    return -(np.corrcoef(x, means)[0, 1] ** 2) * len(x) * means.var() / OF_A_MEAN


def test_influence_is_the_papers_difference_of_differences(folder):
    means = typical_means(20) + 3 * X
    results = run(folder, means)
    expected = np.array([difference(means, X) - difference(np.delete(means, i), np.delete(X, i)) for i in range(20)])
    subjects, outcome = table(results, "subjects"), results.checks[0]
    assert subjects["influence"].to_numpy() == pytest.approx(expected, abs=3e-3)
    assert subjects["X"].to_numpy() == pytest.approx(X)
    assert outcome.metrics["n_supporting"] == (expected < 0).sum()
    assert outcome.metrics["margin"] == pytest.approx(-difference(means, X) - 3.8415, abs=1e-3)
    assert outcome.verdict == "pass"


def test_a_covariate_that_one_outlier_brought_in_fails(folder):
    results = run(folder, [*typical_means(19), 20], x=[*X[:19], 4])
    assert results.verdict == "fail"
    assert list(table(results, "subjects").query("role == 'drives'")["ID"]) == ["120"]


def test_a_subject_who_hides_a_real_covariate_masks_it(folder):
    means = 10 + 1.2 * X
    means[-1] = 4
    results = run(folder, means)
    assert results.verdict == "warn"
    assert list(table(results, "subjects").query("role == 'masks'")["ID"]) == ["120"]


def test_models_on_different_observations_are_refused(folder):
    write_data(folder, typical_means(20, seed=1), X, name="other.csv")
    outcome = run(folder, typical_means(20), head=MODELS + 'data = "other.csv"\n').checks[0]
    assert outcome.verdict == "error"
    assert "different observations" in outcome.message


@pytest.mark.parametrize(
    ("keys", "message"),
    [('base = "final"', "must differ"), ('model = "base"\nbase = "final"', "Exchange"), ('base = "bse"', '"base"')],
)
def test_a_wrong_base_model_is_refused_before_any_fit(folder, keys, message):
    with pytest.raises(InputError, match=message):
        run(folder, typical_means(20), text='[[check]]\nkind = "covariate_influence"\n' + keys)


def test_objectives_of_different_approximations_are_not_compared(folder):
    folder.model("first.ctl", {"METHOD=1 INTERACTION": "METHOD=0", "(-1, 0.11)": "0 FIX"})
    check = '[models.first]\nfile = "first.ctl"\n[[check]]\nkind = "covariate_influence"\nbase = "first"'
    (outcome,) = folder.run(check).checks
    assert outcome.verdict == "error"
    assert "first-order method" in outcome.message
