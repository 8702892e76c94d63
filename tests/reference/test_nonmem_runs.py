"""pkcore at NONMEM's estimates, against what NONMEM wrote. docs/nonmem-agreement.md explains the exceptions."""

import differences
import numpy as np
import pytest
from laplace_curvature import Theophylline

# What each run's output holds. rifampicin-transit is too slow for a test; benchmarks/agreement/survey.py covers it.
RUNS = {
    "artesunate-m3-dates": "",
    "gentamicin-neonates": "",
    "iv2-advan3": "phi etas shrinkage PRED IPRED IWRES CWRES errors",
    "iv2-m3-laplace": "phi etas shrinkage PRED IPRED IWRES CWRES",
    "meropenem-advan11": "shrinkage",
    "mixture-advan1": "phi etas shrinkage errors",
    "mm-bolus": "phi etas shrinkage PRED IPRED IWRES errors",
    "morphine-children-bde": "shrinkage",
    "morphine-m3g-children-bde": "shrinkage",
    "morphine-neonates-m3g-m6g": "shrinkage",
    "mox-foce-block": "phi etas shrinkage errors",
    "mox-foce-iov": "shrinkage",
    "oral1-acop": "etas shrinkage PRED IPRED CWRES errors",
    "oral2-block3": "etas shrinkage PRED IPRED IWRES errors",
    "oral2-covariates": "phi etas shrinkage PRED IPRED CWRES errors",
    "oral2-zero-order": "shrinkage errors",
    "paracetamol-urine": "shrinkage",
    "pheno-fo": "phi PRED errors",
    "pheno-focei": "phi etas shrinkage PRED IPRED CWRES errors",
    "pk-binary-laplace": "phi etas shrinkage PRED errors",
    "theo-advan2-fo": "phi errors",
    "theo-pred-fo": "phi PRED errors",
    "theo-pred-focei": "phi etas shrinkage PRED IPRED CWRES errors",
    "theo-pred-laplace": "phi etas shrinkage PRED IPRED CWRES",
    "tmdd-advan13": "phi etas shrinkage",
    "warfarin-pkpd": "phi etas shrinkage PRED IPRED",
}


def having(output):
    return [name for name, outputs in RUNS.items() if output in outputs.split()]


@pytest.mark.parametrize("name", [name for name in RUNS if name not in differences.SPIKED])
def test_objective(nonmem_run, name):
    run = nonmem_run(name)
    assert run.fit.ofv == pytest.approx(run.expected["ofv"], abs=0.005)


@pytest.mark.parametrize("name", having("phi"))
def test_each_subjects_objective(nonmem_run, name):
    # The estimates are rounded to six digits, and a subject's objective is not stationary in them.
    assert differences.objectives(nonmem_run(name)).max() < 1e-3


@pytest.mark.parametrize("name", having("etas"))
def test_etas(nonmem_run, name):
    # In the mixture NONMEM's search stops early: even unused etas are up to 6e-4 from zero.
    run = nonmem_run(name)
    assert differences.etas(run).max() < (1e-3 if run.model.mixture else 2e-4)


@pytest.mark.parametrize(("name", "column"), [(name, key) for key in differences.COLUMNS for name in having(key)])
def test_table_column(nonmem_run, name, column):
    # Tables hold five digits.
    assert differences.column(nonmem_run(name), column).max() < 2e-4


@pytest.mark.parametrize("difference", [differences.eta_shrinkage, differences.eps_shrinkage])
@pytest.mark.parametrize("name", having("shrinkage"))
def test_shrinkage(nonmem_run, name, difference):
    # In percentage points. The subject on a spike counts here, and its etas are 0.03 from NONMEM's.
    assert difference(nonmem_run(name)).max() < (0.2 if name in differences.SPIKED else 0.02)


@pytest.mark.parametrize("name", having("errors"))
def test_standard_errors(nonmem_run, name):
    # NONMEM's own differences are this noisy.
    assert np.median(differences.standard_errors(nonmem_run(name))) < 0.03


def test_laplace_covariance_matches_an_independent_one(nonmem_run):
    run = nonmem_run("theo-pred-laplace")
    r, s = Theophylline(run).matrices(run.fit.values)
    sandwich = np.linalg.inv(r) @ s @ np.linalg.inv(r)
    assert run.fit.covariance().standard_errors == pytest.approx(np.sqrt(sandwich.diagonal()), rel=5e-3)


@pytest.mark.parametrize("name", ["dosing-events", "dosing-events-ode", "dosing-time-varying"])
def test_concentrations(nonmem_run, name):
    assert differences.concentrations(nonmem_run(name)).max() < 2e-4
