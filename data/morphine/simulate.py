"""Writes the study's data sets, simulated from systematic.ctl. README.md says what the designs rest on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import pkcore

FOLDER = Path(__file__).parent
SEED = 1
COLUMNS = "ID STUDY TIME AMT RATE II ADDL EVID MDV CMT DV WT PNA GA BILI CREA".split()  # noqa: SIM905
# A typical weight in kg, by weeks since the mother's last period.
GROWTH = {24: 0.65, 28: 1.1, 32: 1.8, 36: 2.7, 40: 3.4, 53: 6.0, 66: 7.6, 92: 9.4, 144: 12.0, 197: 14.2}


@dataclass(frozen=True)
class Trial:
    groups: Sequence[tuple[int, float, float]]  # children, and their least and greatest age in days
    times: Sequence[float]  # of the samples, in h
    loading: float = 100  # ug/kg
    infusion: float = 10  # ug/kg/h
    intermittent: float = 0  # the share of children who get the same amount as a bolus every 3 h
    gestation: tuple[float, float] = (36, 42)  # weeks at birth
    compartments: Sequence[int] = (1, 2, 3)  # morphine, M3G and M6G


TRIALS = {
    "internal": Trial(
        [(60, 0, 28), (60, 28, 182), (28, 182, 365), (36, 365, 1095)], [0.5, 6, 12, 24], intermittent=0.5
    ),
    "external-1": Trial([(14, 0, 28), (16, 28, 365)], [1, 6, 12, 24], infusion=20),
    "external-2": Trial([(10, 0, 28), (14, 28, 365)], [0.25, 2, 8, 20], loading=50, infusion=15),
    "external-3": Trial([(8, 0, 28), (12, 28, 365)], [2, 12, 24, 48], compartments=[1]),
    "external-4": Trial([(64, 0, 3)], [2, 24, 48, 72], gestation=(25, 36)),
    "external-5": Trial([(30, 0, 20)], [2, 12, 24], loading=140, infusion=20, gestation=(26, 40)),
}
MISSED = 0.16  # the share of planned samples that are not taken


def design(name: str, seed: int = SEED) -> pd.DataFrame:
    """The children, doses and sampling times of one of TRIALS, with DV at zero."""
    study, trial = list(TRIALS).index(name), TRIALS[name]
    random = np.random.default_rng([seed, study])
    ages = np.concatenate([random.uniform(low, high, size) for size, low, high in trial.groups])
    records = []
    for number, age in enumerate(ages, start=1000 * study + 1):
        child = {"ID": number, "STUDY": study, **_covariates(age, random.uniform(*trial.gestation), random)}
        events = [*_samples(trial, random), *_doses(trial, child["WT"], random)]
        records += [child | event for event in sorted(events, key=lambda event: event["TIME"])]
    return pd.DataFrame(records, columns=COLUMNS).fillna(0)


def simulate(name: str, seed: int = SEED, model: pkcore.Model | None = None) -> pd.DataFrame:
    """A new design with its log concentrations, by default from the systematic model."""
    frame, model = design(name, seed), model or pkcore.read_model(FOLDER / "systematic.ctl")
    simulation = pkcore.simulate(model, frame, seed=[seed, list(TRIALS).index(name), 1])
    frame.loc[frame["MDV"] == 0, "DV"] = simulation.dv[:, 0].round(4)
    return frame


def _covariates(age: float, gestation: float, random: np.random.Generator) -> dict[str, float]:
    weight = np.interp(gestation + age / 7, list(GROWTH), list(GROWTH.values()))
    return {
        "WT": round(weight * random.lognormal(0, 0.14), 2),
        "PNA": round(age, 1),
        "GA": np.floor(gestation),
        "BILI": round((8 + 110 * np.exp(-age / 15)) * random.lognormal(0, 0.45)),
        "CREA": round((25 + 40 * np.exp(-age / 12)) * random.lognormal(0, 0.25)),
    }


def _samples(trial: Trial, random: np.random.Generator) -> Iterator[dict[str, float]]:
    for planned in trial.times:
        time = round(planned - random.uniform(0, min(planned / 2, 0.5)), 2)  # a little early, so before any bolus
        if random.random() >= MISSED:
            yield from ({"TIME": time, "CMT": compartment} for compartment in trial.compartments)


def _doses(trial: Trial, weight: float, random: np.random.Generator) -> Iterator[dict[str, float]]:
    dose, end, rate = {"EVID": 1, "MDV": 1, "CMT": 1}, max(trial.times), round(trial.infusion * weight, 1)
    yield dose | {"TIME": 0, "AMT": round(trial.loading * weight)}
    if random.random() < trial.intermittent:
        yield dose | {"TIME": 3, "AMT": 3 * rate, "II": 3, "ADDL": end // 3 - 2}
    else:
        yield dose | {"TIME": 0, "AMT": end * rate, "RATE": rate}
    for time in random.uniform(1, end, random.poisson(1)):  # extra doses for pain
        yield dose | {"TIME": round(time, 1), "AMT": round(5 * weight)}


if __name__ == "__main__":
    for trial_name in TRIALS:
        simulate(trial_name).to_csv(FOLDER / f"{trial_name}.csv", index=False, float_format="%.10g")
