"""Simulated studies that stress one solver or method each. The models are in models/."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import pkcore

RICH = (0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 24)


def doses(times, **fields):
    return [{"TIME": time, "AMT": 100, "EVID": 1, "CMT": 1, **fields} for time in times]


def samples(times, **fields):
    return [{"TIME": time, "CMT": 2, **fields} for time in times]


SINGLE_DOSE = doses([0]) + samples(RICH)
DESIGNS = {
    "first-order": SINGLE_DOSE,
    "laplace": SINGLE_DOSE,
    "m3": SINGLE_DOSE + samples([36, 48]),
    "many-etas": doses([0]) + samples([*RICH, 48, 72]) + samples([*RICH, 48, 72], CMT=4),
    "occasions": [
        record
        for day in range(6)
        for record in doses([48 * day], OCC=day + 1) + samples(48 * day + np.array([1, 2, 6, 24]), OCC=day + 1)
    ],
    "long-dosing": doses([0], ADDL=729, II=12) + samples([1, 4, *(720 * np.arange(1, 13)[:, None] + [1, 11]).ravel()]),
    "time-varying": doses(12 * np.arange(60)) + samples([1, 4, *(120 * np.arange(1, 6)[:, None] + [1, 11]).ravel()]),
    "lag": SINGLE_DOSE,
    "transit": SINGLE_DOSE,
    "steady-state-ode": doses([0], SS=1, II=12) + samples([*RICH, 36, 48]),
    "stiff": doses([0], CMT=2) + samples([*RICH, 48, 96]),
}
COLUMNS = ["ID", "TIME", "AMT", "EVID", "CMT", "DV", "ADDL", "II", "SS", "OCC", "WT"]


def model_path(name: str) -> Path:
    return Path(__file__).resolve().parent / "models" / f"{name}.ctl"


def simulated(name: str, subjects: int) -> pd.DataFrame:
    one = pd.DataFrame(DESIGNS[name], columns=COLUMNS).astype(float).fillna(0).sort_values("TIME", kind="stable")
    table = pd.concat([one.assign(ID=subject + 1) for subject in range(subjects)], ignore_index=True)
    drift = np.random.default_rng(subjects).normal(0, 0.02, (subjects, len(one))).cumsum(axis=1)
    table["WT"] = 70 * np.exp(drift).ravel()
    table.loc[table["EVID"] == 0, "DV"] = pkcore.simulate(pkcore.read_model(model_path(name)), table).dv[:, 0]
    return table


def study(name: str, subjects: int) -> tuple[pkcore.Model, pkcore.Dataset]:
    """The model with its values moved by 30%, and data from the values as they were."""
    model = pkcore.read_model(model_path(name))
    truth, factors = model.estimates, np.random.default_rng(subjects).choice([0.7, 1.3], len(model.thetas))
    start = replace(truth, theta=truth.theta * factors, omega=1.3 * truth.omega)
    return model.with_estimates(start), pkcore.read_data(model, simulated(name, subjects))
