"""Every solver and estimation method, on a small and a large simulated study, on two threads."""

import argparse
import tempfile
from pathlib import Path

from designs import DESIGNS, model_path, simulated, study
from timing import bootstrap_weights, print_table, process_seconds, seconds

import pkcore

REFITS = 8


def from_python(name: str, subjects: int, repeats: int) -> tuple:
    model, data = study(name, subjects)
    fitting, fit = seconds(lambda: pkcore.fit(model, data, threads=2), repeats)
    refitting, _ = seconds(lambda: fit.refit(bootstrap_weights(subjects, REFITS), threads=2), repeats)
    simulating, _ = seconds(lambda: pkcore.simulate(fit.model, data, 1000, threads=2), repeats)
    sampling, _ = seconds(lambda: fit.sampled_objective(1000), repeats)
    return fit.status, fitting, refitting / REFITS, simulating, sampling


def as_processes(name: str, subjects: int) -> tuple:
    """These start from the values in the file."""
    with tempfile.TemporaryDirectory() as folder:
        simulated(name, subjects).to_csv(Path(folder, "data.csv"), index=False)
        model = f"models.m = {{ file = '{model_path(name)}', data = 'data.csv' }}"
        Path(folder, "suite.toml").write_text(model + '\ncheck = [{ kind = "conditioning" }, { kind = "shrinkage" }]')
        return (
            process_seconds(folder, "pkvalid", "fit", model_path(name), "--data=data.csv", "--threads=2", repeats=1),
            process_seconds(folder, "pytest", "--pkvalid", "suite.toml", "--pkvalid-threads=2", repeats=1),
        )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", default=list(DESIGNS), help="the models; all by default")
work = ["Fit", "Bootstrap refit", "1000 replicates", "1000 importance samples", "pkvalid fit", "pytest"]
print_table(
    ["Model", "Subjects", "Status", *(f"{title}, s" for title in work)],
    (
        (name, subjects, *from_python(name, subjects, repeats), *as_processes(name, subjects))
        for name in parser.parse_args().names
        for subjects, repeats in ((30, 3), (300, 1))
    ),
)
