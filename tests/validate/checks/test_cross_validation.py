import numpy as np
import pandas as pd
import pytest
from balanced import MODELS, OF_A_MEAN, OMEGA, table, typical_means, write_data, write_model
from scipy import stats

from pkcore.errors import InputError

CHECK = '[[check]]\nkind = "cross_validation"\n'
X, FOLD = np.linspace(-1, 1, 40), np.arange(40) % 4


def run(folder, means, text):
    write_model(folder, slope=True)
    write_model(folder, "base.ctl")
    write_data(folder, means, X, FOLD)
    return folder.run(text, MODELS)


def held_out(means, degree):
    """Each subject's population and Bayesian level, from least squares on the other folds."""
    fits = [np.polyfit(X[k != FOLD], means[k != FOLD], degree) for k in range(4)]
    population = np.array([np.polyval(fits[k], x) for k, x in zip(FOLD, X, strict=True)])
    return population, population + OMEGA / OF_A_MEAN * (means - population)


def test_errors_objectives_and_the_paired_test_by_hand(folder):
    means = typical_means(40) + 2 * X
    strata = '[strata.x]\ngroups.high = "X > 0"\n'
    results = run(folder, means, strata + CHECK + 'fold_column = "fold"\nparameter = "LEVEL"\nbase = "base"\nby = "x"')
    (population, bayesian), (plain, plain_bayesian) = held_out(means, 1), held_out(means, 0)
    errors, plain_errors = 100 * (population / bayesian - 1), 100 * (plain / plain_bayesian - 1)
    gains = ((means - population) ** 2 - (means - plain) ** 2) / OF_A_MEAN
    for outcome, chosen in zip(results.checks, (X < 9, X > 0), strict=True):
        expected = {
            "mpe": errors[chosen].mean(),
            "bias": 100 * (stats.gmean((population / bayesian)[chosen]) - 1),
            "rmse": np.sqrt(np.mean(errors[chosen] ** 2)),
            "rmse_absolute": np.sqrt(np.mean((population - bayesian)[chosen] ** 2)),
            "rmse_base": np.sqrt(np.mean(plain_errors[chosen] ** 2)),
            "p_paired": stats.ttest_rel(errors[chosen] ** 2, plain_errors[chosen] ** 2).pvalue,
            "delta_held_out_ofv": gains[chosen].sum(),
            "p_worse": stats.ttest_1samp(gains[chosen], 0, alternative="greater").pvalue,
        }
        assert {name: outcome.metrics[name] for name in expected} == pytest.approx(expected, rel=5e-3)
    assert results.verdict == "pass"


def test_a_missing_covariate_fails_in_its_stratum(folder):
    text = '[strata.x]\ngroups.low = "X < 0"\n' + CHECK + 'model = "base"\nparameter = "LEVEL"\nby = "x"'
    whole, low = run(folder, typical_means(40) + 6 * X, text).checks
    assert (whole.verdict, low.verdict) == ("pass", "fail")


def test_a_base_model_that_predicts_better_warns(folder):
    outcome = run(folder, typical_means(40) + 3 * X, CHECK + 'model = "base"\nbase = "final"').checks[0]
    assert outcome.verdict == "warn"
    assert "rmse" not in outcome.metrics


def test_random_folds_are_of_equal_size(folder):
    folds = table(run(folder, typical_means(40), CHECK + "folds = 3"), "subjects")["fold"]
    assert sorted(folds.value_counts()) == [13, 13, 14]
    assert not folds.is_monotonic_increasing


@pytest.mark.parametrize(
    ("keys", "message"),
    [('parameter = "X"', "no eta"), ('parameter = "LEVL"', "LEVEL"), ('fold_column = "TIME"', "same for all")],
)
def test_bad_keys_are_refused_before_any_fit(folder, keys, message):
    with pytest.raises(InputError, match=message):
        run(folder, typical_means(40), CHECK + keys)


def test_each_fold_agrees_with_psn(folder, oracles):
    runs = oracles / "psn-results" / "crossval-pheno"
    parts = [pd.read_csv(runs / f"pred_data{k}.dta").assign(FOLD=k) for k in range(4)]
    pd.concat(parts).sort_values("ID", kind="stable").to_csv(folder.path / "data.csv", index=False)
    model = (runs / "est_model0.mod").read_text().replace("est_data0.dta", "data.csv")
    (folder.path / "model.ctl").write_text(model.replace("APGR DV", "APGR DV FA1 FA2 FOLD"))
    results, psn = folder.run(CHECK + 'fold_column = "FOLD"'), pd.read_csv(runs / "xv_result.csv").iloc[0]
    estimates, folds = table(results, "estimates"), table(results, "folds")
    for k in range(4):
        ext = pd.read_csv(runs / f"est_model{k}.ext", sep=r"\s+", skiprows=1, index_col=0)
        order = ["THETA1", "THETA2", "OMEGA(1,1)", "OMEGA(2,2)", "SIGMA(1,1)"]
        final, errors = (ext.loc[row, order].to_numpy() for row in (-1000000000, -1000000001))
        assert (abs(estimates[f"training {k + 1}"].to_numpy() - final) < 0.02 * errors).all()
        assert folds["training objective"][k] == pytest.approx(psn[f"est_ofv{k}"], abs=2e-3)
        # Held-out subjects are not at their own minimum, so their objective feels the estimates' last digits.
        assert folds["held-out objective"][k] == pytest.approx(psn[f"pred_ofv{k}"], abs=0.05)
    assert results.checks[0].metrics["held_out_ofv"] == pytest.approx(psn["sum_ofv"], abs=0.1)
