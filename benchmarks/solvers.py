"""Every solver and estimation method, on a small and a large simulated study, on two threads."""

import argparse

from designs import DESIGNS, study
from timing import bootstrap_weights, print_table, seconds

import pkcore

REFITS = 8


def row(name: str, subjects: int) -> tuple:
    model, data = study(name, subjects)
    repeats = 3 if subjects < 100 else 1
    fitting, fit = seconds(lambda: pkcore.fit(model, data, threads=2), repeats)
    refitting, _ = seconds(lambda: fit.refit(bootstrap_weights(subjects, REFITS), threads=2), repeats)
    simulating, _ = seconds(lambda: pkcore.simulate(fit.model, data, 1000, threads=2), repeats)
    sampling, _ = seconds(lambda: fit.sampled_objective(1000), repeats)
    # A simulated replicate is one walk of every subject, so this is the search's cost apart from the solver's.
    walks = round(1000 * fitting / simulating)
    return name, subjects, fit.status, fitting, refitting / REFITS, simulating, sampling, walks


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", default=list(DESIGNS), help="the models; all by default")
header = ["Model", "Subjects", "Status", "Fit, s", "Bootstrap refit, s", "1000 replicates, s"]
print_table(
    [*header, "1000 importance samples, s", "Fit, in replicates"],
    (row(name, subjects) for name in parser.parse_args().names for subjects in (30, 300)),
)
