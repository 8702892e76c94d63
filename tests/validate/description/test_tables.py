import numpy as np
import pytest
from scipy.stats import chi2

from pkcore.errors import InputError

CHECK = '[[check]]\nkind = "conditioning"\n'


def rows(table):
    return {row[0]: dict(zip(table.columns, row, strict=True)) for row in table.rows}


def test_the_parameter_table_has_nonmems_values_with_units_and_intervals(folder):
    table = rows(folder.run(CHECK + '[units]\ncl = "L/h/kg"').models[0].tables[0])
    clearance, variance = table["CL"], table["omega(CL)"]
    assert (clearance["unit"], table["V"]["unit"]) == ("L/h/kg", "")
    assert clearance["2.5%"] == pytest.approx(0.00469555 - 2.0017 * (59 / 58) ** 0.5 * 0.000209967, rel=2e-3)
    count = 2 * (0.0293508 / 0.0134156) ** 2
    assert variance["97.5%"] == pytest.approx(count * 0.0293508 / chi2(count - 1).ppf(0.025), rel=1e-2)
    assert variance["SD or correlation"] == pytest.approx(0.0293508**0.5, rel=2e-3)
    assert variance["shrinkage (%)"] == pytest.approx(47.58, abs=0.1)


def test_a_fixed_parameter_has_no_error(folder):
    folder.model("model.ctl", {"(-1, 0.11) ": "0.11 FIX"})
    fixed = rows(folder.run(CHECK).models[0].tables[0])["APGR_V (fixed)"]
    assert (fixed["estimate"], fixed["SE"], fixed["2.5%"]) == (0.11, None, None)


def test_the_data_are_described_after_the_filters(folder):
    folder.model("model.ctl", {"IGNORE=@": "IGNORE=@ IGNORE=(WT.GT.3)"})
    frame = folder.frame()
    weights = frame[frame.WT <= 3].groupby("ID").WT.first()
    (data,) = folder.run(CHECK).data
    assert list(data.exclusions.values()) == [(frame.WT > 3).sum()]
    samples, covariates = map(rows, data.tables)
    assert samples["DV"]["observations"] == ((frame.WT <= 3) & (frame.MDV == 0)).sum()
    assert covariates["WT"]["all"] == f"{weights.median():g} ({weights.min():g} to {weights.max():g})"


def test_demographics_are_given_by_study_with_the_labels_of_categories(folder):
    folder.data("more.csv", STUDY=lambda data: np.where(data.ID <= 20, "A", "B"), SEX=lambda data: data.ID % 2)
    results = folder.run('data = "more.csv"\n' + CHECK + '[labels]\nSEX = { 1 = "girl", 0 = "boy" }\n')
    _, studies, covariates = results.data[0].tables
    assert [row[:2] for row in studies.rows] == [["A", 20], ["B", 39], ["all", 59]]
    assert ["SEX", "girl", "10 (50%)", "20 (51%)", "30 (51%)"] in covariates.rows
    panels = [panel for figure in results.models[0].diagnostics for panel in figure.panels]
    assert {"Eta on CL", "Eta on V", "CWRES"} == {
        each.y.label for each in panels if each.x.categories == ["girl", "boy"]
    }


def test_the_groups_the_variation_and_the_units_follow_from_the_graph(folder):
    table = rows(folder.run(CHECK + '[units]\nCL = "L/h"').models[0].tables[0])
    assert [row["group"] for row in table.values()] == [
        *["structural"] * 2,
        "covariate",
        *["between subjects"] * 2,
        "residual",
    ]
    assert table["APGR_V"]["description"] == "Effect of APGR on V"
    assert table["CL"]["unit"] == ""  # it is for each kilogram
    assert table["omega(CL)"]["CV (%)"] == pytest.approx(100 * np.expm1(0.0293508) ** 0.5, rel=2e-3)


def test_every_table_has_a_logarithm_on_the_natural_scale(folder):
    kinds = "bootstrap", "precision", "jackknife", "sensitivity", "sir", "likelihood_profile", "cross_validation"
    folder.model("model.ctl", {"THETA(2)*WT": "EXP(THETA(2))*WT", "(0, 0.69)": "0.1"})
    results = folder.run("".join(f'[[check]]\nkind = "{kind}"\n' for kind in kinds))
    own = rows(results.models[0].tables[0])["V"]
    assert (own["estimate"], own["as estimated"]) == pytest.approx((0.984258, np.log(0.984258)), abs=1e-3)
    assert own["bootstrap 2.5%"] < own["estimate"] < own["SIR 97.5%"] < 1.1
    found = [
        rows(each)["V"] for s in results.sections for each in s.tables if each.columns[:2] == ["parameter", "estimate"]
    ]
    assert [row["estimate"] for row in found] == pytest.approx([own["estimate"]] * 7)
    assert found[2]["RSE (%)"] == own["RSE (%)"] == pytest.approx(found[0]["RSE (%)"], rel=0.2)


def test_the_suite_overrides_a_scale_and_a_description(folder):
    stated = 'parameters.V = { scale = "log", description = "Mine", unit = "L", group = "covariate" }\n'
    row = rows(folder.run(stated + CHECK).models[0].tables[0])["V"]
    assert (row["description"], row["unit"], row["group"]) == ("Mine", "L", "covariate")
    assert row["estimate"] == pytest.approx(np.exp(0.984258), rel=1e-3)
    with pytest.raises(InputError, match='no theta "VV"'):
        folder.run('parameters.VV = { scale = "log" }\n' + CHECK)
