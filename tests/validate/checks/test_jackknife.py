import numpy as np
import pandas as pd
import pytest
from balanced import OF_A_MEAN, table, typical_means, write_data, write_model

CHECK = '[[check]]\nkind = "jackknife"\n'


def run(folder, means, text=CHECK, **model):
    write_model(folder, **model)
    write_data(folder, means)
    return folder.run(text)


def test_deleting_a_subject_gives_the_mean_of_the_others(folder):
    means = typical_means(12)
    results = run(folder, means)
    others = (means.sum() - means) / 11
    shifts, deletions = others - means.mean(), table(results, "deletions")
    assert deletions.iloc[:, -1].to_numpy() == pytest.approx(others, abs=1e-3)
    assert deletions["dOFV"].to_numpy() == pytest.approx(11 * shifts**2 / OF_A_MEAN, abs=1e-3)
    sandwich = means.std() / np.sqrt(12)
    assert deletions["Cook score"].to_numpy() == pytest.approx(abs(shifts) / sandwich, abs=3e-3)
    ratios = [np.delete(means, i).std() / np.sqrt(11) / sandwich for i in range(12)]
    assert deletions["covariance ratio"].to_numpy() == pytest.approx(ratios, rel=1e-3)
    summary, worst = table(results, "shifts").iloc[0], abs(shifts).argmax()
    assert summary["without ID"] == str(101 + worst)
    assert summary["largest shift (%)"] == pytest.approx(100 * shifts[worst] / means.mean(), abs=0.01)
    assert summary["jackknife SE"] == pytest.approx(means.std(ddof=1) / np.sqrt(12), rel=1e-3)
    assert results.verdict == "pass"


@pytest.mark.parametrize(("outlier", "verdict"), [(13, "pass"), (22, "warn"), (60, "fail")])
def test_an_outlier_warns_when_beyond_chance_and_fails_when_it_also_matters(folder, outlier, verdict):
    outcome = run(folder, [*typical_means(11), outlier]).checks[0]
    assert outcome.verdict == verdict
    assert any("ID 112" in note for note in outcome.notes) == (verdict != "pass")


def test_stated_values_are_estimated_again_before_anybody_is_blamed(folder):
    (folder.path / "far.json").write_text('{"theta": [20], "omega": [[1]], "sigma": [[0.3]]}')
    outcome = run(folder, typical_means(12), 'estimates = "far.json"\n' + CHECK).checks[0]
    assert outcome.metrics["max_shift"] < 3


def test_a_subject_without_observations_does_not_displace_the_others(folder):
    frame = folder.frame()
    before = table(folder.run(CHECK + "covariance_ratios = false"), "deletions")
    pd.concat([frame.iloc[:1].assign(ID=999), frame]).to_csv(folder.path / "data.csv", index=False)
    after = table(folder.run(CHECK + "covariance_ratios = false"), "deletions")
    assert list(after["without ID"]) == list(before["without ID"])
    assert after["dOFV"].to_numpy() == pytest.approx(before["dOFV"].to_numpy(), abs=0.01)


def test_the_only_subject_who_informs_a_parameter_is_named(folder):
    write_model(folder, slope=True)
    write_data(folder, typical_means(8), x=np.arange(8) == 2)
    outcome = folder.run(CHECK).checks[0]
    assert outcome.verdict == "warn"
    assert "No successful refit without: ID 103." in outcome.notes


def test_an_unidentifiable_model_is_refused(folder):
    outcome = run(folder, typical_means(8), slope=True).checks[0]
    assert outcome.verdict == "error"
    assert "was not successful" in outcome.message


def test_each_refit_agrees_with_psn(folder, oracles):
    runs = oracles / "psn-results" / "cdd-pheno"
    order = ["THETA1", "THETA2", "THETA3", "OMEGA(1,1)", "OMEGA(2,2)", "SIGMA(1,1)"]

    def nonmem(name):
        ext, cov = (pd.read_csv(runs / f"{name}.{end}", sep=r"\s+", skiprows=1, index_col=0) for end in ("ext", "cov"))
        final = ext.loc[-1000000000]
        return final[order].to_numpy(), final["OBJ"], cov.loc[order, order].to_numpy()

    results = folder.run(CHECK + "groups = 10", f'[models.pheno]\nfile = "{runs / "pheno_real.mod"}"\n')
    full, full_ofv, covariance = nonmem("pheno_real")
    own = pd.read_csv(runs / "pheno_real.phi", sep=r"\s+", skiprows=1, index_col="ID")["OBJ"]
    skipped = (runs / "skipped_individuals1.csv").read_text().split()
    deletions = table(results, "deletions")
    assert len(deletions) == len(skipped) == 10
    for (index, row), line in zip(deletions.iterrows(), skipped, strict=True):
        ids, (values, ofv, without) = list(map(int, line.split(","))), nonmem(f"cdd_{index + 1}")
        assert row["without ID"] == f"{ids[0]} to {ids[-1]}"
        assert row["objective function"] == pytest.approx(ofv, abs=2e-3)
        # NONMEM stops at three significant digits, which is about a hundredth of a standard error.
        assert (abs(row.iloc[-6:].to_numpy() - values) < 0.02 * np.sqrt(without.diagonal())).all()
        assert row["dOFV"] == pytest.approx(full_ofv - own[ids].sum() - ofv, abs=0.01)
        cook = np.sqrt((values - full) @ np.linalg.solve(covariance, values - full))
        assert row["Cook score"] == pytest.approx(cook, abs=0.02)
        ratio = np.sqrt(np.linalg.det(without) / np.linalg.det(covariance))
        assert row["covariance ratio"] == pytest.approx(ratio, rel=0.03)


def test_a_shift_is_the_same_whether_or_not_the_theta_is_a_logarithm(folder):
    check = '[[check]]\nkind = "jackknife"\ncovariance_ratios = false'
    plain = folder.run(check).sections[0].tables[0].column("largest shift (%)")
    folder.model("model.ctl", {"THETA(1)*WT": "EXP(THETA(1))*WT", "(0, 0.0061)": "-5"})
    assert folder.run(check).sections[0].tables[0].column("largest shift (%)") == pytest.approx(plain, abs=0.2)
