"""Writes the data in simulated/: a made-up study for each model, simulated once at the model's own values."""

from pathlib import Path

import numpy as np
import pandas as pd

import pkcore

FOLDER = Path(__file__).parent
SUBJECTS = 30
DOSES = (50, 100, 300)
TIMES = (0.25, 0.5, 1, 2, 4, 6, 8, 12, 24)
LATE_TIMES = {"iv-3": (48, 96, 144), "oral-3": (48, 96, 144), "tmdd": (48, 72)}
WASHOUT = 96  # hours between occasions
LIMIT = 0.2  # of quantification, as in m3.toml


def design(name: str) -> pd.DataFrame:
    endpoints = (1, 2) if name in ("parent-metabolite", "turnover", "tmdd") else (1,)
    rows = []
    for subject in range(1, SUBJECTS + 1):
        for occasion in (1, 2, 3) if name == "occasions" else (1,):
            start, covariates = WASHOUT * (occasion - 1), (occasion, 44 + 2 * subject)
            rows.append((subject, start, DOSES[subject % len(DOSES)], 0, *covariates))
            times = TIMES + LATE_TIMES.get(name, ())
            rows += [(subject, start + time, 0, endpoint, *covariates) for time in times for endpoint in endpoints]
    return pd.DataFrame(rows, columns=["ID", "TIME", "AMT", "DVID", "OCC", "WT"]).assign(DV=0.0, BLQ=0)


def simulate(path: Path) -> pd.DataFrame:
    study = design(path.stem)
    sampled = study["AMT"] == 0
    study.loc[sampled, "DV"] = pkcore.simulate(pkcore.read_model(path), study, seed=1).dv[:, 0]
    if path.stem == "m3":
        study["BLQ"] = (sampled & (study["DV"] < LIMIT)).astype(int)
        study["DV"] = np.where(study["BLQ"], LIMIT, study["DV"])
    covariates = [name for name in ("DVID", "OCC", "WT", "BLQ") if f'"{name}"' in path.read_text()]
    return study[["ID", "TIME", "AMT", "DV", *covariates]]


if __name__ == "__main__":
    for model_file in sorted(FOLDER.glob("*.toml")):
        simulate(model_file).to_csv(FOLDER / "simulated" / f"{model_file.stem}.csv", index=False, float_format="%.5g")
