"""Writes development.csv and external.csv: made-up patients like those of Ralph et al., Br J Clin Pharmacol 2006.

The means and ranges are the paper's (Table 1). The shapes of the distributions and the sampling times are assumed.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

import pkcore

FOLDER = Path(__file__).parent
SEED = 1
# The paper's median clearance in external patients with a normal AST, 62 L/h, over the model's 41 L/h at AST 25.
EXTERNAL_CLEARANCE = 1.5
HOURS_AFTER_INJECTION = (0.05, 0.1, 0.17, 0.25, 0.33, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12, 24, 30, 48)
HOURS_AFTER_INFUSION = ((0.1, 1), (1, 8), (18, 23))  # early, middle and next-day windows


@dataclass(frozen=True)
class Spread:
    """A log-normal distribution, cut off at the published range."""

    median: float
    log_sd: float
    low: float
    high: float

    def draw(self, rng, size):
        values = self.median * rng.lognormal(0, self.log_sd, 100 * size)
        return values[(self.low <= values) & (values <= self.high)][:size]


DEVELOPMENT = {
    "AGE": Spread(55, 0.19, 35, 79),
    "HT": Spread(158, 0.045, 132, 175),
    "WT": Spread(62.5, 0.18, 37, 89),
    "BILI": Spread(11, 1.3, 1, 282),
    "ALB": Spread(36.5, 0.15, 25, 54),
    "CREA": Spread(79, 0.25, 47, 167),
}
EXTERNAL = {
    "AGE": Spread(52, 0.2, 32, 83),
    "HT": Spread(165, 0.032, 154, 177),
    "WT": Spread(67, 0.19, 35, 102),
    "BILI": Spread(7, 0.6, 3, 63),
    "ALB": Spread(40.5, 0.12, 24, 49),
    "CREA": Spread(76, 0.22, 53, 197),
}


def patients(rng, spreads, ast_with_metastases, ast_without, mg_per_m2, first_id):
    ast = np.concatenate([ast_with_metastases, ast_without])
    group = pd.DataFrame({name: spread.draw(rng, len(ast)) for name, spread in spreads.items()})
    group = group.assign(AST=ast, LIVER=np.arange(len(ast)) < len(ast_with_metastases)).astype(float).round()
    group["BSA"] = (0.007184 * group.WT**0.425 * group.HT**0.725).round(2)  # Du Bois
    group["CRCL"] = (1.04 * (140 - group.AGE) * group.WT / group.CREA).round()  # Cockcroft and Gault, for women
    group["DOSE"] = (mg_per_m2 * group.BSA).round()
    return group.sample(frac=1, random_state=rng).assign(ID=first_id + np.arange(len(ast)))


def records(group, durations, times):
    """An infusion and its samples for each patient, with the columns in the order of $INPUT."""
    rows = []
    for patient, dose, duration, samples in zip(group.ID, group.DOSE, durations, times, strict=True):
        rows.append((patient, 0, dose, round(dose / duration, 1), 0, 1, 1))
        rows += [(patient, round(time, 3), 0, 0, 0, 0, 0) for time in np.sort(samples)]
    events = pd.DataFrame(rows, columns=["ID", "TIME", "AMT", "RATE", "DV", "EVID", "MDV"])
    covariates = ["DOSE", "AGE", "HT", "WT", "BSA", "BILI", "AST", "ALB", "CREA", "CRCL", "LIVER"]
    return events.merge(group[["ID", *covariates]]).astype(float)


def development_design(rng):
    """105 patients, a short injection, and 8 to 18 samples each over 48 h."""
    doses = rng.choice([12.5, 25, 75, 90, 120], 105, p=[0.05, 0.5, 0.15, 0.2, 0.1])
    ast = Spread(125, 0.85, 7, 815).draw(rng, 69), Spread(31, 0.5, 7, 815).draw(rng, 36)
    group = patients(rng, DEVELOPMENT, *ast, doses, first_id=101)
    durations = Spread(3, 0.7, 0.4, 19).draw(rng, 105) / 60
    times = [end + rng.choice(HOURS_AFTER_INJECTION, rng.integers(8, 19), replace=False) for end in durations]
    return records(group, durations, times)


def external_design(rng):
    """79 patients, an infusion of about 1 h, and 2 to 6 samples each: one during it, and the rest within 25 h."""
    ast = Spread(150, 0.8, 11, 511).draw(rng, 16), Spread(24, 0.35, 11, 511).draw(rng, 63)
    group = patients(rng, EXTERNAL, *ast, rng.choice([60, 75], 79), first_id=501)
    durations = Spread(1, 0.4, 5 / 60, 2.3).draw(rng, 79)
    times = []
    for end, later in zip(durations, rng.choice([1, 2, 3, 4, 5], 79, p=[0.25, 0.6, 0.1, 0.03, 0.02]), strict=True):
        windows = np.resize(rng.permutation(HOURS_AFTER_INFUSION), (later, 2))
        times.append([rng.uniform(4 / 60, end), *np.minimum(end + rng.uniform(*windows.T), 25)])
    return records(group, durations, times)


def true_model(clearance=1.0):
    """The published model, with every patient's clearance multiplied by `clearance`."""
    model = pkcore.read_model(FOLDER / "final.ctl")
    first, *others = model.thetas
    return replace(model, thetas=(replace(first, value=clearance * first.value), *others))


def simulate(design, model, seed):
    """The design with simulated concentrations, to four significant figures."""
    concentrations = pkcore.simulate(model, design, seed=seed).dv[:, 0]
    study = design.copy()
    study.loc[study.MDV == 0, "DV"] = [float(f"{value:.4g}") for value in concentrations]
    return study


def studies(seed=SEED):
    rng = np.random.default_rng(seed)
    return {
        "development": simulate(development_design(rng), true_model(), [seed, 0]),
        "external": simulate(external_design(rng), true_model(EXTERNAL_CLEARANCE), [seed, 1]),
    }


if __name__ == "__main__":
    for name, study in studies().items():
        study.to_csv(FOLDER / f"{name}.csv", index=False, float_format="%.10g")
