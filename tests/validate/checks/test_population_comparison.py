import numpy as np
import pytest
from balanced import table, typical_means, write_data, write_model
from scipy import stats

from pkcore.errors import InputError

CHECK = '[data.new]\nfile = "new.csv"\n[[check]]\nkind = "population_comparison"\ndata = "new"\n'
OWN = np.arange(1.0, 31)


def run(folder, own, new, keys="", slope=True):
    write_model(folder, slope=slope)
    write_data(folder, typical_means(len(own)), own, np.arange(len(own)) < 20)
    write_data(folder, typical_means(len(new)), new, np.arange(len(new)) < 2, name="new.csv")
    return folder.run(CHECK + keys)


def test_the_table_has_a_value_for_each_subject_and_the_right_test(folder):
    new = np.array([0.5, 3, 4, 9, 30, 31, 12, 8])
    results = run(folder, OWN, new, 'covariates = ["fold"]')
    fold, x = (row for _, row in table(results, "characteristics").iterrows())
    assert (x["external mean"], x["development range"], x["test"]) == (new.mean(), "1 to 30", "t")
    assert x["p"] == pytest.approx(stats.ttest_ind(new, OWN, equal_var=False).pvalue)
    assert (fold["external range"], fold["test"]) == ("2 of 8", "Fisher")
    assert fold["p"] == pytest.approx(stats.fisher_exact([[2, 6], [20, 10]]).pvalue)
    assert results.checks[0].metrics["outside"] == 25
    assert results.verdict == "pass"


def test_a_skewed_covariate_is_logged_unless_the_suite_says_otherwise(folder):
    own, new = np.exp(OWN / 4), np.exp(OWN[:12] / 3)
    row = table(run(folder, own, new), "characteristics").iloc[0]
    assert row["p"] == pytest.approx(stats.ttest_ind(np.log(new), np.log(own), equal_var=False).pvalue)
    assert table(run(folder, own, new, "logged = []"), "characteristics")["test"][0] == "t"


def test_extrapolation_warns_and_a_written_limit_fails_it(folder):
    assert run(folder, OWN, OWN + 15).verdict == "warn"
    assert run(folder, OWN, OWN + 15, "fail.outside = { max = 49 }").verdict == "fail"


def test_a_missing_value_is_neither_averaged_nor_outside(folder):
    results = run(folder, OWN, [-99, 2, 4, 6, 8], "missing = -99")
    assert table(results, "characteristics")["external mean"][0] == 5
    assert results.checks[0].metrics["outside"] == 0


def test_it_needs_external_data_and_something_to_compare(folder):
    with pytest.raises(InputError, match="other data"):
        folder.run('[[check]]\nkind = "population_comparison"')
    with pytest.raises(InputError, match="no covariates"):
        run(folder, OWN, OWN, slope=False)
