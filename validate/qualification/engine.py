"""Known answers for reading, solving, estimating and simulating."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import linalg, special

import pkcore
from pkcore.arrays import Floats
from validate.qualification.answers import Answer, Trial, absolute, relative
from validate.shipped import studies

_EXACT, _SOLVED = 1e-9, 1e-5  # relative: for closed forms, and for numerical integration to 1e-8 a step
SUBJECTS, SAMPLES = 200, 4
LINEAR = "$PRED\nY = THETA(1) + ETA(1) + EPS(1)\n$THETA {mean}\n$OMEGA 1\n$SIGMA 0.25\n$ESTIMATION {method}\n"


def write_model(folder: Path, code: str, columns: str, rows: list[str]) -> Path:
    (folder / "data.csv").write_text("\n".join(rows))
    (path := folder / "model.ctl").write_text(f"$PROBLEM Qualification\n$INPUT {columns}\n$DATA data.csv\n{code}")
    return path


def _amount(folder: Path, routine: str, code: str, dose: str, time: float) -> float:
    """The prediction at `time`, after a dose with this AMT, RATE, SS, II and ADDL at time 0."""
    code = f"$SUBROUTINES {routine}\n{code}\n$ERROR\nY = F + ETA(1) + EPS(1)\n$THETA 1\n$OMEGA 1\n$SIGMA 1\n"
    rows = [f"1,0,0,{dose}", f"1,{time},0,0,0,0,0,0"]
    model = pkcore.read_model(write_model(folder, code, "ID TIME DV AMT RATE SS II ADDL", rows))
    return float(pkcore.predict(model)["PRED"][-1])


def _kinetics(folder: Path) -> Iterator[Answer]:
    def left(time: float) -> float:
        return 100 * math.exp(-0.2 * time)

    one, oral = "$PK\nK = 0.2", "$PK\nK = 0.2\nKA = 1.5\nALAG1 = 0.5\nF1 = 0.8"
    rates = np.array([[-0.8, 0.3, 0.05], [0.5, -0.3, 0], [0.1, 0, -0.05]])
    three = "$PK\nK = 0.2\nK12 = 0.5\nK21 = 0.3\nK13 = 0.1\nK31 = 0.05"
    bolus, bateman = "100,0,0,0,0", 0.8 * 1.5 / 1.3 * (left(2.5) - 100 * math.exp(-1.5 * 2.5))
    for name, expected, routine, code, dose, time in (
        ("bolus", left(3), "ADVAN1", one, bolus, 3),
        ("infusion", (left(1) - left(3)) / 0.4, "ADVAN1", one, "100,50,0,0,0", 3),
        ("additional doses", left(27) + left(15) + left(3), "ADVAN1", one, "100,0,0,12,2", 27),
        ("steady state", left(3) / (1 - math.exp(-2.4)), "ADVAN1", one, "100,0,1,12,0", 3),
        ("absorption with a lag and bioavailability", bateman, "ADVAN2", oral, bolus, 3),
        ("three compartments", 100 * linalg.expm(3 * rates)[0, 0], "ADVAN11", three, bolus, 3),
    ):
        yield relative(f"Amount: {name}", expected, _amount(folder, routine, code, dose, time), _EXACT)
    saturable = "$MODEL COMP=(CENTRAL)\n$PK\nVM = 20\nKM = 10\n$DES\nDADT(1) = -VM*A(1)/(KM + A(1))"
    expected = 10 * special.lambertw(10 * math.exp((100 - 20 * 3) / 10)).real
    found = _amount(folder, "ADVAN13 TOL=8", saturable, bolus, 3)
    yield relative("Amount: Michaelis-Menten elimination", expected, found, _SOLVED)


def linear_study(folder: Path, method: str = "METHOD=1", mean: float = 10) -> tuple[Path, Floats]:
    """Simulated without the engine, from the model with a mean of 10."""
    generator = np.random.default_rng(1)
    values = 10 + generator.normal(size=(SUBJECTS, 1)) + generator.normal(scale=0.5, size=(SUBJECTS, SAMPLES))
    rows = [f"{subject + 1},{sample},{float(value)!r}" for (subject, sample), value in np.ndenumerate(values)]
    return write_model(folder, LINEAR.format(mean=mean, method=method), "ID TIME DV", rows), values


def _likelihood(folder: Path) -> Iterator[Answer]:
    for name, method in {"FO": "METHOD=0", "FOCE": "METHOD=1", "Laplace": "METHOD=1 LAPLACE"}.items():
        path, values = linear_study(folder, method)
        fit = pkcore.fit(pkcore.read_model(path))
        within, between = values.var(axis=1, ddof=1).mean(), values.mean(axis=1).var()
        objective = SUBJECTS * ((SAMPLES - 1) * math.log(within) + math.log(SAMPLES * between) + SAMPLES)
        yield absolute(f"{name}: objective function", objective, fit.ofv, 1e-3)
        expected = {"theta": values.mean(), "omega": between - within / SAMPLES, "sigma": within}
        for (parameter, value), found in zip(expected.items(), fit.values, strict=True):
            yield relative(f"{name}: {parameter}", value, found, 2e-3)
        yield relative(
            f"{name}: SE of theta", math.sqrt(between / SUBJECTS), fit.covariance("R").standard_errors[0], 0.01
        )


def _nonmem(folder: Path) -> Iterator[Answer]:
    fit = pkcore.fit(pkcore.read_model(studies()["phenobarbital"] / "model.ctl"))
    covariance = fit.covariance()
    estimates = 0.00469555, 0.984258, 0.15892, 0.0293508, 0.027906, 0.013241
    errors = 0.000209967, 0.0268946, 0.0837555, 0.0134156, 0.00747591, 0.00227991
    yield absolute("Objective function", 586.276056, fit.ofv, 1e-3)
    for index, name in enumerate(covariance.names):
        yield relative(name, estimates[index], fit.values[index], 5e-3)
        yield relative(f"SE of {name}", errors[index], covariance.standard_errors[index], 0.01)
    yield relative("Condition number", 4.39229, covariance.condition_number, 0.01)
    yield absolute("Shrinkage of eta(CL) (%)", 47.58, fit.eta_shrinkage[0], 0.1)


def _simulation(folder: Path) -> Iterator[Answer]:
    model, replicates = pkcore.read_model(linear_study(folder)[0]), 500
    values = pkcore.simulate(model, None, replicates, seed=1, threads=2).dv
    first, second, error = values[0::SAMPLES].ravel(), values[1::SAMPLES].ravel(), (SUBJECTS * replicates) ** -0.5
    yield absolute("Mean", 10, first.mean(), 5 * error * math.sqrt(1.25))
    yield absolute("Variance", 1.25, first.var(), 5 * error * 1.25 * math.sqrt(2))
    yield absolute("Covariance within a subject", 1, np.cov(first, second)[0, 1], 5 * error * math.hypot(1.25, 1))
    alone = pkcore.simulate(model, None, replicates, seed=1, threads=1).dv
    yield absolute("Largest difference between one thread and two", 0, np.abs(values - alone).max(), 0)


TRIALS = (
    Trial("Doses and kinetics", "Closed forms, SciPy's matrix exponential, and Lambert's W function.", _kinetics),
    Trial(
        "Estimation in a linear model",
        "The maximum-likelihood solution of a balanced one-way layout, in closed form. Each method is exact here.",
        _likelihood,
    ),
    Trial(
        "Agreement with NONMEM",
        "The results of NONMEM 7.5.1 (FOCE with interaction) for the phenobarbital study, as Pharmpy publishes them.",
        _nonmem,
    ),
    Trial("Simulation", "The moments of the linear model, within five standard errors of the simulation.", _simulation),
)
